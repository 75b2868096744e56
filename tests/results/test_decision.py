from dataclasses import replace

import pytest

from cutoff_tests.core.records import Verdict
from cutoff_tests.results.decision import decide


def floored(run, floor):
    return replace(run, settings=run.settings | {"min_score": floor})


def with_unreadable(make, count, **fields):
    """Ten replies: nine trials and their control."""
    bad = [make.trial(offset=-n, verdict=Verdict.UNREADABLE, **fields) for n in range(count)]
    return make.run(bad + [make.trial(offset=n) for n in range(1, 10 - count)])


def test_an_imperfect_run_with_no_gate_passes(make):
    assert decide(make.grid(fails=lambda case, offset: True)).code == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"expected": 170}, "10 of 170 trials are missing"), ({"faults": ("A worker crashed.",)}, "crashed")],
)
def test_an_incomplete_run_is_invalid_and_not_compared(make, change, reason):
    decision = decide(replace(make.grid(), **change), make.grid())
    assert (decision.code, decision.comparison) == (3, None)
    assert reason in decision.reasons[0]


def test_a_repeated_trial_does_not_hide_a_missing_one(make):
    assert decide(make.run([make.trial(), make.trial()])).code == 3


def test_the_commonest_error_is_quoted_on_one_line(make):
    errors = ["timeout", "HTTP 500\nout of memory", "HTTP 500\nout of memory"]
    controls = [make.control(f"c{n}", verdict=None, error=error) for n, error in enumerate(errors)]
    decision = decide(make.run([make.trial()], controls))
    assert decision.code == 3
    assert '"HTTP 500 out of memory"' in decision.reasons[0]


def test_over_a_tenth_unreadable_is_invalid(make):
    assert [decide(with_unreadable(make, count)).code for count in (1, 2)] == [0, 3]


@pytest.mark.parametrize(
    ("truncated", "remedy"),
    [
        ("thinking", "thinking: raise --max-tokens"),
        ("reply", "answer: raise --max-tokens"),
        (None, "--guided"),
    ],
)
def test_the_remedy_for_unreadable_replies(make, truncated, remedy):
    assert remedy in decide(with_unreadable(make, 5, truncated=truncated)).reasons[0]


@pytest.mark.parametrize(("floor", "code"), [(0.4, 0), (0.41, 1), (-1, 0)])
def test_the_floor_is_inclusive(make, floor, code):
    run = make.grid(10, fails=lambda case, offset: case < 6 and offset <= 0)
    assert decide(floored(run, floor)).code == code


def test_every_strategy_must_meet_the_floor(make):
    run = make.joined(make.grid(), make.grid(strategy="cot", fails=lambda case, offset: True))
    assert decide(floored(run, 0)).reasons == ("score of cot is -100.0%, under the floor of 0.0%.",)


def test_a_null_score_meets_no_floor(make):
    assert decide(floored(make.grid(knows=lambda case: False), -1)).code == 1
    assert decide(floored(make.run([]), -1)).code == 1


def test_a_baseline_decides_the_code(make):
    runs = make.grid(), make.grid(fails=lambda case, offset: True), make.grid(digest="edited")
    assert [decide(run, make.grid()).code for run in runs] == [0, 1, 3]


def test_drift_fails(make):
    decision = decide(replace(make.grid(), drift=("direct-c0",)), make.grid())
    assert (decision.code, decision.headline) == (1, "The gate failed: snapshot drift.")


def test_a_lone_shard_is_not_gated_unless_it_is_the_only_one(make):
    bad = make.grid(fails=lambda case, offset: True)
    decision = decide(replace(bad, settings={"shard": [1, 2], "min_score": 0.5}), make.grid())
    assert (decision.code, decision.comparison) == (0, None)
    assert "not gated" in decision.headline
    assert decide(replace(bad, settings={"shard": [1, 1]}), make.grid()).code == 1


@pytest.mark.parametrize(("known", "code"), [(1, 1), (9, 1), (10, 0)])
def test_a_score_on_under_a_quarter_of_the_cases_meets_no_floor(make, known, code):
    assert decide(floored(make.grid(40, knows=lambda case: case < known), 0.9)).code == code


def test_strict_trials_do_not_pass_when_none_is_scored(make):
    assert decide(replace(make.grid(knows=lambda case: False), settings={"strict_trials": True})).code == 1


def test_the_headline_says_when_nothing_can_fall(make):
    ignoring = make.grid(fails=lambda case, offset: offset <= 0)
    assert "scores about 0 with direct" in decide(ignoring, ignoring).headline
    assert decide(make.grid(), make.grid()).headline == "The gate passed: no regression was found."
