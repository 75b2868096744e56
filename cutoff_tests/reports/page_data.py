"""The trials and controls that a page's script lists, packed into the page."""

import json
import zlib
from base64 import b64encode
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any

from cutoff_tests.core.case import Case
from cutoff_tests.core.prompts import spelled_out
from cutoff_tests.core.records import Control, Outcome, Run, Verdict
from cutoff_tests.reports.blocks import printable
from cutoff_tests.reports.trials import Record, facts, is_leaky, records, result, transcript
from cutoff_tests.results.gate import Comparison

_GZIP = 31
_BATCH = 2000
_MOST_LISTED = 100_000
"""A browser cannot search many more trials than this."""


class _Texts(dict[tuple[str, ...], int]):
    def __missing__(self, text: tuple[str, ...]) -> int:
        self[text] = len(self)
        return self[text]


def listed_share(run: Run) -> int:
    """Returns n, where the page lists the trials of every nth case so that a large run stays searchable."""
    return max(1, -(-len(run.outcomes) // _MOST_LISTED))


def packed_trials(run: Run, comparison: Comparison | None) -> str:
    """Every trial and control for templates/trials.js: JSON, gzipped, in base 64.

        {"rows": [[id, tags, facts, passages, before, point], ...], "texts": [[label, piece, ...], ...]}

    Tags, facts and passages list indexes into `texts`, so that repeated text is stored once. A text's
    pieces alternate between plain and leak. `before` is null, or the facts and passages of a flipped
    trial's baseline. `point` is for the timeline: the case, the cutoff, the answer given and the true one.
    Base 64 holds no markup, so nothing in a reply can end the element that carries it.
    """
    packer = zlib.compressobj(level=3, wbits=_GZIP)
    packed = [packer.compress(part.encode()) for part in _document(run, comparison)]
    return b64encode(b"".join([*packed, packer.flush()])).decode()


def _document(run: Run, comparison: Comparison | None) -> Iterator[str]:
    yield '{"rows":['
    cases = {control.case: control.definition for control in run.controls}
    every = listed_share(run)
    left_out = {control.case for place, control in enumerate(run.controls) if place % every}
    texts, flips = _Texts(), _flips(comparison, left_out)
    listed = (record for record in records(run) if record.case not in left_out)
    yield from _items(_row(record, flips.get(record.id), cases.get(record.case), texts) for record in listed)
    yield '],"texts":['
    yield from _items(list(map(printable, text)) for text in texts)
    yield "]}"


def _items(items: Iterator[Any]) -> Iterator[str]:
    """A JSON list's content in batches, so that a large run is never held as one text."""
    comma = ""
    while batch := list(islice(items, _BATCH)):
        yield comma + json.dumps(batch, separators=(",", ":"))[1:-1]
        comma = ","


def _flips(comparison: Comparison | None, left_out: Container[str]) -> dict[str, tuple[str, Record]]:
    if comparison is None:
        return {}
    ways = (
        ("worse", comparison.worse),
        ("forgotten", comparison.forgotten),
        ("exposed", comparison.exposed),
        ("better", comparison.better),
    )
    return {new.id: (way, old) for way, pairs in ways for old, new in pairs if new.case not in left_out}


def _row(record: Record, flip: tuple[str, Record] | None, case: Case | None, texts: _Texts) -> list[Any]:
    tags = [*_tags(record), ("baseline", flip and flip[0])]
    indexes = [texts[name, value] for name, value in tags if value]
    point = texts[_point(record, case)]
    return [printable(record.id), indexes, *_content(record, texts), flip and _content(flip[1], texts), point]


def _point(record: Record, case: Case | None) -> tuple[str, ...]:
    answer = spelled_out(record.answer or "", case.options if case else ())
    if isinstance(record, Outcome):
        return record.case, record.cutoff, answer, record.expected
    return record.case, "", answer, ", ".join(record.changes)


def _tags(record: Record) -> Iterator[tuple[str, str | None]]:
    """What the page filters by. Each count in the report links to the trials with certain tags."""
    yield from (("result", result(record)), ("family", record.family))
    if isinstance(record, Control):
        yield from (("kind", "control" if record.changes else "invented event"), ("verdict", record.verdict))
        return
    yield from (("kind", "trial"), ("strategy", record.strategy), ("probe", record.probe or "none"))
    yield "verdict", "not asked" if record.unasked else record.verdict
    yield "side", None if record.error or record.unasked else record.side or "skipped"
    uncounted = record.leaks or record.other_leaks or record.verdict == Verdict.LEAKED
    yield "leaks", "found" if is_leaky(record) else "not counted" if uncounted else "none found"


def _content(record: Record, texts: _Texts) -> tuple[list[int], list[int]]:
    return [texts[fact] for fact in facts(record)], [texts[p.label, *p.pieces] for p in transcript(record)]
