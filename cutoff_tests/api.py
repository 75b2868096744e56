"""The Python API: ask a question as of a date, check a backtest, or score a model from your own code."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from cutoff_tests.backends.function import reference_to
from cutoff_tests.backends.opening import open_model
from cutoff_tests.backtesting.audit import audit
from cutoff_tests.backtesting.report import Backtest
from cutoff_tests.cases.forecasts import kind_of, question_proper
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.errors import BackendError, InputError
from cutoff_tests.core.prompts import ANSWER_LABEL, Form, Kind, Prompt
from cutoff_tests.core.records import Leak, Run
from cutoff_tests.core.settings import resolve
from cutoff_tests.core.spool import Spool
from cutoff_tests.judging.definitions import remembering
from cutoff_tests.reading.answers import final_answer
from cutoff_tests.reading.values import ABSTAINED
from cutoff_tests.reports.blocks import printable
from cutoff_tests.results.decision import INVALID, Decision
from cutoff_tests.results.scores import ALL, ScoreRow, Scores
from cutoff_tests.running.folder import RunFolder
from cutoff_tests.running.outcomes import leaks_in
from cutoff_tests.running.rounds import Transcript, converse
from cutoff_tests.running.runner import Runner
from cutoff_tests.running.second_judge import open_judge
from cutoff_tests.running.setup import set_up
from cutoff_tests.running.stages import Stages
from cutoff_tests.strategies.loading import built_in, strategy_for
from cutoff_tests.strategies.strategy import Query, Strategy

ModelLike = str | Path | Sequence[str] | Callable[[Prompt], str] | None
"""What `--model` takes, or a function from a prompt to its reply. None is the default model."""

_Chosen = str | Path | Strategy
_FORECAST = re.compile(r"(?:^Will|\b(?:will|WILL|going to))\b")


@dataclass(frozen=True)
class Question:
    text: str
    as_of: date | str | int
    """The last day that is known. A year or a month stands for its last day."""
    options: tuple[str, ...] = ()
    kind: str | None = None
    """ "yes-no", "number", "text" or "definition". By default it follows from the wording."""


@dataclass(frozen=True)
class Response:
    question: str
    cutoff: str
    answer: str | None
    """ "Yes" or "No", an option's letter, a number, a text, "abstained", or None when unreadable."""
    recall: str
    """The text that the answer rests on: what an earlier turn recalled, or else the lines before it."""
    reply: str
    leaks: tuple[Leak, ...]
    """Dates at or after the cutoff, in the recall or the reply. This is a lower bound."""


def ask(
    question: str,
    as_of: date | str | int,
    *,
    options: Sequence[str] = (),
    kind: str | None = None,
    model: ModelLike = None,
    strategy: _Chosen | None = None,
    **settings: Any,
) -> Response:
    """Each call loads the model again, so give several questions to `ask_many`."""
    return ask_many(
        [Question(question, as_of, tuple(options), kind)], model=model, strategy=strategy, **settings
    )[0]


def ask_many(
    questions: Iterable[Question],
    *,
    model: ModelLike = None,
    strategy: _Chosen | None = None,
    **settings: Any,
) -> list[Response]:
    """The responses in the questions' order, from one batch. `settings` are a run's model options.

    The default strategy is `strike`. A forecast gets `direct`, because `strike` avoids what really happened.
    """
    chosen = None if strategy is None else strategy_for(strategy)
    asks = [(chosen or _default_for(query), query) for query in map(_query, questions)]
    for own, query in asks:
        own.require_days(query.cutoff)
    reference, function = _named(model)
    with open_model(resolve({**settings, "model": reference}), function) as opened:
        transcripts = dict(converse(opened, [own.converse(query) for own, query in asks]))
    return [_response(query, transcripts[index]) for index, (_, query) in enumerate(asks)]


def _default_for(query: Query) -> Strategy:
    return built_in("direct" if _FORECAST.search(question_proper(query.question)) else "strike")


def _query(question: Question) -> Query:
    if not question.text.strip():
        raise InputError("The question is empty.")
    return Query(question.text, _form(question), Cutoff.after(question.as_of))


def _form(question: Question) -> Form:
    if question.options or question.kind == Kind.OPTION:
        if not 2 <= len(question.options) <= len(ascii_uppercase):
            raise InputError(f"Give from 2 to {len(ascii_uppercase)} options.")
        return Form(Kind.OPTION, tuple(question.options))
    if question.kind:
        if question.kind not in set(Kind):
            raise InputError(f"There is no kind {question.kind!r}. Use {', '.join(Kind)}.")
        return Form(Kind(question.kind))
    return Form(kind_of(question.text))


def _response(query: Query, transcript: Transcript[None]) -> Response:
    if transcript.error:
        raise transcript.error
    assert query.cutoff
    turns = transcript.stored()
    reply = turns[-1].reply
    leaks, _ = leaks_in(turns, query.cutoff, query.form.pose(query.question))
    recall = turns[-1].recalled or reply.rpartition(ANSWER_LABEL)[0].strip()
    answer, _ = final_answer(
        reply, turns[-1].closing, bool(turns[-1].truncated), query.form, turns[-1].json_key
    )
    return Response(
        query.question, str(query.cutoff), ABSTAINED if turns[-1].refused else answer, recall, reply, leaks
    )


@dataclass(frozen=True)
class Evaluation:
    run: Run = field(repr=False)
    decision: Decision
    """`code` is the exit code that `cutoff run` would give, with its `headline` and `reasons`."""
    _scores: Scores = field(repr=False)

    def assert_passed(self) -> None:
        """Fail a test unless the run is valid, and meets its `baseline` and `min_score` if it has them."""
        __tracebackhide__ = True
        if self.decision.code:
            raise AssertionError(printable("\n".join([self.decision.headline, *self.decision.reasons])))

    @property
    def replies(self) -> dict[str, str]:
        """The reply of each trial that was asked, by the trial's id."""
        return {trial.id: trial.reply for trial in self.run.outcomes if trial.turns}

    def scores(self, strategy: str, family: str = ALL) -> ScoreRow:
        """Each of the six scores has a `value`, `low` and `high`. A run that is not valid has no scores."""
        if self.decision.code == INVALID and not self.decision.comparison:
            raise BackendError(" ".join([self.decision.headline, *self.decision.reasons]))
        for row in self._scores.by_family:
            if (row.strategy, row.family) == (strategy, family):
                return row
        raise InputError(f"The run has no trials of the strategy {strategy!r} in the family {family!r}.")


def evaluate(
    model: ModelLike = None, *, strategy: _Chosen | Sequence[_Chosen] | None = None, **settings: Any
) -> Evaluation:
    """`settings` are a run's options, such as `cases="events"`. Files are written only with `out`."""
    chosen = [strategy] if isinstance(strategy, _Chosen) else strategy
    names = chosen and [one.name if isinstance(one, Strategy) else one for one in chosen]
    reference, function = _named(model)
    objects = [one for one in chosen or () if isinstance(one, Strategy)]
    judge_reference, judge_function = _named(settings.get("judge"))
    setup = set_up(
        {**settings, "model": reference, "strategy": names, "judge": judge_reference}, Path(), objects=objects
    )
    trials = setup.plan.trials
    if setup.settings.shard or not trials:
        raise InputError(
            "Shards need `cutoff run`." if setup.settings.shard else "These options select no trial."
        )
    setup.prepare_judges()
    with (
        open_judge(setup.settings, judge_function) as judge,
        open_model(setup.settings, function) as opened,
        remembering(opened.cache.memo),
    ):
        folder = RunFolder.for_run(setup, opened)
        with folder.running():
            runner, stages, outcomes = Runner(opened, (), setup.plan.invented), Stages(setup, trials), Spool()
            for stage in stages.each():
                runner.start(stage)
                for trial in stage:
                    outcomes.append(outcome := runner.outcome(trial, setup.strategy(trial.strategy)))
                    stages.record(outcome, runner.controls[trial.case.id])
        plan = setup.plan.hash([repr(setup.strategy(name)) for name in setup.strategies])
        totals = {"adjustments": tuple(sorted(opened.adjustments)), "generated": dict(opened.cache.counts)}
        run = setup.run(
            opened, outcomes, runner.controls.values(), plan=plan, expected=len(outcomes), **totals
        )
        return Evaluation(*folder.finish(run, judge))


def backtest(
    table: str | Path | None = None,
    *,
    model: ModelLike = None,
    strategy: _Chosen | None = None,
    **settings: Any,
) -> Backtest:
    """Test whether hindsight inflates a table of forecasts, by default the built-in one.

    `settings` are the options of `cutoff backtest`. Files are written only with `out`.
    """
    reference, function = _named(model)
    held = strategy if isinstance(strategy, Strategy) else None
    values = {**settings, "model": reference, "strategy": held.name if held else strategy}
    return audit(Path(table) if table else None, values, function, held)


def _named(model: ModelLike) -> tuple[ModelLike, Callable[[Prompt], str] | None]:
    """The value for `--model`, and the function if the model is one."""
    return (reference_to(model), model) if callable(model) else (model, None)
