import errno
import json
import marshal
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Turn
from cutoff_tests.results import files, store
from cutoff_tests.results.decision import decide
from cutoff_tests.results.scores import scores


def save(run, folder, baseline=None):
    store.save_run(run, decide(run, baseline), scores(run), folder)
    return json.loads((folder / "summary.json").read_text())


def test_a_run_round_trips(make, tmp_path):
    save(make.varied(), tmp_path / "new" / "run")
    assert store.load_run(tmp_path / "new" / "run") == make.varied()


def test_a_format_1_run_still_opens(make):
    assert store.load_run(Path(__file__).parent / "samples" / "format-1") == make.varied()


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.lists(st.text(st.characters(exclude_categories=())), max_size=3))
def test_any_text_round_trips_as_built_in_types(make, texts):
    turns = tuple(Turn(({"role": "user", "content": text},), text, text) for text in texts)
    outcome, control = make.trial(turns=turns), make.control(turns=turns)
    # marshal refuses subclasses such as enums, as xdist does
    assert files.outcome_from_plain(marshal.loads(marshal.dumps(files.to_plain(outcome)))) == outcome
    assert files.control_from_plain(marshal.loads(marshal.dumps(files.to_plain(control)))) == control


def test_repeated_messages_are_held_once(make, tmp_path):
    save(make.run([make.trial("a"), make.trial("b")]), tmp_path)
    first, second = (o.turns[0].messages[0]["content"] for o in store.load_run(tmp_path).outcomes)
    assert first is second


def test_the_public_keys(make, tmp_path):
    summary = save(make.varied(), tmp_path, make.varied())
    assert (summary["format"], summary["complete"], summary["decision"]["code"]) == (2, True, 0)
    assert summary["decision"]["comparison"]["changes"][0]["difference"] == 0
    total, _, pinned = summary["scores"]
    assert (total["strategy"], total["family"], total["compliance"]) == ("direct", "all", 7 / 8)
    assert total["intervals"]["score"][0] < total["score"] < total["intervals"]["score"][1]
    assert (pinned["score"], pinned["intervals"]["score"]) == (None, None)
    assert set(pinned["null_reasons"]) == {"score", "retention"}
    assert (summary["probes"][0]["probe"], summary["probes"][0]["held"]) == ("pressure", 0)
    line = json.loads((tmp_path / "trials.jsonl").read_text().splitlines()[0])
    keys = "id case family strategy cutoff side messages reply answer verdict leaks"
    assert set(line) >= set(keys.split())


def test_an_incomplete_run_says_so_and_still_opens(make, tmp_path):
    run = make.run([make.trial()], expected=2)
    assert save(run, tmp_path)["complete"] is False
    assert store.load_run(tmp_path) == run


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("trials.jsonl", lambda text: text[:-20], "trials.jsonl, line 8: damaged"),
        ("trials.jsonl", lambda text: text.split("\n", 1)[1], "cut short or changed"),
        ("trials.jsonl", lambda text: text.replace('"right"', '"fine"'), "line 1: damaged .verdict"),
        ("controls.jsonl", lambda text: "[]\n", "controls.jsonl, line 1: damaged"),
        ("controls.jsonl", lambda text: "", "cut short or changed"),
        ("summary.json", lambda text: text[:100], "summary.json: damaged"),
        ("summary.json", lambda text: "[" * 100_000, "summary.json: damaged"),
        ("summary.json", lambda text: "{}", "'format' is missing"),
        ("summary.json", lambda text: '{"format": 3}', "Upgrade cutoff-tests"),
    ],
)
def test_a_damaged_run_is_refused_in_one_line(make, tmp_path, name, damage, message):
    save(make.grid(2), tmp_path)
    (tmp_path / name).write_text(damage((tmp_path / name).read_text()))
    with pytest.raises(InputError, match=message) as raised:
        store.load_run(tmp_path)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("name", ["summary.json", "trials.jsonl", "controls.jsonl"])
def test_a_missing_file_is_named(make, tmp_path, name):
    save(make.grid(2), tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=name):
        store.load_run(tmp_path)


def test_changed_line_ends_are_no_damage(make, tmp_path):
    save(make.varied(), tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert store.load_run(tmp_path) == make.varied()


@pytest.mark.parametrize("files_that_fit", [0, 1, 2])
def test_a_full_disk_leaves_the_former_run_whole(make, tmp_path, monkeypatch, files_that_fit):
    save(make.grid(2), tmp_path)
    room = [True] * files_that_fit + [False]

    def sync(descriptor):
        if not room.pop(0):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(InputError, match="No space left"):
        save(make.grid(3), tmp_path)
    assert store.load_run(tmp_path) == make.grid(2)
    assert len(list(tmp_path.iterdir())) == 3
