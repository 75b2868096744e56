from dataclasses import replace

import pytest

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Model
from cutoff_tests.core.settings import Effect, flag_of, names_with
from cutoff_tests.results.merge import merge
from cutoff_tests.results.scores import scores


def fails(case, offset):
    return (case + offset) % 3 == 0


@pytest.fixture
def shards(make):
    parts = [range(0, 20, 2), range(1, 20, 2), range(0)]
    return [
        replace(make.grid(cases, fails), settings={"shard": [index, 3]}, generated={"replies": index})
        for index, cases in enumerate(parts, 1)
    ]


def merged(shards, **given):
    return merge([(f"run{index}", shard) for index, shard in enumerate(shards, 1)], given)


def test_shards_in_any_order_score_as_one_run(make, shards):
    run = merged(shards[::-1])
    assert run == merged(shards)
    assert scores(run) == scores(make.grid(20, fails))
    assert (run.expected, run.settings["shard"], run.generated) == (80, None, {"replies": 6})


def test_drift_and_a_floor_in_one_shard_reach_the_whole(shards):
    shards[1] = replace(shards[1], drift=("a",), settings={"shard": [2, 3], "min_score": 0.5})
    assert (merged(shards).drift, merged(shards).settings["min_score"]) == (("a",), 0.5)


def test_differing_gates_must_be_settled(shards):
    shards = [replace(s, settings=s.settings | {"min_score": n / 10}) for n, s in enumerate(shards)]
    with pytest.raises(InputError, match="different values of --min-score"):
        merged(shards)
    assert merged(shards, min_score=0.9).settings["min_score"] == 0.9


def test_other_machines_are_allowed_and_leave_no_platform(shards):
    model = replace(shards[1].model, platform="arm")
    shards[1] = replace(shards[1], model=model, settings={"shard": [2, 3], "threads": 2})
    assert merged(shards).model.platform is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plan": "other"}, "another run: the plan"),
        ({"model": Model("other", "function", "abc")}, "the model is 'other'"),
        ({"model": Model("owner/tiny", "function", "xyz")}, "fingerprint"),
        ({"model": Model("owner/tiny", "function", "abc", source="edited")}, "function's file"),
        *(
            ({"settings": {"shard": [2, 3], name: 9}}, f"{flag_of(name)} is 9")
            for name in names_with(Effect.REPLIES)
        ),
        ({"settings": {"shard": [2, 4]}}, "number of shards"),
        ({"settings": {"shard": [1, 3]}}, "run1 and run2 are both shard 1/3"),
        ({"settings": {"shard": None}}, "run2 is not a shard"),
        ({"expected": 41}, "run2 is unfinished"),
        ({"faults": ("Interrupted.",)}, "run2 is unfinished"),
    ],
)
def test_a_foreign_repeated_or_unfinished_shard_is_refused(shards, change, message):
    shards[1] = replace(shards[1], **change)
    with pytest.raises(InputError, match=message):
        merged(shards)


def test_even_an_empty_shard_may_not_be_missing(shards):
    with pytest.raises(InputError, match="Missing shard 3/3"):
        merged(shards[:2])


def test_shards_may_not_share_a_case(shards):
    shards[1] = replace(shards[0], settings={"shard": [2, 3]})
    with pytest.raises(InputError, match="both hold the case 'c0'"):
        merged(shards)
