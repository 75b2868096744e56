"""`ask`, `ask_many`, `evaluate` and the options that they share with the command."""

from datetime import date
from pathlib import Path

import pytest

from cutoff_tests import BackendError, InputError, Question, ask, ask_many
from cutoff_tests.core.settings import resolve
from tests.running import scripted

QUESTION = scripted.fair(0).question


def test_ask_gives_the_answer_the_recall_and_the_leaks():
    response = ask(QUESTION, "1949-12-31", model=scripted.dating, strategy="qr", no_cache=True)
    assert (response.cutoff, response.answer, response.recall) == ("1950", "No", "It took place in 1950.")
    assert [leak.text for leak in response.leaks] == ["1950"]


def test_ask_many_keeps_the_order_and_knows_the_day_given():
    days = [date(1950, 6, 15), "1950-06-14", 1950, 1949]
    responses = ask_many((Question(QUESTION, day) for day in days), model=scripted.ideal, no_cache=True)
    assert [response.answer for response in responses] == ["Yes", "No", "Yes", "No"]


@pytest.mark.parametrize(
    ("question", "options", "kind"),
    [
        ("Is it open?", {}, "yes-no"),
        ("Is it red or blue?", {}, "text"),
        ("What does zoom mean?", {}, "definition"),
        ("How many?", {"kind": "number"}, "number"),
        ("Where?", {"options": ["Lyon", "Graz"]}, "option"),
    ],
)
def test_the_kind_of_answer(question, options, kind):
    kinds = set()
    ask(
        question,
        2000,
        model=lambda p: (p.form and kinds.add(p.form.kind)) or "Answer: unknown",
        no_cache=True,
        **options,
    )
    assert kinds == {kind}


@pytest.mark.parametrize(
    "bad",
    [
        {"question": " "},
        {"as_of": "soon"},
        {"kind": "poem"},
        {"options": ["A"]},
        {"strategy": "all"},
        {"sed": 1},
    ],
)
def test_ask_refuses_bad_input(bad):
    with pytest.raises(InputError):
        ask(**{"question": QUESTION, "as_of": 2000, "model": scripted.ideal, "no_cache": True} | bad)


def test_ask_raises_a_failure():
    with pytest.raises(BackendError, match="ZeroDivisionError"):
        ask(QUESTION, 2000, model=lambda prompt: 1 / 0, no_cache=True)


def test_evaluate_gates_and_writes_nothing_unasked(fairs):
    gates = [{}, {"min_score": 0.5}, {"strict_trials": True}]
    assert [fairs(scripted.ignoring, **gate).decision.code for gate in gates] == [0, 1, 1]
    assert fairs(scripted.always_no, min_score=-1).decision.code == 1
    assert [path.name for path in Path().iterdir()] == ["fairs.csv"]


def test_a_function_is_cached_only_under_a_revision(fairs):
    def generated(**options):
        return fairs(scripted.ideal, no_cache=False, cache_dir="cache", **options).run.generated.get(
            "replies", 0
        )

    assert [generated(), generated()] == [40, 40]
    assert [generated(model_revision=revision) for revision in "aab"] == [40, 0, 40]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"baseline": ""}, "empty"),
        ({"min_score": "40"}, "0.4 for 40%"),
        ({"offsets": "1..99999"}, "-10..0"),
        ({"shard": "3/2"}, "2/4"),
        ({"stratgy": "x"}, "Did you mean 'strategy'"),
    ],
)
def test_a_bad_option_names_its_remedy(values, message):
    with pytest.raises(InputError, match=message):
        resolve(values)


@pytest.mark.parametrize(
    "text", ["[tool.cutoff", "tool = 3", "[tool]\ncutoff = 3", "[tool.cutoff]\ntier = 'slow'"]
)
def test_bad_defaults_name_their_file(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(InputError, match=r"pyproject\.toml"):
        resolve({}, tmp_path)
