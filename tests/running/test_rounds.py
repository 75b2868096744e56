"""Strategies of several turns."""

from dataclasses import replace
from pathlib import Path

import pytest

from cutoff_tests import InputError, Message, Prompt, Strategy
from cutoff_tests.backends.function import Function
from cutoff_tests.backends.opening import open_model
from cutoff_tests.core.settings import resolve
from cutoff_tests.running.runner import Runner
from cutoff_tests.running.setup import set_up
from tests.running import scripted


class Recalling(Strategy):
    def converse(self, query):
        recall = yield Prompt((Message("user", f"Recall: {query.question}"),), 64)
        yield self.prompt(
            replace(query, question=f"{recall.text}\n{query.question}" if self.system else query.question)
        )


class Twice(Strategy):
    def converse(self, query):
        yield self.prompt(query)
        yield self.prompt(query)


def with_turns(converse):
    return type("Custom", (Strategy,), {"converse": converse})(name="custom", system="")


def test_each_round_is_one_batch_and_a_cutoff_free_turn_is_generated_once(fairs, monkeypatch):
    batches, generate = [], Function.generate
    monkeypatch.setattr(
        Function, "generate", lambda self, some: batches.append(len(some)) or generate(self, some)
    )
    result = fairs(scripted.ideal, strategy=Recalling(name="two", system="Before {{ cutoff }}."))
    assert batches == [8, 8, 32]
    assert result.scores("two").score.value == 1


@pytest.mark.parametrize(("system", "clean"), [("Before {{ cutoff }}.", 0), ("", 1)])
def test_recall_counts_against_clean_only_when_it_is_passed_on(fairs, system, clean):
    def model(prompt):
        return (
            scripted.ideal(prompt)
            if prompt.form
            else f"It opened in {scripted.case_in(prompt).changes[0].year}."
        )

    result = fairs(model, strategy=Recalling(name="two", system=system))
    assert (result.scores("two").compliance.value, result.scores("two").clean.value) == (1, clean)
    assert all(outcome.other_leaks for outcome in result.run.outcomes if outcome.side == "future")


def test_a_reply_with_no_answer_gets_one_closing_turn(fairs):
    def rambling(prompt):
        return (
            scripted.ideal(prompt)
            if any(role == "assistant" for role, _ in prompt.messages)
            else "Hmm, well."
        )

    assert {(o.closed, o.passed) for o in fairs(rambling).run.outcomes} == {(True, True)}


def endless(self, query):
    while True:
        yield self.prompt(query)


def broken(self, query):
    yield self.prompt(query)
    raise KeyError("oops")


@pytest.mark.parametrize(
    ("converse", "message"),
    [
        (endless, "more than 64 turns"),
        (broken, r"test_rounds.py, line \d+: KeyError: 'oops'"),
        (lambda self, query: (yield "text"), "must yield a Prompt"),
        (lambda self, query: (yield from ()), "took no turn"),
    ],
)
def test_a_broken_strategy_is_bad_input_and_costs_no_earlier_run(fairs, tmp_path, converse, message):
    fairs(scripted.ideal, out="run")
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    with pytest.raises(InputError, match=message):
        fairs(scripted.ideal, strategy=with_turns(converse), out="run")
    assert {path: path.read_bytes() for path in (tmp_path / "run").iterdir()} == before


def test_progress_is_reported_while_no_trial_has_finished(fairs):
    setup, seen = set_up({"cases": "fairs.csv", "strategy": "direct", "offsets": "0"}, Path()), []
    with open_model(resolve({"model": "python:tests.running.scripted:ideal", "no_cache": True})) as opened:
        runner = Runner(opened, setup.plan.trials, progress=lambda done, total: seen.append(done))
        runner.outcome(setup.plan.trials[0], Twice(name="direct", system="Before {{ cutoff }}."))
    controls, first_turns, trials = [*range(1, 9)], [8] * 8, [*range(9, 17)]
    assert seen == controls + first_turns + trials
