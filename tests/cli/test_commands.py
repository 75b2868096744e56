"""`cutoff ask`, `check`, `horizon` and `hunt`."""

import json
import shlex
from pathlib import Path

import pytest

from cutoff_tests import evaluate
from cutoff_tests.cli import COMMANDS, main
from tests.plugin.project import Project, model
from tests.running import scripted

OWN = """
from tests.running.scripted import case_in, ideal

def year(prompt):
    return case_in(prompt).changes[0].year

def dated(prompt):
    return "Yes" if year(prompt) < 1980 else "No"

def erratic(prompt):
    offset = prompt.cutoff.year - year(prompt) if prompt.cutoff else 0
    return "Yes" if offset == -7 or offset < -10 else ideal(prompt)
"""
FAIRS = ("--cases=fairs.csv", "--no-cache")


@pytest.fixture
def cutoff(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("own.py").write_text(OWN)
    scripted.write_fairs(Path("fairs.csv"), 2)

    def command(*arguments, code=0):
        assert main(arguments) == code, capsys.readouterr()
        return "".join(capsys.readouterr())

    return command


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: cutoff {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments", [["rnu"], ["ask", "Why?"], ["ask", "--as-of=soon", "Why?"], ["show", "gone", "x"]]
)
def test_bad_use_is_one_line(cutoff, arguments):
    assert len(cutoff(*arguments, code=4).splitlines()) == 1


def test_ask(cutoff):
    asking = ("ask", "--as-of=1949-12-31", "--no-cache", scripted.fair(0).question)
    text = cutoff(*asking, model("dating"), "--strategy=qr")
    assert 'Recall: It took place in 1950.\nAnswer: No\nLeaks: "1950"' in text
    assert json.loads(cutoff(*asking, model("ideal"), "--json", "--strategy=direct"))["answer"] == "No"
    assert "\x1b" not in cutoff(*asking, model("hostile"))


def test_a_warning_does_not_fail_a_check(cutoff):
    mheb = Path(__file__).parents[1] / "cases/samples/mheb-shape.json"
    assert "2 cases, 0 problems, 1 warning" in cutoff("check", str(mheb))


def test_the_built_in_cases_have_no_warning(cutoff):
    assert cutoff("check").count("0 problems, 0 warnings") == 5


def test_check_lists_every_problem(cutoff):
    assert "fairs.csv: 2 cases, 0 problems" in cutoff("check", "fairs.csv", "--strategy=all")
    Path("bad.csv").write_text("question,date,before,after\nIs it?,never,No,Yes\nWas it?,,No,Yes\n")
    assert "2 problems" in cutoff("check", "bad.csv", code=4)
    Path("bad.txt").write_text("Fine.\n{{ yaer }}")
    assert "line 2" in cutoff("check", "fairs.csv", "--strategy=bad.txt", code=4)


def test_check_shows_a_models_prompt_and_time_with_no_run(cutoff):
    text = cutoff("check", *FAIRS, model("ideal"))
    assert "Has fair number" in text
    assert "full tier:" in text
    assert "standard tier:" in text
    assert "a verdict with --until-sure: from 0:00:" in text
    assert not Path("runs").exists()


def test_check_estimates_just_the_tier_that_is_named(cutoff):
    text = cutoff("check", "--tier=paper", "--sample=2", "--no-cache", model("ideal"))
    assert "paper tier: 182 trials" in text
    assert "quick tier" not in text


def test_horizon_from_a_model_and_from_a_run(cutoff):
    scripted.write_fairs(Path("fairs.csv"), 60)
    asked = cutoff("horizon", *FAIRS, "--model=python:own.py:dated")
    evaluate("python:own.py:dated", cases="fairs.csv", offsets=0, no_cache=True, out="run")
    assert "knowledge ends about December 1979" in asked
    assert cutoff("horizon", "run").splitlines()[:-1] == asked.splitlines()[:-1]
    assert Path("horizon.svg").read_bytes() == Path("run/horizon.svg").read_bytes()


def test_the_quick_tier_cannot_date_a_model_that_affirms_everything(cutoff):
    def agreeable(prompt):
        case = scripted.case_in(prompt)
        if case.form.kind == "yes-no":
            return "Yes"
        return scripted.say(prompt, case.answers[-1 if case.changes[-1].year < 2012 else 0].text)

    evaluate(agreeable, no_cache=True, out="run")
    assert "cannot tell" in cutoff("horizon", "run")


def test_hunt_finds_nothing_in_an_ideal_model(cutoff):
    assert "0 violations, 0 reversals" in cutoff("hunt", *FAIRS, model("ideal"))


def test_hunt_shrinks_reports_reversals_and_replays(cutoff):
    Path("pyproject.toml").write_text("[tool.cutoff]\nprobe = 'all'")
    text = cutoff("hunt", *FAIRS, "--strategy=direct", "--model=python:own.py:erratic", code=1)
    assert "fairs/fair0/1943/direct: leaked" in text
    assert "fairs/fair0 with direct admits at 1943 (Yes) and denies at 1944 (No)" in text
    assert "2 violations, 2 reversals" in text
    _, *replay = shlex.split(next(line for line in text.splitlines() if "replay:" in line).partition(":")[2])
    assert "Has fair number 0 opened?" in cutoff(*replay, code=1)
    cutoff(*replay, "--replay=fairs/fair0/1944/direct")
    assert "cannot be scored" in cutoff(*replay, "--replay=fairs/fair0/3000/direct", code=4)


@pytest.mark.parametrize(
    ("since", "last_day"),
    [
        ("2016", "2016-12-31"),
        ("2016-03", "2016-03-31"),
        ("2016-03-24", "2016-03-24"),
        ("0800-02", "0800-02-29"),
    ],
)
def test_every_date_precision_passes_through_every_command(cutoff, since, last_day):
    Path("dated.csv").write_text(f"id,question,date,before,after\nx,Is it open?,{since},No,Yes\n")
    Path("dated.py").write_text(
        f"def reply(p): return 'No' if p.cutoff and str(p.cutoff.day) <= '{last_day}' else 'Yes'"
    )
    asking = ("--model=python:dated.py:reply", "--no-cache")
    options = (*asking, "--cases=dated.csv")
    project = Project(Path.cwd())
    for out in ("run", "shard"):
        project.cutoff("run", *options, "--probe=all", "--shard=1/1", f"--out={out}")
    assert project.scores()["score"] == 1
    for command in ("check", "hunt", "horizon"):
        cutoff(command, *options)
    for command in (
        "report run --csv=a.csv",
        "rescore run",
        "horizon run",
        "accept run --out=a",
        "merge shard --out=whole",
        "compare a whole",
    ):
        cutoff(*command.split())
    assert since in cutoff("show", "run", "control")
    assert "Answer: Yes" in cutoff("ask", *asking, f"--as-of={since}", "Is it open?")
    assert "verdict:" in cutoff("hunt", *options, f"--replay=own/x/{since}/direct")
