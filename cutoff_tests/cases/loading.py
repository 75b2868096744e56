"""Reading and checking a file of cases.

Each step reports a bad row and goes on with the others:
file -> records (formats.py) -> rows (rows.py) -> cases and timelines (building.py).
"""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from shlex import quote

from cutoff_tests.cases.building import Placed, Spelling, as_timelines, build_case, with_ids, without_repeats
from cutoff_tests.cases.formats import read_records
from cutoff_tests.cases.problems import Place, Remark, Remarks, in_order, quoted
from cutoff_tests.cases.rows import ChangeRow, Row, read_rows
from cutoff_tests.cases.values import NumberFormat, is_number, yes_or_no
from cutoff_tests.core.case import Case
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Kind

_NOTES_SHOWN = 5

_WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+")


@dataclass(frozen=True, slots=True)
class CaseFile:
    cases: tuple[Case, ...]
    notes: tuple[str, ...]
    """What was merged or passed over, in a few lines that are ready to print."""


@dataclass(frozen=True, slots=True)
class CheckedFile:
    count: int
    """The cases that were read without a fault."""
    problems: tuple[Remark, ...]
    notes: tuple[Remark, ...]


def read_cases(path: Path) -> CaseFile:
    """The file's cases, or an InputError for the first problem that stops a run."""
    remarks = Remarks(path)
    cases = _load(remarks)
    command = f"`cutoff check --cases {quote(str(path))}`"
    if any(problem.stops for problem in remarks.problems):
        problems = _checked(cases, remarks).problems
        first = next(problem for problem in problems if problem.stops)
        raise InputError(
            f"{first} {command} lists {len(problems) - 1:,} more." if problems[1:] else str(first)
        )
    notes = [str(note) for note in in_order(remarks.problems + remarks.notes)]
    if notes[_NOTES_SHOWN + 1 :]:
        notes[_NOTES_SHOWN:] = [f"{command} lists {len(notes) - _NOTES_SHOWN:,} more notes."]
    return CaseFile(tuple(case for _, case in cases), tuple(notes))


def check_cases(path: Path, fault: Callable[[Case], str | None] = lambda case: None) -> CheckedFile:
    """Every problem and note. Only a file that cannot be read at all raises InputError.

    `fault` is a further check, whose findings stop a run.
    """
    remarks = Remarks(path)
    cases = _load(remarks)
    for place, case in cases:
        if found := fault(case):
            remarks.stop(place, found)
    return _checked(cases, remarks)


def _checked(cases: list[Placed], remarks: Remarks) -> CheckedFile:
    today = date.today()
    for place, case in cases:
        for weakness in weaknesses(case, today):
            remarks.warn(place, weakness)
    return CheckedFile(len(cases), in_order(remarks.problems), in_order(remarks.notes))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pauses garbage collection, which frees little here and doubles the time to load a large file."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def _load(remarks: Remarks) -> list[Placed]:
    records, number_format = read_records(remarks)
    merged = _merged(list(read_rows(records, remarks)), number_format, remarks)
    for place, case in merged:
        for slip in likely_slips(case):
            remarks.warn(place, slip)
    if not merged and not remarks.problems:
        remarks.stop(Place(1), "the file holds no cases. Add one per line.")
    return with_ids(sorted(merged, key=lambda placed: placed[0].order), remarks)


def _merged(rows: list[tuple[Place, Row]], number_format: NumberFormat, remarks: Remarks) -> list[Placed]:
    spelling = Spelling.of([row for _, row in rows], number_format)
    whole: list[Placed] = []
    changes: list[Placed] = []
    for place, row in rows:
        if case := build_case(row, spelling, place, remarks):
            (changes if isinstance(row, ChangeRow) else whole).append((place, case))
    return [*without_repeats(whole, remarks), *as_timelines(without_repeats(changes, remarks), remarks)]


def likely_slips(case: Case) -> Iterator[str]:
    """Problems that change how replies are judged, so that every run mentions them."""
    yield from _mixed_kinds(case)
    yield from _shared_aliases(case)


def weaknesses(case: Case, today: date) -> Iterator[str]:
    """Problems that `cutoff check` reports and a run does not mention."""
    yield from _giveaways(case)
    if reason := _why_unscored(case, today):
        yield f"no cutoff can score this case: {reason}. Correct its dates, or remove it."


def _words(text: str) -> str:
    """The text in a form in which `in` finds whole words, whatever their case and punctuation."""
    return f" {' '.join(_WORD.findall(text.casefold())).replace(',', '')} "


def _giveaways(case: Case) -> Iterator[str]:
    # A first answer that is an option is in plain sight anyway, and tells nothing of the future.
    secret = {Kind.YES_NO: (), Kind.OPTION: case.answers[1:]}.get(case.form.kind, case.answers)
    answers = dict.fromkeys(text for answer in secret for text in (answer.text, *answer.aliases))
    wordings = {"question": case.question, "paraphrase": case.paraphrase, "indirect question": case.indirect}
    for name, wording in wordings.items():
        if not wording:
            continue
        words = _words(wording)
        for answer in answers:
            if _words(answer) in words:
                yield f"the {name} contains its own answer, {quoted(answer)}. Reword it."
        for year in sorted({since.year for since in case.changes}):
            if f" {year} " in words:
                yield f"the {name} contains its own date, {year}. Reword it."
    shown = "".join(_words(text) for text in (case.question, *case.options)) if case.tells else ""
    for tell in case.tells:
        if _words(tell) in shown:
            yield f"the tell {quoted(tell)} is in the question or its options. Remove it."


def _mixed_kinds(case: Case) -> Iterator[str]:
    if case.form.kind is Kind.TEXT and not all(is_number(answer.text) for answer in case.answers):
        for answer in case.answers:
            if is_number(answer.text) or yes_or_no(answer.text):
                yield f"not every answer is like {quoted(answer.text)}, so all are read as text. Check them."
                return


def _shared_aliases(case: Case) -> Iterator[str]:
    owners: dict[str, str] = {}
    for answer in case.answers:
        for name in (answer.text, *answer.aliases):
            if owners.setdefault(name.casefold(), answer.text.casefold()) != answer.text.casefold():
                yield f"{quoted(name)} stands for two different answers. Remove the alias."


def _why_unscored(case: Case, today: date) -> str | None:
    if not case.changes:
        return None
    if case.changes[0].first > today:
        return f"its change of {case.changes[0]} is still to come"
    start, cutoff = case.answers[0].since, case.cutoff
    if cutoff is None:
        return None
    if case.changes[-1].known_at(cutoff):
        return f"it is pinned to {cutoff}, after its last change"
    if any(since.unsettled_at(cutoff) for since in case.changes):
        return f"it is pinned to {cutoff}, and a change may lie on either side of that day"
    if start and cutoff.day < start.first:
        return f"it is pinned to {cutoff}, before its first answer holds"
    return None
