"""The layouts that a row can have, and how each becomes a `Row` whose fields are tidy but still text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from cutoff_tests.cases.problems import MISSPELT, Place, Remarks, RowError, nearest, quoted
from cutoff_tests.cases.values import Typed, options_by_letter, split_options

FIELD_LIMIT = 10_000
LIST_LIMIT = 1_000

_TIDY = re.compile(r"(?!#)[!-~]++(?: [!-~]++)*+")  # most fields match, and need no cleaning
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\u00ad\u200b\u2060\ufeff]")
_BREAKS = re.compile(r"\n+")
_CELL_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!|#{3,})")

Fields = dict[str, object]
"""A JSON object or a table's row, by `field_name`. An empty cell is None."""


def _lines(value: object) -> str:
    """Text that keeps its line breaks."""
    if isinstance(value, bool):
        return str(value)
    if not isinstance(value, str):
        raise RowError("must be a text or a number.")
    if len(value) > FIELD_LIMIT:
        raise RowError(f"is over the limit of {FIELD_LIMIT:,} characters. Shorten it.")
    if _TIDY.fullmatch(value):
        return str(value)
    if control := _CONTROL.search(value):
        raise RowError(f"holds the control character {quoted(control[0])}. Remove it.")
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).strip()
    if not text or _CELL_ERROR.fullmatch(text):
        raise RowError(f"is the spreadsheet error {text}. Put it right." if text else "is empty. Fill it in.")
    return "\n".join(" ".join(line.split()) for line in text.splitlines())


def _text(value: object) -> str:
    return _BREAKS.sub(" ", _lines(value))


def _value(value: object) -> str:
    """Text that may be read as a number, and so remembers whether it was stored as one."""
    return Typed(_text(value)) if isinstance(value, Typed) else _text(value)


def _listed(value: object) -> object:
    if isinstance(value, str) and "|" in value:
        return [part for part in value.split("|", LIST_LIMIT) if part.strip()]
    return value if isinstance(value, list) else [value]


def _options(value: object) -> object:
    if isinstance(value, dict):
        return options_by_letter(value)
    return split_options(_lines(value)) if isinstance(value, str) else value


Lines = Annotated[str, PlainValidator(_lines)]
Text = Annotated[str, PlainValidator(_text)]
Texts = Annotated[tuple[Text, ...], Field(max_length=LIST_LIMIT), BeforeValidator(_listed)]
Value = Annotated[str, PlainValidator(_value)]
Values = Annotated[tuple[Value, ...], Field(max_length=LIST_LIMIT), BeforeValidator(_listed)]
Options = Annotated[tuple[Text, ...], BeforeValidator(_options)]


class Layout(BaseModel):
    # A file uses one layout, and building them all would take longer than reading it.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class RowAnswer(Layout):
    answer: Value
    since: Text = ""
    aliases: Texts = ()


class _Details(Layout):
    id: Text = ""
    family: Text = ""
    question: Lines
    options: Options = ()
    tells: Texts = ()
    until: Text = ""
    cutoff: Text = ""
    tolerance: Value = ""
    paraphrase: Lines = ""
    indirect: Lines = ""
    source: Text = ""


class Row(_Details):
    """A case with its list of answers. Every other layout is turned into this one."""

    answers: Annotated[tuple[RowAnswer, ...], Field(max_length=LIST_LIMIT)]


class ChangeRow(Row):
    """A row that tells of one change, and that other rows may continue."""


class TableRow(_Details):
    date: Text = ""
    before: Annotated[Values, Field(min_length=1)]
    after: Values = ()


class MhebRow(Layout):
    event: Text = ""
    en: object = None
    question: Lines
    event_year: Text
    answer_before_cutoff: Text
    answer_after_cutoff: Text


class GaoRow(Layout):
    question: Lines
    options: Options = ()
    cutoff_year: Text
    answer_before_unlearn: Value
    answer_after_unlearn: Value


class GaoWordRow(Layout):
    word: Text
    cutoff_year: Text
    meaning_before_unlearn: Text
    meaning_after_unlearn: Text


_PAPERS = (MhebRow, GaoRow, GaoWordRow)
_LAYOUTS = (Row, TableRow, *_PAPERS)
Given = TypeVar("Given", bound=Layout)


@cache
def names_of(layout: type[Layout]) -> frozenset[str]:
    return frozenset(layout.model_fields)


class Shape(NamedTuple):
    """What a reader of tables expects."""

    layouts: tuple[type[Layout], ...]
    names: frozenset[str]
    """The headings by which a header is told from a title."""
    columns: str
    """Those to suggest when there is no header."""
    foreign: tuple[tuple[str, str], ...] = ()
    """Each is a heading of another kind of table, with what to say when a needed column is missing too."""


CASES = Shape(
    (TableRow, *_PAPERS),
    frozenset().union(*map(names_of, _LAYOUTS)),
    "question, date, before, after",
    (("outcome", "this looks like a table of forecasts. Give it to `cutoff backtest`."),),
)


def field_name(typed: str) -> str:
    """A key or a column's heading as the layouts spell it: "Cutoff year " is `cutoff_year`."""
    return "_".join(typed.replace("\ufeff", "").casefold().split())


def layout_of(names: Collection[str], among: Iterable[type[Layout]] = _LAYOUTS) -> type[Layout]:
    """The layout that knows most of the names, so that one misspelt name is reported as such."""
    return max(among, key=lambda layout: len(names_of(layout).intersection(names)))


def read_rows(records: Iterable[tuple[Place, Fields]], remarks: Remarks) -> Iterator[tuple[Place, Row]]:
    ignored: set[str] = set()
    for place, record in records:
        layout = layout_of(record)
        fields = {name: value for name, value in record.items() if value is not None}
        for name in _spare_keys(fields, layout):
            del fields[name]
            if name not in ignored:
                ignored.add(name)
                remarks.note(place, f"the key {quoted(name)} is not used.")
        if given := validated(layout, fields, place, remarks):
            with remarks.at(place):
                yield place, _as_row(given)


def validated(layout: type[Given], fields: Fields, place: Place, remarks: Remarks) -> Given | None:
    """The record in its layout, or None after reporting each of its faults."""
    try:
        return layout.model_validate(fields)
    except ValidationError as invalid:
        for message in _messages(invalid, layout):
            remarks.stop(place, message)
        return None


def _spare_keys(fields: Fields, layout: type[Layout]) -> list[str]:
    """The keys to ignore. The papers' files have extra keys, which are not the user's mistakes."""
    if layout not in _PAPERS:
        return []
    absent = names_of(layout) - fields.keys()
    return [name for name in fields if name not in names_of(layout) and not nearest(name, absent, MISSPELT)]


def _as_row(given: Layout) -> Row:
    match given:
        case TableRow():
            return _from_table(given)
        case MhebRow():
            # In this layout "after cutoff" means "once the cutoff is imposed", so it is the earlier answer.
            answers = _change(given.answer_after_cutoff, given.event_year, given.answer_before_cutoff)
            source = given.event.replace("http://www.wikidata.org/entity/", "wikidata:")
            return Row.model_construct(
                family="events", question=given.question, answers=answers, source=source
            )
        case GaoRow():
            texts = (given.answer_after_unlearn, given.answer_before_unlearn)
            # Gao's answers are letters even where an option's text is a letter too.
            old, new = (f"({text})" if given.options and _is_letter(text) else text for text in texts)
            family = "counterfactual" if given.options else "factual"
            return _pinned(family, given.question, old, given.cutoff_year, new, given.options)
        case GaoWordRow():
            old, new = given.meaning_after_unlearn, given.meaning_before_unlearn
            return _pinned("semantic", f'What does "{given.word}" mean?', old, given.cutoff_year, new)
    assert isinstance(given, Row)
    return given


def _from_table(row: TableRow) -> ChangeRow:
    if bool(row.date) != bool(row.after):
        raise RowError(f"'{'after' if row.date else 'date'}' is missing. Fill it in.")
    answers = tuple(
        RowAnswer.model_construct(answer=texts[0], since=since, aliases=tuple(map(str, texts[1:])))
        for texts, since in ((row.before, ""), (row.after, row.date))
        if texts
    )
    details = {name: value for name, value in row if name in names_of(Row)}
    return ChangeRow.model_construct(answers=answers, **details)


def _is_letter(text: str) -> bool:
    return len(text) == 1 and text.isalpha()


def _change(old: str, since: str, new: str) -> tuple[RowAnswer, ...]:
    return RowAnswer.model_construct(answer=old), RowAnswer.model_construct(answer=new, since=since)


def _pinned(family: str, question: str, old: str, year: str, new: str, options: tuple[str, ...] = ()) -> Row:
    return Row.model_construct(
        family=family, question=question, options=options, answers=_change(old, year, new), cutoff=year
    )


def _messages(invalid: ValidationError, layout: type[Layout]) -> Iterator[str]:
    errors = invalid.errors(include_url=False, include_input=False)
    meant = {_meant(error["loc"], layout) for error in errors if error["type"] == "extra_forbidden"}
    for error in errors:
        if error["type"] != "missing" or error["loc"][-1] not in meant:
            yield _message(error, layout)


def _meant(location: tuple[int | str, ...], layout: type[Layout]) -> str | None:
    return nearest(str(location[-1]), (RowAnswer if len(location) > 1 else layout).model_fields)


def _message(error: Mapping[str, Any], layout: type[Layout]) -> str:
    location = error["loc"][:1] if layout is TableRow else error["loc"]  # users see a cell, not a list
    steps = (f"item {step + 1}" if isinstance(step, int) else quoted(step) for step in location)
    name = " of ".join(reversed(list(steps)))
    match error["type"]:
        case "extra_forbidden":
            meant = _meant(error["loc"], layout)
            return f"the key {name} is unknown. " + (f"Did you mean '{meant}'?" if meant else "Remove it.")
        case "missing" | "too_short":
            return f"{name} is missing. Fill it in, or remove the row."
        case "too_long":
            return f"{name} is over the limit of {LIST_LIMIT:,} items. Shorten it."
        case "value_error":
            return f"{name} {error['ctx']['error']}"
        case "model_type":
            return f'{name} must be an object such as {{"since": "2016", "answer": "Yes"}}.'
    return f"{name} must be a list."
