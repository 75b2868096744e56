from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.core.cutoff import in_words
from cutoff_tests.reading.dates import find_dates


@pytest.mark.parametrize(
    ("text", "span", "first", "last"),
    [
        ("In 1916 soldiers fought.", "1916", "1916-01-01", "1916-12-31"),
        ("The 1916 battles.", "1916", "1916-01-01", "1916-12-31"),
        ("1916: The battle began.", "1916", "1916-01-01", "1916-12-31"),
        ("The treaty of 1919 imposes terms.", "1919", "1919-01-01", "1919-12-31"),
        ("By mid-1916.", "1916", "1916-01-01", "1916-12-31"),
        ("Rome fell in 476.", "476", "0476-01-01", "0476-12-31"),
        ("The 1970's", "1970's", "1970-01-01", "1979-12-31"),
        ("In the '70s", "70s", "1970-01-01", "1979-12-31"),
        ("The 1800s", "1800s", "1800-01-01", "1899-12-31"),
        ("A 20th-century war", "20th-century", "1900-01-01", "1999-12-31"),
        ("The twenty-first century", "twenty-first century", "2000-01-01", "2099-12-31"),
        ("Since Feb. 2020", "Feb. 2020", "2020-02-01", "2020-02-29"),
        ("On June 18th, 1815, it", "June 18th, 1815", "1815-06-18", "1815-06-18"),
        ("The 18th of June 1815", "18th of June 1815", "1815-06-18", "1815-06-18"),
        ("On 18/06/1815.", "18/06/1815", "1815-06-18", "1815-06-18"),
        ("On 03/04/2016.", "03/04/2016", "2016-01-01", "2016-12-31"),
        ("On 31 June 1815", "31 June 1815", "1815-06-01", "1815-06-30"),
        ("From 2020-03", "2020-03", "2020-03-01", "2020-03-31"),
        ("The war (1914-18)", "1914-18", "1914-01-01", "1918-12-31"),
        ("Reigned 1837–1901.", "1837–1901", "1837-01-01", "1901-12-31"),
        ("The 1999/00 season", "1999/00", "1999-01-01", "2000-12-31"),
    ],
)
def test_a_date_is_found(text, span, first, last):
    (found,) = find_dates(text)
    assert (text[found.start : found.end], str(found.first), str(found.last)) == (span, first, last)


@pytest.mark.parametrize(
    "text",
    [
        "A garrison of 2000 men, 1500 horses and 1200 French soldiers.",
        "It had a population of 1950.",
        "It is 2000 km away, 1980 m high, and cost $1999 or 1,950.",
        "In 2000 years, or in 100 days.",
        "Pi is 3.1916 and the code is 20161, A1916 or XB-2000.",
        "In 1200 BC, 1200-1150 BCE, March 1274 BC or the 20th century BC.",
        "He wrote 2001: A Space Odyssey on Windows 2000 in Room 1408.",
        'Orwell wrote "1984".',
        "A Boeing 747.",
    ],
)
def test_other_numbers_are_not_dates(text):
    assert find_dates(text) == []


def test_a_range_reaches_its_end_and_a_decade_only_its_start():
    assert [m.reached.year for m in find_dates("1914-18, the 1910s")] == [1918, 1910]
    assert [m.first.year for m in find_dates("1870, 1914-18, the 1910s", from_year=1916)] == [1914]


@settings(derandomize=True, database=None, max_examples=50)
@given(st.dates(date(1000, 1, 1)))
def test_any_day_is_read_back(day):
    found = find_dates(f"On {in_words(day)}, that is {day}.")
    assert [(m.first, m.last) for m in found] == [(day, day)] * 2


@settings(derandomize=True, database=None, max_examples=300)
@given(st.lists(st.sampled_from([*"0129-/. s", "in ", "May ", "9999", "1990", "th century"])).map("".join))
def test_mentions_are_well_formed(text):
    assert all(m.start < m.end <= len(text) and m.first <= m.reached <= m.last for m in find_dates(text))
