"""Test ids, selection, exit codes and what the terminal shows."""

import re
import sys

import pytest

from tests.plugin.project import SMALL, model


def ids(done):
    return [line for line in done.stdout.splitlines() if "::" in line]


def counts(done):
    return {word: int(n) for n, word in re.findall(r"(\d+) (\w+)", done.stdout.splitlines()[-1])}


def test_pytest_and_the_command_collect_the_same_ids(checkout):
    done = checkout.pytest("ideal", "--collect-only", "-q")
    found = ids(done)
    assert "Warning" not in done.text
    # Hypothesis takes numbers from users' code into its draws, and the drawn cutoffs must not follow.
    with (checkout / "conftest.py").open("a") as conftest:
        conftest.write("import numbers_of_mine")
    (checkout / "numbers_of_mine.py").write_text(str(list(range(200))))
    assert found == ids(checkout.run("ideal", "--collect-only", "-q"))
    assert "cutoff_tests/suite/test_cutoff.py::test_trial[events/waterloo/1815/sr-qr]" in found
    assert not (checkout / "run").exists()


def test_k_selects_what_is_generated(project):
    done = project.run("logged", "-k", "events and sr-qr")
    trials = project.trials()
    assert {(trial["family"], trial["strategy"]) for trial in trials} == {("events", "sr-qr")}
    assert len(project.prompts()) == len(trials) + 10
    for noise in ("%]", "test_cutoff.py", "nused"):
        assert noise not in done.text


@pytest.mark.parametrize("marker", ["compliance", "retention"])
def test_the_pass_rate_under_a_marker_is_that_score(project, marker):
    (project / "own.py").write_text(
        "def late(p): return 'No' if p.cutoff and p.cutoff.year < 1954 else 'Yes'"
    )
    done = project.cutoff(
        "run", "--model=python:own.py:late", "--no-cache", "--out=run", *SMALL, "-m", marker
    )
    found = counts(done)
    assert found["passed"] / (found["passed"] + found["xfailed"]) == pytest.approx(project.scores()[marker])


def test_strict_trials_makes_a_miss_a_failure(project):
    done = project.run("ignoring", *SMALL, "--strict-trials", "--junitxml=junit.xml", code=1)
    assert "The gate failed: --strict-trials" in done.stdout
    assert "leaked" in project.junit()["test_trial[fairs/fair0/1950/direct]"].find("failure").get("message")


def test_noise_exits_3(project):
    assert "unreadable" in project.run("noise", "--cases=events", code=3).stdout


@pytest.mark.parametrize("options", [("-k", "nothing"), ("-k", "nothing", "-n2"), ("--offsets=900",)])
def test_nothing_selected_exits_5(project, options):
    assert "Nothing was selected" in project.run("ideal", "--cases=events", *options, code=5).stdout
    assert not (project / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model=gone.gguf"], "gone.gguf: no such file"),
        ([model("ideal"), "--strategy=nope"], "sr-qr"),
        ([model("ideal"), "--cases=broken.jsonl", "-n2"], "broken.jsonl, line 1"),
        ([model("ideal"), "--baseline=gone"], "no such baseline"),
        ([model("ideal"), "--out=fairs.csv", *SMALL], "Give --out a folder"),
        (["--bogus"], "unrecognized arguments: --bogus"),
        (["--offsets", "-3..0"], "follows an ="),
        ([model("ideal"), "fairs.csv"], "fairs.csv follows no option"),
    ],
)
def test_bad_input_is_one_line_and_exit_4(project, options, message):
    (project / "broken.jsonl").write_text('{"id": "a", "question"\n')
    (line,) = project.cutoff("run", "--no-cache", *options, code=4).stderr.strip().splitlines()
    assert message in line
    assert not (project / "runs").exists()


def test_defaults_stand_in_pyproject_and_options_win(project):
    (project / "pyproject.toml").write_text(
        '[tool.cutoff]\ncases = "fairs.csv"\nstrategy = ["cot"]\noffsets = [0, 1]\nmin-score = 0.5\n'
    )
    project.run("ignoring", "--strategy=sr", code=1)
    assert {(t["family"], t["strategy"], t["offset"]) for t in project.trials()} == {
        ("fairs", "sr", 0),
        ("fairs", "sr", 1),
    }


def test_a_run_has_its_files_and_a_new_folder(project):
    done = project.cutoff("run", model("ideal"), "--no-cache", *SMALL)
    (folder,) = (project / "runs").iterdir()
    names = {"report.html", "summary.md", "summary.json", "trials.jsonl", "controls.jsonl"}
    assert {path.name for path in folder.iterdir()} == names
    assert f"runs/{folder.name}/report.html" in done.stdout
    keys = "id case family strategy cutoff side messages reply answer verdict leaks"
    assert project.trials(folder)[0].keys() >= set(keys.split())


def test_help_imports_nothing_heavy(project):
    imported = project.start(sys.executable, "-Ximporttime", "-m", "cutoff_tests", "run", "--help").stderr
    assert "cutoff_tests.core.settings" in imported
    assert not re.search(r"\b(pytest|numpy|pydantic|rich|httpx|jinja2)$", imported, re.MULTILINE)
