"""Files that a user names for a report, and tables as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import require_replaceable
from cutoff_tests.core.records import Leak, Run
from cutoff_tests.reports.blocks import printable
from cutoff_tests.reports.trials import result
from cutoff_tests.results.scores import scores

_FIELDS = (
    *("id", "case", "family", "strategy", "probe", "cutoff", "offset", "side", "question", "expected"),
    *("answer", "verdict", "paper", "why", "reply", "closed", "prompt_tokens", "tokens", "error"),
)
_OURS = {
    ".html": ("report", "· cutoff report</title>".encode()),
    ".csv": (
        "export",
        b'"run","model","(?:id","case|strategy","family)"|"line","id","date","question","answer"',
    ),
    ".svg": ("plot", rb'\A\s*<svg xmlns="[^"]+" viewBox="0 0 \d+ \d+" width="\d+" height="\d+">\s*<style>'),
}


def output_file(option: str, path: Path | None, suffix: str) -> Path | None:
    """The path, if it may be written. The suffix says what the file really holds."""
    if path and (path.is_dir() or path.suffix.lower() != suffix):
        raise InputError(f"{option} {path}: expected a file whose name ends in {suffix}.")
    if path:
        require_replaceable(path, _OURS[suffix][1], _OURS[suffix][0])
    return path


def trials_csv(runs: Mapping[str, Run]) -> Iterator[bytes]:
    """The runs are keyed by their folders."""
    rows = (
        [folder, run.model.name, *(getattr(t, name) for name in _FIELDS), result(t), listed(t.leaks)]
        for folder, run in runs.items()
        for t in run.outcomes
    )
    return as_csv(["run", "model", *_FIELDS, "result", "leaks"], rows)


def scores_csv(runs: Mapping[str, Run]) -> Iterator[bytes]:
    """One row for each score of each strategy and family: over all offsets, and then at each one."""

    def rows(folder: str, run: Run) -> Iterator[list[object]]:
        scored = scores(run)
        for row in (*scored.by_family, *scored.by_offset):
            about = [folder, run.model.name, row.strategy, row.family, row.offset]
            for name, own in row.estimates.items():
                yield [*about, name, own.value, own.low, own.high, own.trials, own.cases]

    header = "run model strategy family offset figure value low high trials cases"
    return as_csv(header.split(), (row for folder, run in runs.items() for row in rows(folder, run)))


def listed(leaks: Iterable[Leak]) -> str:
    return " | ".join(leak.text for leak in leaks)


def as_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without it, Excel reads the file in a legacy encoding
    yield _line(header)
    yield from map(_line, rows)


def _line(values: Iterable[object]) -> bytes:
    line = io.StringIO()
    # Quoted throughout, so that a semicolon in a reply starts no cell where that is the separator.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(_inert(v) if isinstance(v, str) else v for v in values)
    return line.getvalue().encode()


def _inert(text: str) -> str:
    formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return "'" * formula + printable(text)
