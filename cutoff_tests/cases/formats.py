"""The records of a file of cases or forecasts, from JSON, a table of text, or a workbook."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from cutoff_tests.cases.problems import MISSPELT, Place, Remarks, RowError, nearest, quoted
from cutoff_tests.cases.rows import CASES, FIELD_LIMIT, Fields, Shape, TableRow, field_name, layout_of
from cutoff_tests.cases.values import NumberFormat, Typed, is_number
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import read_bytes, read_text

FILE_LIMIT = 100_000_000
LINE_LIMIT = 3_000_000
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_NO_HEADER = "no header was found. Start the table with the columns {}."


Table = Sequence[tuple[Place, Sequence[str]]]
"""The rows that are not blank."""

_ARRAY = re.compile(r'\s*(?P<wrapper>\{\s*"cases"\s*:\s*)?\[')
_INDENTED_OBJECT = re.compile(r"\s*\{[ \t]*\n")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_TOO_DEEP = "the JSON is nested too deeply. Write one object a line."

_SYNTAX_ONLY = json.JSONDecoder(parse_int=str)  # int() refuses very long numbers

_SEPARATORS = ",;\t|"
_HEAD = 200_000

UNZIPPED_LIMIT = 400_000_000
CELL_LIMIT = 20_000_000

_LITERALS = re.compile(r'"[^"]{0,99}"|\[[^\]]{0,99}\]|\\.')

HEADER_WITHIN = 100
_SPILLED = re.compile(r"[^,]*,\D{0,3}\d{1,3},(?:\d{3}(?:\.\d+)?|\d\d?)%?|\D{0,3}\d{1,3},\d{3},\D{0,3}[\d.]+")
"""Matches the `after` cell and its two neighbours when an unquoted comma has split a number among them."""


class Records(NamedTuple):
    records: Iterable[tuple[Place, Fields]]
    number_format: NumberFormat = NumberFormat.NONE


def read_records(remarks: Remarks, shape: Shape = CASES) -> Records:
    path = remarks.path
    match path.suffix.lower():
        case ".jsonl" | ".ndjson" | ".json":
            return Records(json_records(_file_text(path), remarks), NumberFormat.DECIMAL_POINT)
        case ".csv" | ".tsv" | ".txt":
            return _separated(_file_text(path), remarks, shape)
        case ".xlsx" | ".xlsm":
            return Records(_workbook(remarks, shape))
    raise InputError(
        f"{path}: this kind of file cannot be read. Give a .jsonl, .json, .csv, .tsv or .xlsx file."
    )


def _file_text(path: Path) -> str:
    text = read_text(path, FILE_LIMIT)
    if text.count("\n") > LINE_LIMIT:
        raise InputError(f"{path}: the file is over the limit of {LINE_LIMIT:,} lines. Split it.")
    return _FENCE.sub("", text) if text.startswith("```") else text  # as copied from a chat or a README


def _separated(text: str, remarks: Remarks, shape: Shape) -> Records:
    separator = find_separator(text, remarks, shape)
    if separator is None:
        remarks.stop(Place(1), _NO_HEADER.format(shape.columns))
        return Records(())
    records = table_records(list(csv_rows(text, separator, remarks)), remarks, shape, separator == ",")
    return Records(records, NumberFormat.THOUSANDS_COMMA if separator == "," else NumberFormat.NONE)


def _workbook(remarks: Remarks, shape: Shape) -> Iterator[tuple[Place, Fields]]:
    sheets = read_sheets(read_bytes(remarks.path, FILE_LIMIT), remarks.path)
    if not any(find_header(sheet, shape)[0] for sheet in sheets):
        remarks.stop(Place(1), _NO_HEADER.format(shape.columns))
        return
    for sheet in sheets:
        if find_header(sheet, shape)[0]:
            yield from table_records(sheet, remarks, shape)
        else:
            remarks.note(sheet[0][0], "this sheet has no header, so it is not used.")


def _fields(pairs: list[tuple[str, object]]) -> Fields:
    fields: Fields = {}
    for key, value in pairs:
        if (name := field_name(key)) in fields:
            raise RowError(f"the key {quoted(key)} is given twice. Remove one.")
        fields[name] = value
    return {name: value for name, value in fields.items() if value is not None and value != ""}


def _refuse(constant: str) -> None:
    raise RowError(f"{constant} is not a value in JSON. Write a number, or leave the key out.")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_fields, parse_int=Typed, parse_float=Typed, parse_constant=_refuse
)


def json_records(text: str, remarks: Remarks) -> Iterator[tuple[Place, Fields]]:
    """Reads an array, `{"cases": [...]}`, one indented object, or one object a line."""
    for place, source in _sources(text, remarks):
        with remarks.at(place):
            yield place, _decode(source)


def _sources(text: str, remarks: Remarks) -> Iterator[tuple[Place, str]]:
    array = _ARRAY.match(text)
    if not array and not _INDENTED_OBJECT.match(text):
        lines = enumerate(text.split("\n"), 1)
        yield from ((Place(number), line.strip()) for number, line in lines if line.strip())
        return
    try:
        document = _SYNTAX_ONLY.decode(text)
    except json.JSONDecodeError as error:
        remarks.stop(Place(error.lineno), _syntax_message(error))
    except RecursionError:
        remarks.stop(Place(1), _TOO_DEEP)
    else:
        if array and array["wrapper"] and len(document) > 1:
            remarks.stop(Place(1), "the outer object has keys other than 'cases'. Remove them.")
        yield from _items(text, array.end()) if array else [(Place(1), text)]


def _items(text: str, position: int) -> Iterator[tuple[Place, str]]:
    """Walks an array whose syntax is known to be right, since the json module keeps no line numbers."""
    one_line = "\n" not in text.strip()
    line, counted, item = 1, 0, 0
    while (gap := _BETWEEN_ITEMS.match(text, position)) and text[start := gap.end()] != "]":
        _, position = _SYNTAX_ONLY.raw_decode(text, start)
        line, counted, item = line + text.count("\n", counted, start), start, item + 1
        yield (Place(line, f"item {item}", item) if one_line else Place(line)), text[start:position]


def _decode(source: str) -> Fields:
    try:
        value = _DECODER.decode(source)
    except json.JSONDecodeError as error:
        raise RowError(_syntax_message(error)) from None
    except RecursionError:
        raise RowError(_TOO_DEEP) from None
    if not isinstance(value, dict):
        raise RowError('each item must be an object, such as {"question": ...}.')
    return value


def _syntax_message(error: json.JSONDecodeError) -> str:
    return (
        f"this is not valid JSON at column {error.colno} ({error.msg.removesuffix(' at')}). "
        "Write one object a line or one array, with no comments or trailing commas."
    )


def find_separator(text: str, remarks: Remarks, shape: Shape) -> str | None:
    """The separator under which the file has a header. Counting separators fails on titles and prose."""

    def columns(separator: str) -> int:
        rows = csv_rows(text[:_HEAD], separator, Remarks(remarks.path))
        return find_header(list(islice(rows, HEADER_WITHIN)), shape)[0]

    best = max(_SEPARATORS, key=columns)
    return best if columns(best) else None


def csv_rows(text: str, separator: str, remarks: Remarks) -> Iterator[tuple[Place, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    # Without `strict`, a quote left open swallows the rows below. With it, `"cell" ,` needs its space cut.
    lines = io.StringIO(re.sub(rf'(?<!")" +(?=[{separator}\n]|\Z)', '"', text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = Place(reader.line_num + 1)
        try:
            cells = next(reader, None)
        except csv.Error:
            remarks.stop(
                place,
                f"a quote is left open or out of place, or a cell is over {FIELD_LIMIT:,} characters. "
                'Put quotes round the whole cell and double those inside it: "a ""quoted"" word".',
            )
            continue
        if cells is None:
            return
        if any(cell.strip() for cell in cells):
            yield place, cells


def read_sheets(content: bytes, path: Path) -> list[Table]:
    """Every sheet that is not blank. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > UNZIPPED_LIMIT:
                raise InputError(f"{path}: it unzips to over {UNZIPPED_LIMIT:,} bytes. Split it.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            tables = [
                list(_sheet_rows(sheet, number, len(sheets) > 1, path)) for number, sheet in enumerate(sheets)
            ]
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML readers raise on a damaged file
        raise InputError(f"{path}: this is not a readable workbook. Save it as xlsx or CSV.") from None
    return [table for table in tables if table]


def _sheet_rows(
    sheet: Any, sheet_number: int, one_of_many: bool, path: Path
) -> Iterator[tuple[Place, list[str]]]:
    sheet.reset_dimensions()  # some programs save a wrong size, and rows beyond it would be lost
    part = f"sheet {quoted(sheet.title)}" if one_of_many else ""
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (count := count + max(len(row), 1)) > CELL_LIMIT:
            raise InputError(f"{path}: a sheet spans over {CELL_LIMIT:,} cells. Copy the table to a new one.")
        cells = [_cell_text(cell) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield Place(number, part, sheet_number), cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, date | int | float):
        return str(value)
    shown = _LITERALS.sub("", cell.number_format).lower()
    if isinstance(value, date):
        # A spreadsheet stores "March 2016" as 1 March, and only its format tells that no day was typed.
        return value.isoformat()[: 10 if "d" in shown else 7 if "m" in shown else 4]
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # the digits a spreadsheet keeps
    return Typed(f"{number.scaleb(2):f}%" if "%" in shown else f"{number:f}")


def find_header(table: Table, shape: Shape) -> tuple[int, int]:
    """How many known columns the best row for a header names (0 if none will do), and its index."""
    counts = [len(shape.names.intersection(map(field_name, cells))) for _, cells in table[:HEADER_WITHIN]]
    most = max(counts, default=0)
    return (most, counts.index(most)) if most > 1 else (0, 0)


def table_records(
    table: Table, remarks: Remarks, shape: Shape, commas: bool = False
) -> Iterator[tuple[Place, Fields]]:
    """The rows below the header, of a table that has one."""
    _, start = find_header(table, shape)
    (header_place, header), body = table[start], table[start + 1 :]
    for place, _ in table[:start]:
        remarks.note(place, "this is above the header, so it is taken as a title.")
    columns = _columns(header, header_place, remarks, shape)
    if not columns or not body:
        return
    named = max(index for index, heading in enumerate(header) if heading.strip()) + 1
    usual = max(len(header), Counter(len(cells) for _, cells in body).most_common(1)[0][0])
    spill = _spill_column(header, body) if commas else None
    for place, cells in body:
        if spill and _SPILLED.fullmatch(
            joined := ",".join(cell.strip() for cell in cells[spill - 2 : spill + 1])
        ):
            remarks.stop(
                place,
                f"a number in {quoted(joined)} seems to have spilled into the next column. "
                "Put quotes round it, or drop its comma.",
            )
        elif len(cells) > usual or any(cell.strip() for cell in cells[named:]):
            remedy = "Name every column, and put quotes round a cell that holds the separator."
            remarks.stop(place, f"the row has more cells than the header. {remedy}")
        else:
            filled = {at: cell for at, cell in enumerate(cells) if cell.strip()}
            yield place, {name: filled.get(at) for at, name in columns.items()}


def _spill_column(header: Sequence[str], body: Table) -> int | None:
    """The column next to `after`, into which a split number would spill. None if numbers belong there."""
    names = [field_name(heading) for heading in header]
    place = names.index("after") + 1 if "after" in names[1:-1] else None
    if place is None or names[place] in ("before", "date", "tolerance", "until", "cutoff", "id"):
        return None
    numeric = sum(is_number("".join(cells[place : place + 1]).strip()) for _, cells in body)
    return place if names[place] in CASES.names or numeric <= max(1, len(body) / 2) else None


def _columns(header: Sequence[str], place: Place, remarks: Remarks, shape: Shape) -> dict[int, str]:
    """The known columns by position, or nothing when the header is at fault."""
    names = [field_name(heading) for heading in header]
    layout = layout_of(names, shape.layouts)
    absent = [name for name in layout.model_fields if name not in names]
    needed = {name for name in absent if layout.model_fields[name].is_required()}
    needed |= {"date", "after"}.intersection(absent) if layout is TableRow else set()
    twice = [name for name in layout.model_fields if names.count(name) > 1]
    faults = [f"the column '{name}' is there twice. Remove one." for name in twice]
    others = list(dict.fromkeys(name for name in names if name and name not in layout.model_fields))
    if needed and (advice := next((text for name, text in shape.foreign if name in others), None)):
        remarks.stop(place, advice)
        return {}
    for name in others:
        if meant := nearest(name, absent, MISSPELT):
            faults.append(f"the column {quoted(name)} is unknown. Did you mean '{meant}'?")
            needed.discard(meant)
        else:
            remarks.note(place, f"the column {quoted(name)} is not used.")
    remedy = f"Add it, or rename one of {', '.join(map(quoted, others[:5]))}." if others else "Add it."
    faults += [f"the column '{name}' is missing. {remedy}" for name in sorted(needed)]
    for fault in faults:
        remarks.stop(place, fault)
    return {} if faults else {at: name for at, name in enumerate(names) if name in layout.model_fields}
