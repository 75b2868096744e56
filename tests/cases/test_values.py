from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.cases.loading import read_cases
from cutoff_tests.cases.problems import RowError
from cutoff_tests.cases.values import read_date, read_number
from cutoff_tests.core.cutoff import Since, in_words
from cutoff_tests.core.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None)


def answers(path):
    return [answer.text for case in read_cases(path).cases for answer in case.answers]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        *[(text, "2016") for text in ["2016", "2016.0"]],
        *[(text, "2016-03") for text in ["March 2016", "mar. 2016", "2016-03", "3/2016", "2016 March"]],
        *[(text, "2016-03-24") for text in ["2016/3/24", "20160324", "24.03.2016", "3/24/2016 9:30 PM"]],
        *[(text, "2016-03-24") for text in ["24-Mar-2016", "Thursday, March 24th, 2016", "24MAR2016"]],
        ("2016-03-24T23:00:00-08:00", "2016-03-24"),
        ("4/4/2016", "2016-04-04"),
        ("25 December 800", "0800-12-25"),
        ("Sept 1939", "1939-09"),
    ],
)
def test_date_spellings(text, read):
    assert str(read_date(text, None)) == read


@pytest.mark.parametrize(
    "text",
    [
        *["42453", "16", "3/24/16", "Mar-16", "24 March", "3-5 March 2016", "2016-02-30", "2016.1", "0000"],
        *[
            "13/13/2016",
            "0/3/2016",
            "soon",
            "March-April 2016",
            "Monday 2016",
            "32 March 2016",
            "March 44 BC",
        ],
    ],
)
def test_no_part_of_a_date_is_made_up(text):
    with pytest.raises(RowError, match="Write it as 2016-03-24"):
        read_date(text, True)


@seeded
@given(st.dates(min_value=date(1000, 1, 1)))
def test_a_day_survives_every_spelling(day):
    spellings = [
        (str(day), None),
        (in_words(day), None),
        (f"{day:%d/%m/%Y}", True),
        (f"{day:%m/%d/%Y}", False),
    ]
    assert {read_date(*spelling) for spelling in spellings} == {Since.of_day(day)}


@pytest.mark.parametrize(("other", "read"), [("25/12/2016", "2016-04-03"), ("12/25/2016", "2016-03-04")])
def test_another_row_settles_a_dates_order(table, other, read):
    assert str(read_cases(table("P;03/04/2016;a;b", f"Q;{other};a;b")).cases[0].changes[0]) == read


def test_an_unsettled_date_is_refused_by_row(samples, table):
    with pytest.raises(InputError, match="line 2: '03/04/2016' is ambiguous"):
        read_cases(samples / "own-cases-ambiguous.csv")
    with pytest.raises(InputError, match="line 4: '03/04/2016' is ambiguous"):
        read_cases(table("P;25/12/2016;a;b", "Q;12/25/2016;a;b", "R;03/04/2016;a;b"))


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("NO;y", ["No", "Yes"]),
        ("TRUE;false", ["Yes", "No"]),
        ("X;Y", ["X", "Y"]),
        ("1 200;$1,200,000.50", ["1200", "1200000.5"]),
        ("$1,200;1,350", ["1200", "1350"]),
        ("3.5%;−0.250 %", ["3.5", "-0.25"]),
        ("1.234;2,5 €", ["1234", "2.5"]),
        ("1.234;2.5", ["1.234", "2.5"]),
        ("1.2E+03;１２", ["1200", "12"]),
        ("1'200.0;12,34,567", ["1200", "1234567"]),
        ("Boeing 747;Windows 11", ["Boeing 747", "Windows 11"]),
        ("1.2.3;1.10", ["1.2.3", "1.10"]),
        ("Sa\u0303o\u00a0Paulo;Rio\u200b", ["São Paulo", "Rio"]),
    ],
)
def test_answers_are_normalised(table, typed, read):
    assert answers(table(f"Q;2016;{typed}")) == read


@seeded
@given(st.decimals(-(10**12), 10**12, places=3))
def test_a_number_survives_both_marks(value):
    english = f"{value:,f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert float(read_number(english, ".")) == float(read_number(german, ",")) == float(value)


def test_the_format_settles_some_numbers(table, jsonl):
    assert answers(table('Q,2016,"1,200",7', separator=",")) == ["1200", "7"]
    change = [{"answer": "1,200"}, {"since": 2016, "answer": "1.234"}]
    assert answers(jsonl({"answers": change})) == ["1200", "1.234"]


@pytest.mark.parametrize(
    ("rows", "separator"),
    [(["Q;2016;1,234;7"], ";"), (["Q,2016,1.234,7"], ","), (["Q;2016;1.234;7", "P;2016;1.5;2,5"], ";")],
)
def test_an_unsettled_number_is_refused_by_row(table, rows, separator):
    with pytest.raises(InputError, match=r"line 2: '1.234' is ambiguous.*Write 1234, or 1\.2340"):
        read_cases(table(*rows, separator=separator))


@pytest.mark.parametrize(
    ("typed", "read"), [("50", (50, False)), ("5%", (0.05, True)), ("± 0,5", (0.5, False))]
)
def test_tolerance(table, typed, read):
    (case,) = read_cases(table(f"Q;2016;1;2;{typed}", more="tolerance")).cases
    assert (case.tolerance, case.relative) == read


def test_every_optional_column(table):
    more = "id family options tells until cutoff paraphrase indirect source"
    rows = [
        "Q;2016;b;SEVEN;q [1]/x::y;World  history;6|Five|seven;x | y;2020;2015-06-01;P;I;S",
        "R;2016;Al|A.;Bo",
    ]
    full, aliased = read_cases(table(*rows, more=more)).cases
    assert (full.id, full.family, full.tells) == ("q-1-x-y", "World-history", ("x", "y"))
    assert [answer.text for answer in full.answers] == ["Five", "seven"]
    assert (full.until, str(full.cutoff)) == (date(2020, 12, 31), "2015-06-01")
    assert (full.paraphrase, full.indirect, full.source) == ("P", "I", "S")
    assert aliased.answers[0].aliases == ("A.",)


def test_json_numbers_end_as_plain_text(jsonl):
    change = [{"answer": 1, "aliases": [3]}, {"since": 2016, "answer": 2}]
    (case,) = read_cases(jsonl({"id": 7, "options": [1, 2], "tells": [5], "answers": change})).cases
    first = case.answers[0]
    assert {type(text) for text in (case.id, *case.options, *case.tells, first.text, *first.aliases)} == {str}


def test_an_invented_event_has_one_answer(table):
    (case,) = read_cases(table("Q;;no;;Invented", more="family")).cases
    assert (case.family, case.answers[0].text, case.changes) == ("invented", "No", ())
