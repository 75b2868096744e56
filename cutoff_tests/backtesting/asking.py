"""Asks each forecast in three ways. For a sample of rows it also asks the model to guess what was hidden."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cutoff_tests.backends.backend import Backend
from cutoff_tests.backtesting.hiding import Hidden, Hider
from cutoff_tests.cases.forecasts import Forecast
from cutoff_tests.core.case import Answer, Case
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.errors import BackendError
from cutoff_tests.core.prompts import UNKNOWN, spelled_out
from cutoff_tests.core.records import Turn, Verdict
from cutoff_tests.judging.verdicts import judge_control
from cutoff_tests.running.rounds import converse
from cutoff_tests.running.runner import WAVE
from cutoff_tests.strategies.strategy import Query, Strategy

WAYS = ("as_of", "hidden", "recall")
CHECKS = ("name", "year")
CHECKED_ROWS = 40
_REPLY = "reply with {{ answer_format }}, and nothing else."
_RECALL = Strategy(
    name="recall",
    system="Say how things turned out, from memory alone. "
    f'Never guess: if you do not remember, reply "{UNKNOWN}". Otherwise {_REPLY}',
    max_tokens=24,
    labels=(),
)
_IDENTIFY = Strategy(
    name="identify",
    system=f"Names and dates were hidden in a real question. Make your best guess, and {_REPLY}",
    max_tokens=24,
    labels=(),
)
_GUESS = "Names and dates are hidden on purpose, so give your best guess. "


class Pick(NamedTuple):
    answer: str | None
    """In the table's own words. None when the model abstains or no answer can be read."""
    right: bool
    turns: tuple[Turn, ...] = ()


@dataclass(frozen=True, slots=True)
class Answered:
    row: Forecast
    picks: dict[str, Pick]
    """Keyed by each of `WAYS`. A sampled row also has those of `CHECKS` that apply to it."""


class _Ask(NamedTuple):
    row: int
    way: str
    strategy: Strategy
    cutoff: Cutoff | None
    case: Case
    """The question with its one right answer, which is what the judge needs."""
    options: tuple[str, ...] = ()
    """What each letter stands for in the table."""


def ask_rows(
    backend: Backend,
    rows: Sequence[Forecast],
    strategy: Strategy,
    seed: int,
    progress: Callable[[int, int], None],
) -> list[Answered]:
    """Raises BackendError, once every prompt has been tried, if any got no reply."""
    # Hidden wordings go first, so that an application with a memory has not yet seen the names.
    order = ("hidden", *CHECKS, "as_of", "recall")
    asks = sorted(_asks(rows, strategy, seed), key=lambda ask: order.index(ask.way))
    answered, done, failures = [Answered(row, {}) for row in rows], 0, []
    progress(done, len(asks))
    for start in range(0, len(asks), WAVE):
        wave = asks[start : start + WAVE]
        talks = [ask.strategy.converse(Query(ask.case.question, ask.case.form, ask.cutoff)) for ask in wave]
        for index, transcript in converse(backend, talks):
            ask, done = wave[index], done + 1
            progress(done, len(asks))
            if transcript.error:
                failures.append(f"line {rows[ask.row].line}: {transcript.error}")
            else:
                answered[ask.row].picks[ask.way] = _pick(ask, rows[ask.row], transcript.stored())
    if failures:
        raise BackendError(
            f"{len(failures):,} of {len(asks):,} prompts got no reply. The first, for {failures[0]}"
        )
    return answered


def _asks(rows: Sequence[Forecast], strategy: Strategy, seed: int) -> Iterator[_Ask]:
    hider = Hider(rows)
    # The hidden wording uses the same strategy, so that the model is as skilled. Every row gets the same
    # cutoff there, because its own would give its date away.
    late = Cutoff.of_year(max(row.day.year for row in rows) + 2)
    draws = [random.Random(f"{seed} {row.day} {row.question} {sorted(row.options)}") for row in rows]
    checked = set(sorted(range(len(rows)), key=lambda index: draws[index].random())[:CHECKED_ROWS])
    for index, (row, draw) in enumerate(zip(rows, draws, strict=True)):
        options = tuple(draw.sample(sorted(row.options), len(row.options)))
        hidden, cutoff = hider.hidden(row, options), Cutoff.after(row.day)
        strategy.require_days(cutoff)
        yield _Ask(index, "as_of", strategy, cutoff, _case(row.question, row.outcome, options), options)
        yield _Ask(index, "hidden", strategy, late, _hidden_case(row, hidden, options), options)
        yield _Ask(index, "recall", _RECALL, None, _case(hider.recall(row), row.outcome, options), options)
        if index in checked:
            yield from (_Ask(index, way, _IDENTIFY, None, case) for way, case in _checks(row, hidden))


def _case(question: str, answer: Answer, options: tuple[str, ...] = ()) -> Case:
    return Case("", "forecast", question, (answer,), options)


def _hidden_case(row: Forecast, hidden: Hidden, options: tuple[str, ...]) -> Case:
    question, outcome = _GUESS + hidden.question, row.outcome
    if options:
        return _case(question, Answer(hidden.of(outcome.text)), tuple(map(hidden.of, options)))
    return _case(question, Answer(outcome.text, aliases=(*outcome.aliases, hidden.of(outcome.text))))


def _checks(row: Forecast, hidden: Hidden) -> Iterator[tuple[str, Case]]:
    asked, names = f'"{hidden.question}"\n', tuple(hidden.placeholders)
    if "[name 1]" in hidden.question:
        yield "name", _case(f"{asked}Who or what is [name 1]?", Answer(names[0], aliases=names[1:]))
    yield "year", _case(f"{asked}In which year was that asked?", Answer(str(row.day.year)))


def _pick(ask: _Ask, row: Forecast, turns: tuple[Turn, ...]) -> Pick:
    found, _ = judge_control(turns[-1], ask.case)
    right = found.verdict is Verdict.RIGHT
    if not right and found.verdict is not Verdict.WRONG:
        return Pick(None, False, turns)
    if ask.options:
        return Pick(found.answer and spelled_out(found.answer, ask.options), right, turns)
    return Pick(row.outcome.text if right and ask.way in WAYS else found.answer, right, turns)
