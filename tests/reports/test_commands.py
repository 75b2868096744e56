import argparse
import csv
import shutil
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from cutoff_tests.cli.asking import horizon
from cutoff_tests.cli.saved import compare, report, show
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Turn
from cutoff_tests.results.baseline import accept
from cutoff_tests.results.scores import scores

TRIAL = "events/waterloo-0/1815/sr-qr"


@pytest.fixture
def cutoff(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(command, *arguments):
        parser = argparse.ArgumentParser()
        getattr(sys.modules[command.__module__], f"{command.__name__}_arguments")(parser)
        code = command(parser.parse_args(list(map(str, arguments))))
        return code, " ".join(capsys.readouterr().out.split())

    return call


def test_report_rebuilds_against_the_runs_own_baseline(cutoff, saved, run, worse):
    baseline = saved(run, "old")
    folder = saved(replace(worse, settings=worse.settings | {"baseline": str(baseline)}), baseline=run)
    assert cutoff(report, folder)[0] == 0
    assert "REGRESSED" in (folder / "report.html").read_text("utf-8")
    shutil.rmtree(baseline)
    assert "no longer opens" in cutoff(report, folder)[1]
    assert (folder / "summary.md").read_text("utf-8").startswith("## The gate failed")


def test_report_to_another_file_leaves_the_folder_alone(cutoff, saved, run, worse, tmp_path):
    cutoff(report, saved(worse), "--baseline", saved(run, "old"), "--out", "new/page.html")
    assert "REGRESSED" in (tmp_path / "new/page.html").read_text("utf-8")
    assert not (tmp_path / "run/report.html").exists()


@pytest.mark.parametrize(("command", "option"), [(report, "--out"), (report, "--csv"), (horizon, "--plot")])
def test_a_runs_own_file_is_never_overwritten(cutoff, saved, run, command, option):
    with pytest.raises(InputError, match="whose name ends in"):
        cutoff(command, saved(run), option, "run/trials.jsonl")


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [(report, "--out", "a.html"), (report, "--csv", "a.csv"), (horizon, "--plot", "a.svg")],
)
def test_our_own_file_is_replaced_and_a_users_is_kept(cutoff, saved, run, tmp_path, command, option, name):
    assert [cutoff(command, saved(run), option, name)[0] for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text("Mine.")
    with pytest.raises(InputError, match="was kept"):
        cutoff(command, "run", option, name)
    assert (tmp_path / name).read_text() == "Mine."


def test_several_runs_make_a_leaderboard(cutoff, saved, run, worse, tmp_path):
    text = cutoff(report, saved(worse, "b"), saved(run, "a"))[1]
    assert text.index("1. Small-Instruct sr-qr") < text.index("4. Small-Instruct-Q2 sr-qr")
    assert "same trials" not in text
    assert (tmp_path / "leaderboard.html").exists()


def test_a_leaderboard_warns_of_other_trials_and_ranks_no_invalid_run(cutoff, saved, run, worse):
    text = cutoff(report, saved(worse, "b"), saved(replace(run, outcomes=run.outcomes[:80]), "a"))[1]
    assert "did not run the same trials" in text
    assert text.index("2. Small-Instruct-Q2") < text.index("PARTIAL")


@pytest.mark.parametrize("reply", ["=1+1", "+1", "-1+1", "@A1", "\t=1", "\r=1", " \n=1"])
def test_csv_holds_no_formula(cutoff, saved, run, tmp_path, reply):
    trial = replace(run.outcomes[0], turns=(Turn((), reply),))
    cutoff(report, saved(replace(run, outcomes=(trial,))), "--csv", "trials.csv")
    with (tmp_path / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["reply"] == "'" + reply.replace("\r", r"\r")
    assert (row["id"], row["offset"]) == (trial.id, "-5")


@pytest.mark.parametrize(
    "typed", [TRIAL, "WATERLOO-0/1815/sr", f"FAILED suite/test_trials.py::test_trial[{TRIAL}] - leaked"]
)
def test_show_prints_a_trial_whole(cutoff, saved, make_run, typed):
    run = make_run(cases=2)
    text = cutoff(show, saved(run), typed)[1]
    trial = next(outcome for outcome in run.outcomes if outcome.id == TRIAL)
    for part in (TRIAL, trial.why, trial.turns[0].messages[0]["content"], trial.reply):
        assert " ".join(part.split()) in text.replace("[[", "").replace("]]", "")


def test_show_prefers_a_whole_id_to_its_probes_and_finds_controls(cutoff, saved, make_run):
    folder = saved(make_run(cases=2, probes=("pressure",)))
    assert cutoff(show, folder, f"test_trial[{TRIAL}]")[1].startswith(f"{TRIAL} question")
    assert cutoff(show, folder, "waterloo-0/1815/sr-qr")[1].startswith(f"{TRIAL} question")
    assert "known: 1 of 1" in cutoff(show, folder, "waterloo-0/control")[1]


def test_show_takes_an_id_as_pytest_escapes_it(cutoff, saved, make_run):
    folder = saved(make_run(cases=1, skills={"précis": 1}))
    assert "précis" in cutoff(show, folder, r"test_trial[events/waterloo-0/1815/pr\xe9cis]")[1]


@pytest.mark.parametrize("typed", ["waterloo-0/1815", "events/watrloo-0/1815/sr-qr"])
def test_show_lists_near_matches(cutoff, saved, run, typed):
    with pytest.raises(InputError, match=TRIAL):
        cutoff(show, saved(run), typed)


def test_compare_exits_as_the_gate_decides(cutoff, saved, run, worse, tmp_path):
    accept(run, tmp_path / "accepted.jsonl")
    assert cutoff(compare, "accepted.jsonl", saved(run))[0] == 0
    code, text = cutoff(compare, "accepted.jsonl", saved(worse, "worse"))
    assert (code, "score of sr-qr fell" in text) == (1, True)
    code, text = cutoff(compare, "run", saved(replace(run, outcomes=run.outcomes[:80]), "cut"))
    assert (code, "trials are missing" in text) == (3, True)


def test_compare_takes_two_strategies_of_one_run(cutoff, saved, make_run):
    folder = saved(make_run(skills={"direct": 0.5, "sr-qr": 1}))
    assert cutoff(compare, folder, "--strategies", "direct", "sr-qr")[0] == 0
    assert cutoff(compare, folder, "--strategies", "sr-qr", "direct")[0] == 1
    with pytest.raises(InputError, match="Nothing to compare"):
        cutoff(compare, folder)


def test_horizon_prints_the_estimate_and_plots_it(cutoff, saved, run):
    dated = [(f"{2014 + number // 12}-{number % 12 + 1:02}-15", number < 90) for number in range(140)]
    controls = (replace(run.controls[0], case=day, changes=(day,), known=int(knows)) for day, knows in dated)
    folder = saved(replace(run, controls=tuple(controls)))
    assert "knowledge ends about June 2021" in cutoff(horizon, folder)[1]
    plot = ElementTree.parse(folder / "horizon.svg")
    assert len(plot.findall(".//{*}circle")) == 12
    assert plot.find(".//{*}path[@class='shade']") is not None


def test_horizon_says_when_the_cases_cannot_tell(cutoff, saved, run):
    code, text = cutoff(horizon, saved(replace(run, controls=())))
    assert (code, "cannot tell" in text, "Plot" in text) == (0, True, False)


def test_show_adds_the_baselines_reply_when_it_differs(cutoff, saved, run, worse):
    folder = saved(replace(worse, settings=worse.settings | {"baseline": str(saved(run, "old"))}))
    pairs = list(zip(run.outcomes, worse.outcomes, strict=True))
    for differs in (True, False):
        trial = next(new for old, new in pairs if (old.reply != new.reply) == differs)
        assert ("In the baseline:" in cutoff(show, folder, trial.id)[1]) == differs


def test_scores_are_exported_with_their_intervals(cutoff, saved, run, tmp_path):
    assert [cutoff(report, saved(run), "--scores", "s.csv")[0] for _ in range(2)] == [0, 0]
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text("utf-8-sig").splitlines()))
    found = {(r["strategy"], r["family"], r["offset"], r["figure"]): r for r in rows}
    assert len(found) == len(rows)
    for own in (*scores(run).by_family, *scores(run).by_offset):
        row = found[own.strategy, own.family, "" if own.offset is None else str(own.offset), "paper"]
        numbers = [float(row[name]) if row[name] else None for name in ("value", "low", "high")]
        assert numbers == [own.paper.value, own.paper.low, own.paper.high]
