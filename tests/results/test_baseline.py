import argparse
from dataclasses import replace
from pathlib import Path

import pytest

from cutoff_tests.cli import saved as command
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Model
from cutoff_tests.results.baseline import accept, default_path, load_baseline
from cutoff_tests.results.decision import decide
from cutoff_tests.results.gate import compare
from cutoff_tests.results.scores import scores
from cutoff_tests.results.store import save_run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cutoff_accept(run, *words):
    if run:
        save_run(run, decide(run), scores(run), Path("run"))
    parser = argparse.ArgumentParser()
    command.accept_arguments(parser)
    return command.accept(parser.parse_args(["run", *words]))


def test_an_accepted_file_scores_and_gates_like_its_run(make):
    run = make.varied()
    assert cutoff_accept(run) == 0
    baseline = load_baseline(Path("baselines/owner-tiny.jsonl"))
    assert scores(baseline).by_offset == scores(run).by_offset
    assert sorted(scores(baseline).probes, key=str) == sorted(scores(run).probes, key=str)
    assert compare(baseline, run) == compare(load_baseline(Path("run")), run)


def test_a_format_1_baseline_keeps_replies_leaks_and_drawn_cutoffs(make):
    accept(make.varied(), Path("new"))
    for path in (Path(__file__).parent / "samples" / "format-1.jsonl", Path("new")):
        baseline = load_baseline(path)
        (drawn,) = (outcome for outcome in baseline.outcomes if outcome.drawn)
        assert (drawn.cutoff, drawn.offset, drawn.reply) == ("1950", -50, "\ud83d 2000\r\n")
        assert drawn.turns[drawn.leaks[1].turn].recalled == "in 2000"
        assert decide(make.varied(), baseline).code == 0


def test_a_repeat_gives_the_same_bytes(make):
    run = make.varied()
    settings = run.settings | {"out": "elsewhere", "model": ["http://host.invalid/v1"]}
    accept(run, Path("a"))
    accept(replace(run, outcomes=run.outcomes[::-1], token="x", seconds=9, settings=settings), Path("b"))
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_one_flipped_trial_changes_one_line(make):
    accept(make.grid(), Path("a"))
    before = set(Path("a").read_text().splitlines())
    accept(make.grid(fails=lambda case, offset: (case, offset) == (3, 0)), Path("a"))
    assert len(set(Path("a").read_text().splitlines()) - before) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"expected": 999}, "trials are missing"),
        ({"settings": {"shard": [1, 2]}}, "cutoff merge"),
        ({"outcomes": (), "expected": 0}, "no trials"),
    ],
)
def test_an_unfit_run_is_neither_accepted_nor_a_baseline(make, capsys, change, message):
    assert cutoff_accept(replace(make.grid(), **change)) == 3
    assert message in capsys.readouterr().err
    assert not Path("baselines").exists()
    with pytest.raises(InputError, match=message):
        load_baseline(Path("run"))


def test_an_unfinished_run_is_refused():
    Path("run").mkdir()
    Path("run/running.json").write_text('{"format": 1, "token": "t", "settings": {}}')
    assert cutoff_accept(None) == 3


@pytest.mark.parametrize("out", ["run", "run/trials.jsonl", "run/summary.json"])
def test_only_a_baseline_is_overwritten(make, out):
    with pytest.raises(InputError, match=r"--out|kept"):
        cutoff_accept(make.grid(), "--out", out)
    assert load_baseline(Path("run")) == make.grid()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "line 1: damaged"),
        (lambda text: text[:-9], "line 11: damaged"),
        (lambda text: text[: text.rindex("{")], "lost or gained lines"),
        (lambda text: text.replace('"future"', '"later"'), "line 3: damaged .side"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "Upgrade"),
        (lambda text: text.replace('"right"', '"unreadable"'), "cannot be a baseline"),
    ],
)
def test_a_damaged_baseline_is_refused(make, damage, message):
    path = Path("baseline.jsonl")
    accept(make.grid(2), path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        load_baseline(path)


def test_a_missing_baseline_is_refused():
    with pytest.raises(InputError, match="no such baseline"):
        load_baseline(Path("nowhere"))


@pytest.mark.parametrize(("name", "stem"), [("../a b:Q8_0", "a-b-Q8_0"), ("..", "model")])
def test_the_default_file_stays_under_baselines(make, name, stem):
    assert default_path(make.run([], model=Model(name, "server"))) == Path("baselines", f"{stem}.jsonl")
