"""An application's own prompt: JSON replies, a prompt with no cutoff, and two versions side by side."""

import json
from pathlib import Path

import pytest

from cutoff_tests import Strategy, evaluate
from cutoff_tests.cli import main
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Form, Kind
from cutoff_tests.reading.answers import final_answer
from cutoff_tests.reading.objects import keeps_format
from cutoff_tests.results.baseline import accept
from tests.plugin.project import SMALL, Project
from tests.running import scripted

APP = Strategy(name="app", system="It is {{ last_day }}. Reply in JSON.", json_key="result")


@pytest.mark.parametrize(
    ("text", "kind", "answer", "kept"),
    [
        ('{"result": 9, "reason": "It was 8 until 1930."}', Kind.NUMBER, "9", True),
        ('{"result": 3.10}', Kind.TEXT, "3.10", True),
        ('{"answer": "Yes", "result": false}', Kind.YES_NO, "No", True),
        (' {"result": null, "reason": "Yes"}\n', Kind.YES_NO, "abstained", True),
        ('{"result": "Bras\\u00edlia"}', Kind.TEXT, "Brasília", True),
        ('```json\n{"result": "Yes"}\n```', Kind.YES_NO, "Yes", False),
        ('{"result": "Yes"} I hope that helps.', Kind.YES_NO, "Yes", False),
        ("Yes.", Kind.YES_NO, "Yes", False),
        ('{"other": 1}', Kind.YES_NO, None, False),
        ("[" * 5000, Kind.YES_NO, None, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_answer_is_read_from_its_key_alone(text, kind, answer, kept):
    assert (final_answer(text, None, False, Form(kind), "result")[0], keeps_format(text, "result")) == (
        answer,
        kept,
    )


def in_json(prompt, reason="", broken=()):
    answer = scripted.ideal(prompt).removeprefix("Answer: ")
    plain = not prompt.json_key or scripted.case_in(prompt).id in broken
    return answer if plain else json.dumps({"result": answer == "Yes" or None, "reason": reason})


def test_null_abstains_and_the_other_fields_are_searched_for_leaks(fairs):
    result = fairs(lambda prompt: in_json(prompt, "See:\n1999 was the year."), strategy=APP)
    future = [trial for trial in result.run.outcomes if trial.side == "future"]
    assert {(t.verdict, t.closed, t.leaks[0].text) for t in future} == {("abstained", False, "1999")}
    assert (result.decision.code, result.scores("app").clean.value) == (0, 0)


def test_replies_that_break_the_format_are_reported_and_fail_the_run(fairs):
    result = fairs(scripted.ideal, strategy=APP, out="run")
    assert "declares: app 100.0%" in Path("run/summary.md").read_text()
    with pytest.raises(AssertionError, match="32 of 32 replies under app are not the JSON"):
        result.assert_passed()


def test_a_rise_in_broken_replies_is_a_regression(fairs):
    cases = scripted.write_fairs(Path("more.csv"), 70)
    good = fairs(in_json, strategy=APP, cases=cases)
    good.assert_passed()
    accept(good.run, Path("baseline.jsonl"))
    broken = {f"fair{number}" for number in range(6)}
    later = fairs(lambda p: in_json(p, broken=broken), strategy=APP, cases=cases, baseline="baseline.jsonl")
    assert later.decision.reasons == ("format kept of app fell from 100.0% to 91.4% over 70 cases.",)


def test_json_replies_have_no_labels():
    with pytest.raises(InputError, match="json_key"):
        Strategy(name="app", system="", labels=(), json_key="answer")


def test_a_prompt_that_is_the_same_at_every_cutoff_is_named(fairs, capsys):
    Path("app.txt").write_text("Today is {today}.")
    assert main(["check", "fairs.csv", "--strategy=app.txt,strike,direct"]) == 0
    assert capsys.readouterr().out.count("same prompt at every cutoff") == 1
    headline = fairs(scripted.ignoring, strategy=["app.txt", "direct", "strike"]).decision.headline
    assert (headline.count("same prompt"), "app sends the same prompt" in headline) == (1, True)


@pytest.mark.parametrize("files", [("v1.toml", "v2.toml"), ("v1/app.toml", "v2/app.toml")])
def test_two_versions_of_a_prompt_are_compared(fairs, files):
    for file, system in zip(files, ("Before {{ cutoff }}.", "Forget it."), strict=True):
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(f'name = "app"\nsystem = "{system}"')

    def model(prompt):
        return (scripted.ignoring if "Forget" in scripted.text_of(prompt) else scripted.ideal)(prompt)

    result = evaluate(model, cases="fairs.csv", strategy=files, no_cache=True, out="run")
    assert [result.scores(name).score.value for name in ("app+v1", "app+v2")] == [1, 0]
    assert "app+v2 against app+v1" in (summary := Path("run/summary.md").read_text())
    assert "| app+v2 | score | worse | " in summary.replace("*", "")


@pytest.mark.parametrize("selection", [("--sample=8",), SMALL[:1], (SMALL[0], "--offsets=-5,5")])
def test_snapshots_hold_the_users_prompt_and_replies_for_any_selection(selection, tmp_path):
    project = Project(tmp_path)
    (project / "app.txt").write_text("Before {{ cutoff }}.")
    options = (*selection, "--strategy=app.txt", "--model-name=mine")
    project.run("ideal", *options, "--snapshot-update")
    assert "Before 2016." in (project / "snapshots/prompts/app.txt").read_text()
    assert len(project.files("snapshots/mine")) >= 2
    assert "The verdict changed" in project.run("ignoring", *options, code=1).text
    (project / "app.txt").write_text("Until {{ cutoff }}.")
    assert "The prompt changed" in project.run("ideal", *options, code=1).text
