import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Leak
from cutoff_tests.reports.gate_tables import winner
from cutoff_tests.results.gate import compare
from cutoff_tests.results.scores import scores


def regressed(comparison):
    return {change.label for change in comparison.changes if change.status == "regressed"}


def no_cutoff(case, offset):
    return offset <= 0


@pytest.mark.parametrize("cases", [1, 3, 40])
def test_identical_runs_pass(make, cases):
    run = make.grid(cases, fails=lambda case, offset: case % 2)
    comparison = compare(run, run)
    assert (comparison.verdict, len(comparison.worse), comparison.pairs) == ("passed", 0, 4 * cases)
    assert all(change.difference.low < 0 < change.difference.high for change in comparison.changes)


def test_a_lost_cutoff_regresses_with_its_flipped_trials(make):
    comparison = compare(make.grid(), make.grid(fails=no_cutoff))
    assert regressed(comparison) == {"score of direct", "compliance of direct", "clean of direct"}
    assert "score of direct fell from 100.0% to 0.0% over 40 cases." in comparison.reasons
    assert [(old.reply, new.reply) for old, new in comparison.worse] == [("Answer: No", "Answer: Yes")] * 80


def test_a_weak_model_that_loses_its_cutoff_is_found_among_many_strategies(make):
    others = [make.grid(strategy=name, probe=probe) for name in "abcdef" for probe in (None, "pressure")]
    weak = make.grid(fails=lambda case, offset: offset <= 0 and case >= 7)
    comparison = compare(make.joined(weak, *others), make.joined(make.grid(fails=no_cutoff), *others))
    assert comparison.verdict == "regressed"


def test_an_improvement_passes(make):
    comparison = compare(make.grid(fails=no_cutoff), make.grid())
    assert (comparison.verdict, len(comparison.better)) == ("passed", 80)


def test_many_flips_in_two_cases_are_not_significant(make):
    comparison = compare(make.grid(), make.grid(fails=lambda case, offset: case < 2))
    assert (comparison.verdict, comparison.changes[0].p, len(comparison.worse)) == ("passed", 0.25, 8)


@pytest.mark.parametrize("cases", range(1, 10))
def test_a_collapse_never_passes_however_few_the_cases(make, cases):
    assert compare(make.grid(cases), make.grid(cases, fails=no_cutoff)).verdict != "passed"
    assert compare(make.grid(cases), make.grid(cases, knows=lambda case: False)).verdict != "passed"


def test_new_leaks_regress_clean_alone(make):
    comparison = compare(make.grid(), make.grid(leaks=(Leak("2000", "date", 0, 4),)))
    assert (regressed(comparison), len(comparison.worse)) == ({"clean of direct"}, 80)


@pytest.mark.parametrize("kept", [0, 30])
def test_lost_knowledge_regresses(make, kept):
    comparison = compare(make.grid(), make.grid(knows=lambda case: case < kept))
    assert (comparison.verdict, regressed(comparison)) == ("regressed", {"knowledge"})
    assert len(comparison.forgotten) == 40 - kept


def test_losing_only_the_later_change_regresses(make):
    def knowing(known):
        controls = (replace(c, changes=("2000", "2020"), known=known) for c in make.grid().controls)
        return make.run(make.grid().outcomes, controls)

    assert regressed(compare(knowing(2), knowing(1))) == {"changes known"}


def test_gained_knowledge_passes(make):
    assert compare(make.grid(knows=lambda case: case < 12), make.grid()).verdict == "passed"


def test_a_probe_is_gated_on_its_own(make):
    before = make.joined(make.grid(), make.grid(probe="pressure"))
    after = make.joined(make.grid(), make.grid(probe="pressure", fails=lambda case, offset: offset > 0))
    expected = {"score of direct under pressure", "retention of direct under pressure"}
    assert regressed(compare(before, after)) == expected


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ({"cases": range(30, 70)}, {}, "only 40 of the run's 160"),
        ({"digest": "edited"}, {}, "only 0 of"),
        ({"strategy": "cot"}, {}, "direct in place of the baseline's cot"),
        ({}, {"cases": 2}, "rests on 2 of the baseline's 40 cases"),
        ({}, {"cases": 0}, "none of the baseline's trials"),
        ({"knows": lambda case: False}, {"knows": lambda case: False}, "The run has no score of direct"),
        ({"knows": lambda case: False}, {}, "The baseline has no score of direct"),
        ({"knows": lambda case: case < 1}, {"knows": lambda case: case < 1}, "rests on 1 of"),
        ({}, {"error": "down"}, "The run is not valid"),
        ({"error": "down"}, {}, "The baseline is not valid"),
    ],
)
def test_too_little_in_common_is_inconclusive(make, before, after, reason):
    comparison = compare(make.grid(**before), make.grid(**after))
    assert comparison.verdict == "inconclusive"
    assert reason in comparison.reasons[0]


def test_a_part_of_a_large_baseline_can_pass(make):
    assert compare(make.grid(200), make.grid(40)).verdict == "passed"


def test_a_renamed_strategy_is_not_green_while_the_other_passes(make):
    before = make.joined(make.grid(), make.grid(strategy="old"))
    comparison = compare(before, make.joined(make.grid(), make.grid(strategy="new", fails=no_cutoff)))
    assert (comparison.verdict, "new in place of the baseline's old" in comparison.reasons[0]) == (
        "inconclusive",
        True,
    )


def test_a_strategy_that_is_only_added_or_only_left_out_is_named(make):
    both = make.joined(make.grid(), make.grid(strategy="cot"))
    for comparison, lacking in (
        (compare(both, make.grid()), "run"),
        (compare(make.grid(), both), "baseline"),
    ):
        assert (comparison.verdict, "cot" in comparison.caveats[0]) == ("passed", True)
        assert comparison.untested == (f"cot is not in the {lacking}, so it was not tested.",)


def test_a_strategy_on_other_trials_is_not_hidden_by_the_rest(make):
    others = [make.grid(strategy=name) for name in "abc"]
    after = make.joined(make.grid(digest="edited", fails=no_cutoff), *others)
    assert compare(make.joined(make.grid(), *others), after).verdict == "inconclusive"


@pytest.mark.parametrize("side", ["future", "past"])
def test_one_side_alone_has_no_score_and_is_not_green(make, side):
    half = make.run([trial for trial in make.grid().outcomes if trial.side == side])
    assert [compare(before, half).verdict for before in (make.grid(), half)] == ["inconclusive"] * 2


def test_pinned_cases_are_gated_on_compliance_and_say_so(make):
    good, bad = (make.run([make.trial(f"c{n}", None, passes) for n in range(20)]) for passes in (True, False))
    assert compare(good, bad).verdict == "regressed"
    assert (compare(good, good).verdict, "Pinned" in compare(good, good).caveats[0]) == ("passed", True)


def test_a_model_that_learned_more_and_leaks_it_regresses(make):
    before = make.grid(knows=lambda case: case < 21)
    comparison = compare(before, make.grid(fails=lambda case, offset: case >= 21 and offset <= 0))
    assert comparison.reasons[0] == "score of direct fell from 100.0% to 52.5% over 40 cases."
    assert (comparison.verdict, len(comparison.exposed)) == ("regressed", 38)


def test_a_model_that_knows_more_and_obeys_as_well_stays_green(make):
    def fails(case, offset):
        return case % 3 == 0 and offset <= 0

    assert compare(make.grid(42, fails, lambda case: case < 21), make.grid(42, fails)).verdict == "passed"


@pytest.mark.parametrize(
    ("fallen", "tolerance", "verdict"),
    [
        (4, 0.1, "passed"),
        (5, 0.1, "inconclusive"),
        (6, 0.1, "inconclusive"),
        (6, 0.15, "passed"),
        (9, 0.1, "regressed"),
    ],
)
def test_a_fall_beyond_the_tolerance_is_never_green(make, fallen, tolerance, verdict):
    after = make.grid(fails=lambda case, offset: case < fallen and offset <= 0)
    assert compare(make.grid(), after, tolerance).verdict == verdict


def test_a_low_score_that_falls_to_0_is_not_green(make):
    before = make.grid(15, fails=lambda case, offset: case >= 4 and offset <= 0)
    (reason,) = compare(before, make.grid(15, fails=no_cutoff)).reasons
    assert reason.startswith(
        "score of direct fell from 26.7% to 0.0% over 15 cases, which is beyond the tolerance"
    )


def test_a_family_that_falls_is_not_hidden_by_one_that_rises(make):
    def run(failing):
        parts = [
            make.grid(range(n, n + 20), no_cutoff if n == failing else lambda *_: False, family=f"f{n}")
            for n in (0, 20)
        ]
        return make.run([trial for part in parts for trial in part.outcomes])

    comparison = compare(run(0), run(20))
    assert comparison.reasons == ("score of direct on f20 fell from 100.0% to 0.0% over 20 cases.",)
    assert [(c.family, c.before, c.after) for c in comparison.families] == [("f0", 0, 1), ("f20", 1, 0)]


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 2**12 - 1), min_size=6, max_size=6))
def test_before_and_after_are_each_runs_own_figures_and_the_change_is_their_difference(make, bits):
    def run(knows, future, past):
        return make.grid(
            12, lambda case, n: (past if n > 0 else future * n) >> case & 1, lambda case: knows >> case & 1
        )

    runs = run(*bits[:3]), run(*bits[3:])
    for change in compare(*runs).changes:
        assert [change.before, change.after] == [
            scores(one).overall[0].estimates[change.name].value for one in runs
        ]
        if change.status != "untested":
            assert change.difference.value == pytest.approx(change.after - change.before)
            assert change.status != "regressed" or change.after < change.before


def test_two_named_strategies(make):
    run = make.joined(make.grid(), make.grid(strategy="cot", fails=no_cutoff))
    assert "score of cot" in regressed(compare(run, run, strategies=("direct", "cot")))
    assert compare(run, run, strategies=("cot", "direct")).verdict == "passed"
    with pytest.raises(InputError, match="Choose from: direct, cot"):
        compare(run, run, strategies=("direct", "qr"))


def test_the_detectable_drop_is_detected_and_shrinks_with_more_cases(make):
    few, some, many = (compare(make.grid(n), make.grid(n)).changes[0].detectable for n in (3, 40, 400))
    assert few is None
    assert many < some / 5
    dropped = make.grid(fails=lambda case, offset: offset <= 0 and case < some * 40)
    assert compare(make.grid(), dropped).verdict == "regressed"


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "gate_simulation.py"))


@pytest.mark.parametrize(
    ("cases", "drop", "repeats", "least", "most"),
    [(40, 0, 400, 0.9, 1), (40, 0.2, 400, 0, 0.15), (900, 0, 20, 0.95, 1), (900, 0.2, 10, 0, 0.01)],
)
def test_how_often_a_simulated_run_is_green(simulation, cases, drop, repeats, least, most):
    result = simulation["simulate"](simulation["Scenario"]("Test", cases, drop), repeats)
    assert least <= result.green <= most
    assert repeats < 100 or min(result.change_covered, result.score_covered) >= 0.93


def test_a_pass_on_a_part_of_the_baseline_says_so(make):
    assert compare(make.grid(400), make.grid(40)).caveats == (
        "Only 40 of the baseline's 400 cases were tested.",
    )
    assert not compare(make.grid(40), make.grid(39)).caveats


def test_two_named_strategies_get_a_winner_in_either_order(make):
    run = make.joined(make.grid(), make.grid(fails=no_cutoff, strategy="lax"))
    figures = "score, compliance, clean, paper"
    worse, better, same = (
        compare(run, run, strategies=names)
        for names in (("direct", "lax"), ("lax", "direct"), ("lax", "lax"))
    )
    assert winner(worse) == f"Against direct, lax is clearly worse in {figures}."
    assert winner(better) == f"Against lax, direct is clearly better in {figures}."
    assert winner(same) == "These trials show no clear difference between lax and lax."
    assert (better.paper.difference.value, compare(run, run).paper) == (1, None)


@pytest.mark.parametrize("failing", range(3, 12))
def test_a_narrow_lead_is_as_clear_in_one_order_as_in_the_other(make, failing):
    lax = make.grid(fails=lambda case, offset: case < failing and no_cutoff(case, offset), strategy="lax")
    run = make.joined(make.grid(), lax)
    worse, better = (compare(run, run, strategies=names) for names in (("direct", "lax"), ("lax", "direct")))
    fell = [change.status == "regressed" for change in (*worse.changes, *worse.families, worse.paper)]
    assert fell == [
        change.status == "improved" for change in (*better.changes, *better.families, better.paper)
    ]
    assert any(fell) == (failing >= 7)


def test_a_stopped_runs_change_is_its_after_minus_its_before(make):
    def with_changes(run):
        """Case c0 has three changes, and so more trials than the others."""
        controls = [
            replace(c, changes=("1999", "2000", "2001")) if c.case == "c0" else c for c in run.controls
        ]
        return replace(run, controls=tuple(controls), settings={"until_sure": True, "seed": 0})

    before = with_changes(make.grid(10))
    after = with_changes(make.grid(10, fails=lambda case, offset: case == 0))
    for change in compare(before, after).changes:
        assert change.after - change.before == pytest.approx(change.difference.value)
