"""Tables of dated questions: those of `cutoff ask`, and with their outcomes those of `cutoff backtest`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Generic, TypeVar

from cutoff_tests.cases.building import Spelling
from cutoff_tests.cases.formats import read_records
from cutoff_tests.cases.problems import Place, Remarks, RowError, in_order, quoted
from cutoff_tests.cases.rows import Layout, Lines, Options, Shape, Text, Texts, Values, names_of, validated
from cutoff_tests.cases.selection import BUILT_IN_FOLDER
from cutoff_tests.cases.values import (
    NumberFormat,
    is_number,
    option_named,
    read_answers,
    read_date,
    read_options,
    settle_day_first,
    settle_mark,
    yes_or_no,
)
from cutoff_tests.core.case import ASKS_FOR_MEANING, Answer
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Kind
from cutoff_tests.reading.phrases import sentences, words

BUILT_IN_TABLE = BUILT_IN_FOLDER / "forecasts.csv"
ROW_LIMIT = 200_000
_SHOWN = 20
_VERBS = "is|are|was|were|has|have|had|do|does|did|will|would|can|could"
_CLOSED = re.compile(rf"\s*(?:{_VERBS})\b", re.IGNORECASE)
_OPENS_QUESTION = re.compile(rf"\s*(?:{_VERBS}|wh[oaie]\w*|how)\b", re.IGNORECASE)
_CANDIDATES = re.compile(r"[,:] ?((?:[^,:?]{1,80}, ){0,24}?[^,:?]{1,80},? or [^,:?]{1,80})\?$")
_FLAGS = {"1": "Yes", "1.0": "Yes", "0": "No", "0.0": "No"}
Item = TypeVar("Item")


class _QuestionRow(Layout):
    date: Text
    question: Lines
    id: Text = ""
    options: Options = ()
    kind: Text = ""
    outcome: Values = ()
    entities: Texts = ()
    favourite: Text = ""
    source: Text = ""


class _ForecastRow(_QuestionRow):
    outcome: Values


@dataclass(frozen=True, slots=True, kw_only=True)
class DatedQuestion:
    line: int
    id: str
    day: date
    """The last day that the model may know."""
    question: str
    options: tuple[str, ...]
    kind: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast(DatedQuestion):
    """Candidates that the table lists at the end of a question have become its `options`."""

    outcome: Answer
    entities: tuple[str, ...] = ()
    favourite: str = ""
    """The answer that was generally expected on the day, if the table says."""


@dataclass(frozen=True)
class Table(Generic[Item]):
    rows: tuple[Item, ...]
    notes: tuple[str, ...]


def question_proper(text: str) -> str:
    """The question without the sentences of context that come before it."""
    starts = [start for start, _ in sentences(text) if _OPENS_QUESTION.match(text, start)]
    return text[starts[-1] if starts else 0 :].strip()


def kind_of(question: str) -> Kind:
    """The kind of answer that a question with no options seems to want."""
    asked = question_proper(question)
    if _CLOSED.match(asked) and " or " not in asked:
        return Kind.YES_NO
    return Kind.DEFINITION if ASKS_FOR_MEANING.search(question) else Kind.TEXT


def read_questions(path: Path) -> Table[DatedQuestion]:
    remarks = Remarks(path)
    rows = _read(remarks, _QuestionRow, "date, question", _question)
    return _finished([row for _, row in rows], remarks)


def read_forecasts(path: Path) -> Table[Forecast]:
    """A repeated row is merged, since counting it twice would narrow every interval."""
    remarks = Remarks(path)
    first: dict[tuple[object, ...], tuple[Place, Forecast]] = {}
    for place, row in _read(remarks, _ForecastRow, "date, question, outcome", _forecast):
        key = row.day, row.question.casefold(), frozenset(row.options), frozenset(row.entities)
        where, same = first.setdefault(key, (place, row))
        if same.outcome.text.casefold() != row.outcome.text.casefold():
            remarks.stop(place, f"{where} has this question and date with another outcome. Remove one.")
        elif same is not row:
            remarks.note(place, f"this repeats {where}, and counts once.")
    return _finished([row for _, row in first.values()], remarks)


def _read(
    remarks: Remarks,
    layout: type[_QuestionRow],
    columns: str,
    build: Callable[[_QuestionRow, int, Spelling], Item],
) -> list[tuple[Place, Item]]:
    records, number_format = read_records(remarks, Shape((layout,), names_of(layout), columns))
    given = []
    for count, (place, record) in enumerate(records, 1):
        if count > ROW_LIMIT:
            raise InputError(f"{remarks.path}: the table is over the limit of {ROW_LIMIT:,} rows. Split it.")
        fields = {name: value for name, value in record.items() if value is not None}
        if row := validated(layout, fields, place, remarks):
            given.append((place, row))
    spelling, built = _spelling([row for _, row in given], number_format), []
    for place, row in given:
        with remarks.at(place):
            built.append((place, build(row, place.line, spelling)))
    return built


def _spelling(rows: Sequence[_QuestionRow], number_format: NumberFormat) -> Spelling:
    numbers = (text for row in rows for text in row.outcome[:1] if is_number(text))
    return Spelling(settle_day_first(row.date for row in rows), settle_mark(numbers, number_format))


def _finished(rows: list[Item], remarks: Remarks) -> Table[Item]:
    if not rows and not remarks.problems:
        remarks.stop(Place(1), "the table has no rows. Add one per line.")
    problems, notes = (list(map(str, in_order(own))) for own in (remarks.problems, remarks.notes))
    for texts in (problems, notes):
        if texts[_SHOWN:]:
            texts[_SHOWN:] = [f"And {len(texts) - _SHOWN:,} more."]
    if problems:
        raise InputError("\n".join(problems))
    return Table(tuple(rows), tuple(notes))


def _question(row: _QuestionRow, line: int, spelling: Spelling) -> DatedQuestion:
    day, kind = read_date(row.date, spelling.day_first).last, row.kind.lower()
    if day.year > 9000:
        raise RowError(f"{quoted(row.date)} is too late for a cutoff. Correct it.")
    if kind and (kind not in set(Kind) or (kind == Kind.OPTION) != bool(row.options)):
        raise RowError(f"the kind {quoted(kind)} does not fit. Use {', '.join(Kind)}, or leave it empty.")
    options = read_options(row.options)
    return DatedQuestion(line=line, id=row.id, day=day, question=row.question, options=options, kind=kind)


def _forecast(row: _QuestionRow, line: int, spelling: Spelling) -> Forecast:
    asked = _question(row, line, spelling)
    if not row.outcome:
        raise RowError("'outcome' is missing. Fill it in, or remove the row.")
    if asked.day >= date.today():
        raise RowError(f"{asked.day} is not over yet, so the outcome cannot be known. Correct the date.")
    question, options = asked.question, asked.options
    if {yes_or_no(option) for option in options} == {"Yes", "No"}:
        options = ()
    elif not options:
        question, options = _candidates(question, row.outcome[0])
    closed = not options and (kind_of(question) is Kind.YES_NO or bool(asked.options))
    outcome, favourite = (
        text and _answer(text, question, options, closed, spelling)
        for text in (row.outcome[0], row.favourite)
    )
    if favourite and not options and (outcome in ("Yes", "No")) != (favourite in ("Yes", "No")):
        raise RowError(
            f"the favourite {quoted(favourite)} is not an answer of the outcome's kind. Correct it."
        )
    return Forecast(
        line=line,
        id=row.id,
        day=asked.day,
        question=question,
        options=options,
        outcome=Answer(outcome, aliases=tuple(map(str, row.outcome[1:]))),
        entities=row.entities,
        favourite=favourite,
    )


def _candidates(question: str, outcome: str) -> tuple[str, tuple[str, ...]]:
    """ "Who wins, Spain or the Netherlands?" has two options, if the outcome is one of them.

    The names become options so that they can be shuffled, since people tend to list the winner first.
    """
    listed = _CANDIDATES.search(question[-1000:])
    if not listed or yes_or_no(outcome):
        return question, ()
    names = [re.sub(r"^the ", "", name.strip()) for name in re.split(r",? or |, ", listed[1])]
    if len({words(name) for name in names}) < len(names):
        return question, ()
    if not _named(outcome, names):
        if any(name[:1].islower() for name in names):  # as in "Who wins, rain or shine?"
            return question, ()
        raise RowError(
            f"the outcome {quoted(outcome)} is not one of {quoted(listed[1])}. Spell it as the question does."
        )
    return f"{question.removesuffix(listed[0])}?", tuple(names)


def _named(text: str, options: Sequence[str]) -> str:
    """The one option that is the text, or a part of it or more of it: "Chiefs" for "Kansas City Chiefs"."""
    given = set(words(text)) - {"the"}
    own = {option: set(words(option)) - {"the"} for option in options}
    same = [option for option in options if own[option] == given]
    near = [
        option for option in options if given and own[option] and (given < own[option] or own[option] < given)
    ]
    return found[0] if len(found := same or near) == 1 else ""


def _answer(text: str, question: str, options: tuple[str, ...], closed: bool, spelling: Spelling) -> str:
    if options:
        return (len(text) > 1 and _named(text, options)) or option_named(text, options)
    if closed and not (yes_or_no(text) or text in _FLAGS):
        raise RowError(f"{quoted(text)} does not answer a yes/no question. Write Yes or No, or give options.")
    return read_answers([_FLAGS.get(text, text) if closed else text], (), spelling.mark, question)[0]
