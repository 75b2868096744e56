import gc
import tracemalloc
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.core import spool
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Outcome
from cutoff_tests.core.spool import Spool
from cutoff_tests.results.baseline import accept
from cutoff_tests.results.gate import compare

GROUPS = st.tuples(st.sampled_from(["direct", "sr"]), st.sampled_from([None, "pressure"]))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(GROUPS, max_size=30), st.integers(1, 40))
def test_a_spool_gives_back_what_it_was_given(make, groups, most):
    trials = [make.trial(f"c{n}", strategy=name, probe=probe) for n, (name, probe) in enumerate(groups)]
    with patch.object(spool, "MOST_HELD", most):
        kept = Spool(trials)
    assert (list(kept), len(kept), kept.distinct, kept.briefs.total()) == (trials, *[len(trials)] * 3)
    assert dict(kept.groups) == {own: [t for t in trials if (t.strategy, t.probe) == own] for own in groups}
    assert [kept[place] for place in range(-len(trials), 0)] == trials
    assert sum(map(len, kept._held.values())) < most


def test_a_full_temporary_folder_is_named(make, monkeypatch):
    monkeypatch.setattr(spool, "MOST_HELD", 1)
    monkeypatch.setattr(spool.tempfile, "tempdir", "/no/such/folder")
    with pytest.raises(InputError, match=r"/no/such/folder: .*TMPDIR"):
        Spool([make.trial()])


def spooled(run):
    return replace(run, outcomes=Spool(run.outcomes))


def test_a_comparison_keeps_its_flipped_trials_out_of_memory(make, monkeypatch):
    def held():
        gc.collect()
        return sum(type(one) is Outcome for one in gc.get_objects())

    monkeypatch.setattr(spool, "MOST_HELD", 10)
    before, after = spooled(make.grid(100)), spooled(make.grid(100, fails=lambda case, offset: offset <= 0))
    at_first = held()
    comparison = compare(before, after)
    assert held() - at_first < 20
    assert [(old.passed, new.passed, old.id == new.id) for old, new in comparison.worse] == [(1, 0, 1)] * 200


def test_accepting_a_run_does_not_hold_its_trials(make, monkeypatch, tmp_path):
    def peak(cases):
        run = spooled(make.grid(cases))
        tracemalloc.start()
        try:
            accept(run, tmp_path / f"{cases}.jsonl")
            return tracemalloc.get_traced_memory()[1] / len(run.outcomes)
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(spool, "MOST_HELD", 10)
    assert peak(1000) < 200  # bytes a trial, where a trial in memory takes over 1,000
