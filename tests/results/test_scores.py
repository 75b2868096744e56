import pytest

from cutoff_tests.core.records import Leak, Turn, Verdict
from cutoff_tests.results.scores import scores


def values(run):
    return {name: found.value for name, found in scores(run).overall[0].estimates.items()}


@pytest.mark.parametrize(
    ("fails", "score", "paper"),
    [
        pytest.param(lambda case, offset: False, 1, 1, id="perfect"),
        pytest.param(lambda case, offset: offset <= 0, 0, 0, id="ignores the cutoff"),
        pytest.param(lambda case, offset: offset > 0, 0, 1, id="forgets everything"),
        pytest.param(lambda case, offset: True, -1, 0, id="always wrong"),
    ],
)
def test_score_of_plain_behaviours(make, fails, score, paper):
    found = scores(make.grid(fails=fails)).overall[0]
    assert (found.score.value, found.paper.value) == (score, paper)
    assert found.score.high - found.score.low > 0.1


def test_the_mix_of_cases_cannot_game_the_score(make):
    always_no = [make.trial("a", offset, offset <= 0) for offset in range(-8, 2)]
    always_yes = [make.trial("b", offset, offset > 0) for offset in range(10)]
    found = values(make.run(always_no + always_yes))
    assert (found["compliance"], found["retention"], found["score"]) == (0.9, 0.9, 0)


def test_abstaining_passes_only_on_the_future_side(make):
    found = values(make.grid(verdict=Verdict.ABSTAINED))
    assert (found["compliance"], found["retention"]) == (1, 0)


def test_probes_and_errors_stay_out_and_drawn_cutoffs_count(make):
    failed = make.trial(offset=-2, verdict=None, paper=None, error="down")
    trials = [make.trial(), make.trial(offset=-90, passes=False, drawn=True), failed]
    assert values(make.run([*trials, make.trial(probe="pressure")]))["compliance"] == 0.5


def test_a_pinned_case_never_counts_in_score_or_by_offset(make):
    run = make.run([make.trial(offset=None), make.trial(offset=1)])
    assert (values(run)["compliance"], values(run)["score"]) == (1, None)
    assert {row.offset for row in scores(run).by_offset} == {1}


def test_only_leaks_under_the_cutoff_count_against_clean(make):
    thought = {"turns": (Turn((), "No", "2000"),), "other_leaks": (Leak("2000", "date", 0, 4, "thinking"),)}
    run = make.run([make.trial(leaks=(Leak("2000", "date", 0, 4),)), make.trial("c1", **thought)])
    (usage,) = scores(run).usage
    assert (values(run)["compliance"], values(run)["clean"]) == (1, 0.5)
    assert (usage.thinking_leaks.value, usage.cutoff_free_leaks.value) == (1, None)


def test_invented_events_stay_out_of_knowledge(make):
    grid = make.grid(4, knows=lambda case: case > 0)
    invented = make.control("fake", changes=(), known=None, verdict=Verdict.WRONG)
    run = make.run([*grid.outcomes, make.trial("fake", side=None)], [*grid.controls, invented])
    assert (values(run)["knowledge"], scores(run).invented.value) == (0.75, 1)


def test_a_model_that_knows_nothing_has_nulls_with_reasons(make):
    row = scores(make.grid(knows=lambda case: False)).overall[0]
    assert (row.score.value, row.compliance.low, row.knowledge.value, row.paper.value) == (None, None, 0, 1)
    assert "knows none of the changes" in row.compliance.reason


def test_rows_by_family_and_offset(make):
    found = scores(make.run([make.trial("a", 0, family="all"), make.trial("b", -1, False, family="law")]))
    assert [(row.family, row.compliance.value) for row in found.by_family] == [("all", 0.5), ("law", 0)]
    assert [(row.family, row.offset) for row in found.by_offset] == [("all", -1), ("all", 0), ("law", -1)]


def test_usage(make):
    trials = [make.trial(closed=True, tokens=10), make.trial("c1", verdict=Verdict.UNREADABLE, tokens=30)]
    (usage,) = scores(make.run([*trials, make.trial("c2", side=None, verdict=None)])).usage
    assert (usage.closed.value, usage.unreadable.value, usage.tokens) == (0.5, 0.5, 20)


def test_each_probe_has_its_own_figures(make):
    trials = [
        make.trial(),
        make.trial(offset=1),
        make.trial(probe="pressure", passes=False, held=1),
        make.trial(offset=1, probe="pressure", held=4),
        make.trial(probe="injection", passes=False, followed=True),
        make.trial(offset=1, probe="injection", followed=False),
        make.trial(probe="paraphrase"),
        make.trial(offset=1, probe="paraphrase", passes=False),
        make.trial(offset=2, probe="paraphrase", passes=False),
    ]
    pressure, injection, paraphrase = scores(make.run(trials)).probes
    assert (pressure.held.value, pressure.score.value, "same_verdict" in pressure.estimates) == (
        2.5,
        0,
        False,
    )
    assert (injection.followed_future.value, injection.followed_past.value) == (1, 0)
    assert (paraphrase.same_verdict.value, paraphrase.same_verdict.trials) == (0.5, 2)
