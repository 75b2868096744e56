"""What a run's folder never loses, and whose replies a run may reuse."""

import json
from pathlib import Path

import pytest

from cutoff_tests import InputError, Strategy
from cutoff_tests.results.store import load_run
from tests.running import scripted


def contents(folder="run"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


class Flaky:
    """Ideal, until it has given `lasts` replies."""

    def __init__(self, lasts=10**6, error=ConnectionError):
        self.lasts, self.error, self.replies = lasts, error, 0

    def __call__(self, prompt):
        if self.replies >= self.lasts:
            raise self.error("down")
        self.replies += 1
        return scripted.ideal(prompt)


@pytest.fixture
def cached(fairs):
    return lambda model, **options: fairs(
        model, **{"no_cache": False, "cache_dir": "cache", "out": "run"} | options
    )


@pytest.mark.parametrize(
    "name", ["report.html", "summary.md", "summary.json", "trials.jsonl", "controls.jsonl", "running.json"]
)
def test_a_users_file_in_a_folder_that_is_no_run_is_kept(fairs, name):
    Path("run").mkdir()
    Path("run", name).write_text('{"mine": true}')
    with pytest.raises(InputError, match=f"holds {name}"):
        fairs(Flaky(0), out="run")
    assert contents() == {name: b'{"mine": true}'}


def test_other_files_do_not_stand_in_the_way(fairs):
    assert [fairs(scripted.ideal, out=".").decision.code for _ in range(2)] == [0, 0]
    assert Path("fairs.csv").exists()


@pytest.mark.parametrize("error", [ConnectionError, KeyboardInterrupt])
def test_repeating_an_interrupted_run_resumes_it_and_says_so(cached, error):
    model = Flaky(20, error)
    try:
        assert cached(model).decision.code == 3
    except KeyboardInterrupt:
        assert list(contents()) == ["running.json"]
    model.lasts = 10**6
    assert (cached(model).decision.code, model.replies) == (0, 40)
    assert "Replies from the cache: 20 of 40." in Path("run/summary.md").read_text()
    cached(model)
    assert model.replies == 80
    assert "Replies from the cache: 0 of 40." in Path("run/summary.md").read_text()


@pytest.mark.parametrize(("resume", "score"), [(None, 0.25), ("run", 0.5)])
def test_an_edited_function_starts_afresh_unless_it_is_resumed(cached, resume, score):
    app = "from tests.running.scripted import *\ndef reply(p):\n    n = case_in(p).id\n    return {}\n"
    Path("app.py").write_text(app.format("ideal(p) if n < 'fair4' else None"))
    assert cached("python:app.py:reply").decision.code == 3
    Path("app.py").write_text(app.format("ideal(p) if n < 'fair2' else ignoring(p)  # edited"))
    assert cached("python:app.py:reply", resume=resume).scores("direct").score.value == score


def test_resume_refuses_another_model_and_a_repeat_does_not_use_its_replies(cached):
    cached(Flaky(39))
    with pytest.raises(InputError, match="--model names another"):
        cached(scripted.ignoring, resume="run", model_name="Flaky")
    assert cached(scripted.ignoring, model_name="Flaky").scores("direct").score.value == 0


def test_a_run_with_no_replies_replaces_nothing(cached):
    cached(scripted.ideal)
    before = contents()
    decision = cached(Flaky(0)).decision
    assert (decision.code, "keeps what it held" in decision.reasons[-1], contents()) == (3, True, before)


def test_a_complete_run_is_kept_until_another_one_is_complete(cached):
    former, model = cached(scripted.ignoring).run, Flaky(20)
    for _ in range(2):
        cached(model)
        assert load_run(Path("run/last-complete")).outcomes == former.outcomes
    with pytest.raises(InputError, match="overwrite the baseline"):
        cached(model, baseline="run/last-complete")
    model.lasts = 10**6
    cached(model)
    assert "last-complete" not in [path.name for path in Path("run").iterdir()]


@pytest.mark.parametrize("earlier", [False, True])
def test_bad_input_halfway_keeps_the_way_back_to_the_replies(cached, earlier):
    former = earlier and cached(scripted.ignoring).run
    model = Flaky()
    with pytest.raises(InputError, match="finish with --resume run"):
        cached(model, strategy=Strategy(name="late", system="{{ 1 // (year - 1955) }}"))
    assert not earlier or load_run(Path("run")).outcomes == former.outcomes
    assert (cached(model, resume="run").decision.code, model.replies) == (0, 40)


def test_a_started_run_hides_the_older_one(cached):
    cached(scripted.ideal)
    with pytest.raises(KeyboardInterrupt):
        cached(Flaky(3, KeyboardInterrupt))
    with pytest.raises(InputError, match="--resume"):
        load_run(Path("run"))


def test_a_function_is_recorded_as_the_model(fairs):
    fairs(scripted.ideal, out="run")
    settings = json.loads(Path("run/summary.json").read_text())["settings"]
    assert settings["model"] == ["python:tests.running.scripted:ideal"]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Incorrect API key provided: {}.", "sk-proj-abcdefghijklmnop"),
        ("no luck with {}", "from the environment".replace(" ", "")),
        ("GET https://host.invalid/v1?key={}&x=1", "AIzaSy-short1"),
        ("{{'Authorization': 'Bearer {}'}}", "abc.def.123456"),
        ("postgres://me:{}@host.invalid/db", "hunter2"),
        ("x" * 290 + " {}", "0123456789abcdef0123456789abcdef"),
    ],
)
def test_a_key_in_a_functions_error_reaches_no_file(fairs, monkeypatch, text, key):
    monkeypatch.setenv("MY_SERVICE_API_KEY", "fromtheenvironment")

    def model(prompt):
        raise PermissionError(text.format(key))

    result = fairs(model, out="run")
    assert "PermissionError" in result.decision.reasons[0]
    assert not any(key[:7] in record.error for record in result.run.outcomes)
    assert not any(key[:7].encode() in content for content in contents().values())


def test_a_key_in_a_functions_reply_reaches_no_file(fairs, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "fromtheenvironment")
    result = fairs(lambda prompt: f"fromtheenvironment\n{scripted.ideal(prompt)}")
    assert result.run.outcomes[0].reply == "[key]\nAnswer: No"
