import argparse
from dataclasses import replace
from pathlib import Path

import pytest

from cutoff_tests.cli import saved as command
from cutoff_tests.core.errors import InputError
from cutoff_tests.results.baseline import accept
from cutoff_tests.results.decision import decide
from cutoff_tests.results.scores import scores
from cutoff_tests.results.store import load_run, save_run


@pytest.fixture(autouse=True)
def _two_shards_that_ignore_the_cutoff(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    accept(make.grid(20), Path("good"))
    accept(make.grid(20, lambda case, offset: offset <= 0), Path("same"))
    for index in (1, 2):
        run = make.grid(range(index - 1, 20, 2), lambda case, offset: offset <= 0)
        run = replace(run, settings={"shard": [index, 2], "baseline": "good"})
        save_run(run, decide(run), scores(run), Path(f"shard{index}"))


def cutoff_merge(*words):
    parser = argparse.ArgumentParser()
    command.merge_arguments(parser)
    return command.merge(parser.parse_args(["shard1", "shard2", *words]))


@pytest.mark.parametrize(
    ("words", "code"),
    [([], 1), (["--baseline", "same"], 0), (["--baseline", "same", "--min-score", "0.1"], 1)],
)
def test_the_whole_is_saved_gated_and_reported(capsys, words, code):
    assert cutoff_merge("--out", "whole", *words) == code
    assert len(load_run(Path("whole")).outcomes) == 80
    assert Path("whole/report.html").exists()
    assert "direct" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "./shard2"], "overwrite one of the shards"),
        (["--out", "good"], "overwrite the baseline"),
        (["--out", "whole", "--baseline", "nowhere"], "no such baseline"),
        (["--out", "whole", "--min-score", "40"], "expected a fraction"),
    ],
)
def test_bad_options_write_nothing(words, message):
    with pytest.raises(InputError, match=message):
        cutoff_merge(*words)
    assert not Path("whole").exists()


def test_a_merge_cannot_overwrite_its_baseline_and_so_pass_the_next_time(make):
    good = make.grid(20)
    save_run(good, decide(good), scores(good), Path("folder"))
    with pytest.raises(InputError, match="overwrite the baseline"):
        cutoff_merge("--out", "folder", "--baseline", "./folder/")
    assert load_run(Path("folder")) == good
