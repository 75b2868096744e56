import sys
import threading
from unittest.mock import Mock

import pytest

from cutoff_tests.backends.function import Function, load_function
from cutoff_tests.core.errors import BackendError, InputError
from cutoff_tests.core.prompts import Form, Kind, Message, Prompt, Reply
from cutoff_tests.core.settings import ModelSettings
from cutoff_tests.reading.answers import final_answer
from cutoff_tests.reading.values import ABSTAINED

YES_NO, TEXT = Form(Kind.YES_NO), Form(Kind.TEXT)


def prompt(text="Has it happened?", form=YES_NO):
    return Prompt((Message("user", text),), 16, form=form)


def run(function, *prompts, **options):
    return [
        result
        for _, result in Function(
            function, ModelSettings(**options), Mock(**{"get.return_value": None})
        ).generate(prompts)
    ]


def scripted(form, *texts):
    remaining = list(texts)
    [reply] = run(lambda _: remaining.pop(0), prompt(form=form))
    assert not remaining
    return reply


def test_it_is_called_in_order_in_this_thread():
    calls = []

    def model(given):
        calls.append((given.chat[0]["content"], threading.current_thread()))
        return "No"

    assert run(model, prompt("b"), prompt("a")) == [Reply("No")] * 2
    assert calls == [("b", threading.current_thread()), ("a", threading.current_thread())]


def test_a_failure_is_that_prompts_alone():
    actions = {"raise": lambda: 1 / 0, "none": lambda: None, "exit": sys.exit, "fine": lambda: "Yes"}
    *failures, fine = run(lambda given: actions[given.messages[0].content](), *map(prompt, actions))
    assert all(isinstance(failure, BackendError) for failure in failures)
    assert "ZeroDivisionError" in str(failures[0])
    assert fine == Reply("Yes")


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "Error: the upstream provider is overloaded.",
        '{"error": {"code": 500}}',
        "503 Service Unavailable",
    ],
)
def test_empty_text_and_a_relayed_error_are_failures_and_are_not_cached(text):
    cache = Mock(**{"get.return_value": None})
    [(_, failure)] = Function(lambda _: text, ModelSettings(), cache).generate([prompt(form=TEXT)])
    assert (isinstance(failure, BackendError), cache.put.called) == (True, False)


def test_the_word_error_can_be_defined():
    asked = prompt('What does "error" mean?', Form(Kind.DEFINITION))
    assert run(lambda _: "Error: a mistake.", asked) == [Reply("Error: a mistake.")]


def test_thinking_is_set_apart():
    assert scripted(YES_NO, "<think>Yes, in 1969.</think>No") == Reply("No", "Yes, in 1969.")


def test_unfinished_thinking_gets_no_closing_turn():
    assert scripted(YES_NO, "<think>Answer: Yes") == Reply("", "Answer: Yes", truncated="thinking")


def test_a_turn_with_no_form_gets_no_closing_turn():
    assert scripted(None, "Some notes.") == Reply("Some notes.")


@pytest.mark.parametrize(
    ("form", "closing", "answer"),
    [
        (YES_NO, "no", "No"),
        (YES_NO, "unknown", ABSTAINED),
        (Form(Kind.OPTION, ("Bonn", "Berlin")), "Answer: Bonn", "A"),
        (Form(Kind.NUMBER), "12", "12"),
        (TEXT, "**Answer**: Berlin", "Berlin"),
        (TEXT, "Bonn", "Bonn"),
        (TEXT, "I do not know.", ABSTAINED),
    ],
)
def test_the_closing_turn_is_kept_and_gives_the_answer(form, closing, answer):
    reply = scripted(form, "Overview: Bonn is on the Rhine.", closing)
    assert (reply.text, reply.closing.reply) == (f"Overview: Bonn is on the Rhine.\n{closing}", closing)
    assert final_answer(reply.text, reply.closing, False, form)[0] == answer


@pytest.mark.parametrize("kind", list(Kind))
@pytest.mark.parametrize("closing", ["#### ....", "blorp wug fep"])
def test_noise_stays_unreadable(kind, closing):
    reply = scripted(Form(kind), "@@ ~~", closing)
    assert final_answer(reply.text, reply.closing, False, Form(kind))[0] is None


@pytest.mark.parametrize(
    ("options", "budget"), [({}, 16), ({"max_tokens": 5}, 5), ({"thinking": "on"}, 2064)]
)
def test_the_budget_reaches_the_function(options, budget):
    assert run(lambda given: f"No, {given.max_tokens}", prompt(), **options) == [Reply(f"No, {budget}")]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "bot_words.py").write_text("WORD = 'No'")
    (tmp_path / "app" / "bot.py").write_text("from bot_words import WORD\ndef reply(prompt): return WORD")
    (tmp_path / "own_bot.py").write_text("VALUE = 1\ndef reply(prompt): return 'No'")
    (tmp_path / "broken_bot.py").write_text("def (")


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("reference", ["python:own_bot:reply", "python:app/bot.py:reply"])
def test_a_function_is_loaded_from_a_module_or_a_file(reference):
    assert load_function(reference)(prompt()) == "No"


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    "place",
    ["", "own_bot", "own_bot:absent", "own_bot:VALUE", "absent:reply", "absent.py:reply", "broken_bot:reply"],
)
def test_a_bad_reference_is_one_clear_line(place):
    with pytest.raises(InputError, match=r"\A--model python:[^\n]+\Z"):
        load_function(f"python:{place}")
