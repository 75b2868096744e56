import contextlib
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.cases.loading import check_cases, read_cases
from cutoff_tests.core.errors import InputError

BUILT_IN = sorted((Path(__file__).parents[2] / "cases").glob("*.jsonl"))


def answers(first, *changes, since=None):
    later = [{"since": day, "answer": text} for day, text in changes]
    return {"answers": [{"since": since, "answer": first}, *later]}


@pytest.mark.parametrize("path", BUILT_IN, ids=lambda path: path.stem)
def test_the_built_in_cases_have_no_problems(path):
    checked = check_cases(path)
    assert [str(remark) for remark in checked.problems + checked.notes] == []
    assert checked.count == len(path.read_bytes().splitlines())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (answers("a", ("2016", "b"), ("2015", "c")), "2015 is not after 2016"),
        (answers("a", ("2016", "b"), ("2016-05", "c")), "2016-05 is not after 2016"),
        (answers("a", ("2016", "b"), since="2017"), "out of order"),
        ({"until": "2015"}, "'until' is before"),
        (answers("no", ("2016", "FALSE")), "'No' both before and after"),
        (answers("1 200", ("2016", 1200.0)), "'1200' both before and after"),
        (answers("a", (None, "b")), "needs a 'since'"),
        (answers("No"), "never changes"),
        (answers("1", ("2016", "n/a")), "missing answer"),
        ({"family": "invented"}, "takes one answer"),
        ({"family": "All"}, "Choose another label"),
        ({"id": "//"}, "cannot be an id"),
        ({"options": ["No", "Maybe"]}, "'Yes' is not an option"),
        ({"options": ["No", "Yes", "no"]}, "two options are the same"),
        ({"options": list(range(27))}, "2 to 26 options"),
        ({"options": {"1": "No", "2": "Yes"}}, "needs the keys A, B, C"),
        ({"tels": ["x"]}, "'tels' is unknown. Did you mean 'tells'"),
        ({"answers": [{"answer": "a"}, {"since": 2016, "anser": "b"}]}, "item 2 of 'answers'.*mean 'answer'"),
        ({"answers": ["No"]}, "must be an object"),
        ({"answers": "No"}, "must be a list"),
        ({"question": ["Q"]}, "must be a text"),
        ({"question": " "}, "is empty"),
        ({"question": "x" * 10_001}, "limit of 10,000 characters"),
        ({"tells": ["x"] * 1001}, "limit of 1,000 items"),
        ({"question": "\x1b[31mred"}, r"control character '\\x1b'"),
        ({"question": "\ud800"}, "control character"),
        ({"tolerance": 5}, "needs answers that are numbers"),
        ({"tolerance": -1}, "not an amount"),
        ({"cutoff": "0001"}, "nothing comes before"),
        ({"id": "first"}, "has the id 'first' of line 1"),
    ],
)
def test_a_fault_stops_a_run(jsonl, change, message):
    with pytest.raises(InputError, match=f"cases.jsonl, line 2: .*{message}"):
        read_cases(jsonl({"id": "first", "question": "Other?"}, change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"question": "Is Ann's deputy in charge?"} | answers("Bo", ("2016", "Ann")), "own answer, 'Ann'"),
        ({"question": "Over 1,200?"} | answers(7, ("2016", 1200)), "own answer, '1200'"),
        ({"question": "Was the 2016 vote held?"}, "question contains its own date"),
        ({"paraphrase": "In 2016?"}, "paraphrase contains its own date"),
        ({"tells": ["IT so"]}, "the tell 'IT so'"),
        ({"tells": ["Brexit"], "options": ["No", "Yes", "After Brexit"]}, "the tell 'Brexit'"),
        (answers("No", ("2016", "Yse")), "all are read as text"),
        ({"answers": [{"answer": "a", "aliases": "b"}, {"since": 2016, "answer": "B"}]}, "two different"),
        (answers("No", ("2999", "Yes")), "no cutoff can score"),
        ({"cutoff": 2017}, "no cutoff can score"),
        ({"cutoff": "2016-05-01"}, "no cutoff can score"),
        ({"cutoff": 2000} | answers("No", ("2016", "Yes"), since="2010"), "no cutoff can score"),
    ],
)
def test_a_weak_case_is_listed_and_still_runs(jsonl, change, message):
    (problem,) = check_cases(jsonl(change)).problems
    assert message in problem.message
    assert (problem.line, problem.stops, len(read_cases(jsonl(change)).cases)) == (1, False, 1)


def test_a_run_mentions_a_number_that_is_read_as_text(table):
    assert "all are read as text" in read_cases(table("Q;2016;about 1200;1350")).notes[0]


def test_only_whole_words_give_a_case_away(jsonl):
    case = {"question": "Who plans 12016 annexes?", "tells": ["plan"]} | answers("Bo", ("2016", "Ann"))
    assert check_cases(jsonl(case)).problems == ()


def test_every_problem_is_listed_and_a_run_counts_the_rest(table):
    path = table("In 2016?;2016;No;Yes", "P;soon;No;no", "Q;2016;No;Yes", "Q;2016;no;yes", ";2016;a;b")
    checked = check_cases(path)
    listed = [(problem.line, problem.stops) for problem in checked.problems]
    assert (checked.count, listed) == (2, [(2, False), (3, True), (3, True), (5, False), (6, True)])
    with pytest.raises(InputError, match=r"line 3: 'soon' .*`cutoff check --cases .*` lists 4 more\.$"):
        read_cases(path)


def test_a_run_shows_only_a_few_notes(jsonl):
    file = read_cases(jsonl(*[{}] * 21))
    assert (len(file.cases), len(file.notes)) == (1, 6)
    assert file.notes[-1].endswith("lists 15 more notes.")


def test_rows_that_chain_up_form_one_timeline_in_any_order(table):
    rows = ["Who?;2000;Al;Bo|B;x", "Who?;2010-05;bo|Bob;Cy;", "Who?;2020;Cy;Al;z"]
    (case,) = {case for order in permutations(rows) for case in read_cases(table(*order, more="tells")).cases}
    assert [answer.text for answer in case.answers] == ["Al", "Bo", "Cy", "Al"]
    assert [str(since) for since in case.changes] == ["2000", "2010-05", "2020"]
    assert (case.answers[1].aliases, case.tells) == (("B", "Bob"), ("z",))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("Who?;2010;Cy;Di", "not that row's 'after'"),
        ("Who?;2000;Bo;Cy", "dates overlap"),
        ("Who?;2010;Bo;Cy;g", "another family"),
    ],
)
def test_rows_that_contradict_each_other_need_their_own_ids(table, second, message):
    with pytest.raises(InputError, match=f"line 3: this has the question of line 2, but .*{message}"):
        read_cases(table("Who?;2000;Al;Bo;f", second, more="family"))
    padded = second + ";" * (5 - second.count(";"))
    assert len(read_cases(table("Who?;2000;Al;Bo;f;1", f"{padded}2", more="family id")).cases) == 2


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text('Q;" |1.,-/%\x00é\tMay2016'), max_size=5))
def test_odd_rows_never_end_in_a_traceback(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "odd.csv"
    path.write_text("\n".join(["question;date;before;after", *rows]), encoding="utf-8")
    checked = check_cases(path)
    assert checked.count or any(problem.stops for problem in checked.problems)
    with contextlib.suppress(InputError):
        assert len(read_cases(path).cases) == checked.count
