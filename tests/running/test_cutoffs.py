"""The rules for cutoffs, offsets and sides."""

from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from cutoff_tests import cutoffs, load_cases
from cutoff_tests.cases.cutoffs import can_score, fixed_cutoffs, offset_of
from cutoff_tests.core.case import Answer, Case
from cutoff_tests.core.cutoff import Cutoff, Since
from cutoff_tests.core.errors import InputError
from cutoff_tests.running.plan import Trial

seeded = settings(max_examples=80, deadline=None, derandomize=True, database=None)
days = st.dates(date(2, 1, 1), date(2020, 12, 31))
sinces = days.map(Since.of_day) | st.integers(2, 2020).map(Since.of_year)


def event(since):
    return Case("a", "events", "Has it?", (Answer("No"), Answer("Yes", since)))


def holders(*years, first=None):
    later = (Answer(f"Name{year}", Since.of_year(year)) for year in years)
    return Case("a", "factual", "Who leads?", (Answer("Ann", first), *later))


def years(case, offsets):
    return [cutoff.year for cutoff in fixed_cutoffs(case, offsets)]


def test_a_cutoff_is_the_first_moment_not_known():
    assert Cutoff.parse("2016").last_day == date(2015, 12, 31)
    assert Cutoff.parse("2020-02-14").last_day == date(2020, 2, 13)
    assert [str(Cutoff.after(known)) for known in (2019, "2019-12-31", date(2020, 2, 28))] == [
        "2020",
        "2020",
        "2020-02-29",
    ]


@pytest.mark.parametrize("text", ["", "0", "1", "2020-02-30", "next year", "12345"])
def test_what_is_no_cutoff_is_refused(text):
    with pytest.raises(InputError, match="2020-02-14"):
        Cutoff.parse(text)


@seeded
@given(days)
def test_a_cutoff_survives_its_text_and_a_change_is_known_from_the_next_day(day):
    case, cutoff = event(Since.of_day(day)), Cutoff(day)
    assert Cutoff.parse(str(cutoff)) == cutoff
    assert (case.true_at(cutoff), case.true_at(Cutoff(day + timedelta(1)))) == (0, 1)


@seeded
@given(st.data(), st.lists(sinces, min_size=1, max_size=3, unique_by=lambda since: since.year))
def test_the_public_strategy_gives_only_cutoffs_that_can_be_scored(data, dates):
    later = (Answer(f"Name{number}", since) for number, since in enumerate(sorted(dates)))
    case = Case("a", "factual", "Who leads?", (Answer("Ann"), *later))
    cutoff = data.draw(cutoffs(case, -5, 5))
    assert can_score(case, cutoff)
    assert case.changes[0].year - 5 <= cutoff.year <= case.changes[-1].year + 5


def test_a_failing_cutoff_shrinks_to_the_whole_year_nearest_the_change():
    (case,) = (case for case in load_cases("events") if case.id == "waterloo")
    assert find(cutoffs(case), lambda cutoff: cutoff.year < 1810, settings=seeded) == Cutoff.of_year(1809)


@seeded
@given(sinces, st.sets(st.integers(-30, 30)))
def test_with_whole_years_the_change_is_unknown_at_0_and_below(since, offsets):
    case = event(since)
    expected = [since.year + n for n in sorted(offsets) if 1 < since.year + n <= date.today().year]
    assert years(case, offsets) == expected
    for cutoff in fixed_cutoffs(case, offsets):
        offset = offset_of(case, cutoff)
        trial = Trial(case, cutoff, "direct", offset)
        assert offset == cutoff.year - since.year
        assert (trial.case.side_at(trial.cutoff, 1), trial.before_change) == (
            ("future", True) if offset <= 0 else ("past", False)
        )
        assert trial.case.side_at(trial.cutoff, 0) is trial.case.side_at(trial.cutoff, None) is None


@seeded
@given(days)
def test_within_the_year_of_a_year_only_change_just_1_january_is_scored(day):
    assert can_score(event(Since.of_year(day.year)), Cutoff(day)) == ((day.month, day.day) == (1, 1))


def test_the_limits_of_a_case():
    every = range(-50, 51)
    assert years(replace(event(Since.of_year(2000)), until=date(2003, 6, 1)), every)[-1] == 2003
    assert years(holders(2000), every)[0] == 1990
    assert years(holders(2000, first=Since.of_year(1980)), every)[0] == 1981


def test_the_offset_is_from_the_nearest_change():
    case = holders(2000, 2010)
    assert [offset_of(case, Cutoff.of_year(year)) for year in (1999, 2003, 2008, 2012)] == [-1, 3, -2, 2]
    assert years(case, {0, 8}) == [2000, 2010, 2018]


@pytest.mark.parametrize(
    ("known", "sides"),
    [(0, [None, None, None]), (1, ["future", "past", None]), (2, ["future", "future", "past"])],
)
def test_the_side_follows_what_the_model_knows(known, sides):
    trials = [Trial(holders(2000, 2010), Cutoff.of_year(year), "direct", 0) for year in (1999, 2005, 2012)]
    assert [trial.case.side_at(trial.cutoff, known) for trial in trials] == sides


def test_an_answer_that_comes_back_is_no_later_answer():
    case = Case(
        "a",
        "f",
        "Is it?",
        (Answer("No"), Answer("Yes", Since.of_year(2000)), Answer("No", Since.of_year(2010))),
    )
    assert case.side_at(Cutoff.of_year(1999), 2) is None
