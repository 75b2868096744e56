"""The data files of a run.

summary.json is moved into place last and holds a hash of the other two files, so a folder is read
only when all three belong together. running.json marks a run that has started and is not saved yet.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import write_whole
from cutoff_tests.core.records import Control, Outcome, Run
from cutoff_tests.core.spool import Spool
from cutoff_tests.results.decision import Decision
from cutoff_tests.results.files import (
    FORMAT,
    Record,
    check_format,
    checked,
    control_from_plain,
    json_line,
    outcome_from_plain,
    reading,
    to_plain,
)
from cutoff_tests.results.gate import Comparison
from cutoff_tests.results.scores import Scores
from cutoff_tests.results.statistics import Estimate
from cutoff_tests.results.validity import incomplete_reasons, invalid_reasons

SUMMARY, TRIALS, CONTROLS, RUNNING = "summary.json", "trials.jsonl", "controls.jsonl", "running.json"
BACKTEST = "backtest.json"
_REMEDY = "Repeat the run: its cached replies are reused."


def save_run(run: Run, decision: Decision, scored: Scores, folder: Path) -> None:
    hashes: dict[str, str] = {}

    def lines(name: str, records: Iterable[Outcome | Control]) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for record in records:
            line = json_line(to_plain(record))
            digest.update(line.rstrip())
            yield line
        hashes[name] = digest.hexdigest()

    def summary() -> Iterator[bytes]:
        """Lazy, since the hashes are known only once the lines are written."""
        yield json.dumps(summarise(run, decision, scored) | {"hashes": hashes}, indent=1).encode() + b"\n"

    write_whole(
        {
            folder / TRIALS: lines(TRIALS, run.outcomes),
            folder / CONTROLS: lines(CONTROLS, run.controls),
            folder / SUMMARY: summary(),
        }
    )


def load_run(folder: Path) -> Run:
    """The run as it was saved, valid or not."""
    if reason := unfinished(folder):
        raise InputError(f"{folder}: {reason}")
    summary = read_header(folder / SUMMARY)
    with reading(folder / SUMMARY, _REMEDY):
        run = checked(Run, summary | {"outcomes": (), "controls": ()})
        trials, controls = summary["hashes"][TRIALS], summary["hashes"][CONTROLS]
    return replace(
        run,
        outcomes=Spool(_read_lines(folder / TRIALS, outcome_from_plain, trials)),
        controls=tuple(_read_lines(folder / CONTROLS, control_from_plain, controls)),
    )


def unfinished(folder: Path) -> str | None:
    """What to tell the user when a run has started in the folder and not been saved.

    While running.json is there, an older run in the folder is not read, so that nobody takes it for the new
    result. If the new run `stopped` with an error, the older one can be read again.
    """
    mark = folder / RUNNING
    if not mark.exists() or (read_header(mark).get("stopped") and (folder / SUMMARY).exists()):
        return None
    return f"The run is unfinished. Wait for it, or finish it with --resume {folder}"


def latest_header(folder: Path, summary: str = SUMMARY) -> dict[str, Any]:
    """The folder's running.json, or else its summary. Both hold the latest run's token and settings."""
    path = folder / (RUNNING if (folder / RUNNING).exists() else summary)
    header = read_header(path)
    with reading(path, _REMEDY):
        return header | {"token": checked(str, header["token"]), "settings": dict(header["settings"])}


def read_header(path: Path) -> dict[str, Any]:
    if not path.exists() and path.with_name(BACKTEST).exists():
        raise InputError(f"{path.parent} holds a backtest, not a run. Open its report.html or rows.csv.")
    if not path.exists():
        raise InputError(f"{path.parent} is not a run's folder: it has no {path.name}. Check the path.")
    with reading(path, _REMEDY):
        header: dict[str, Any] = json.loads(path.read_bytes())
        check_format(header, path)
    return header


def _read_lines(path: Path, build: Callable[[Any], Record], expected: str) -> Iterator[Record]:
    digest = hashlib.sha256()
    with reading(path, _REMEDY), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            digest.update(line.rstrip())  # git may change the line ends of a committed run
            with reading(f"{path}, line {number}", _REMEDY):
                record = build(json.loads(line))
            yield record
    if digest.hexdigest() != expected:
        raise InputError(f"{path} does not match {SUMMARY}: it was cut short or changed. {_REMEDY}")


def summarise(run: Run, decision: Decision, scored: Scores) -> dict[str, Any]:
    """The content of summary.json. Users' scripts rely on its keys: add, never rename."""
    comparison = _comparison(decision.comparison) if decision.comparison else None
    return {
        "format": FORMAT,
        "complete": not incomplete_reasons(run),
        "valid": not invalid_reasons(run),
        "decision": _fields(decision) | {"comparison": comparison},
        **_fields(run, "outcomes", "controls"),
        "model": _fields(run.model),
        "judge": run.judge and _fields(run.judge),
        "scores": [flat(_fields(row, "offset")) for row in scored.by_family],
        "usage": [flat(_fields(usage)) for usage in scored.usage],
        "invented": flat({"affirmed": scored.invented}),
        "probes": [flat(_fields(row)) for row in scored.probes],
        "offsets": [flat(_fields(row)) for row in scored.by_offset],
    }


def _fields(record: Any, *without: str) -> dict[str, Any]:
    values = {
        field.name: getattr(record, field.name) for field in fields(record) if field.name not in without
    }
    estimates = values.pop("estimates", {})
    return {**values, **estimates}


def flat(values: Mapping[str, Any]) -> dict[str, Any]:
    """Each estimate becomes a plain number, with the rest of it under three further keys."""
    estimates = {name: value for name, value in values.items() if isinstance(value, Estimate)}
    return {
        **values,
        **{name: e.value for name, e in estimates.items()},
        "intervals": {name: None if e.value is None else [e.low, e.high] for name, e in estimates.items()},
        "counts": {name: {"trials": e.trials, "cases": e.cases} for name, e in estimates.items()},
        "null_reasons": {name: e.reason for name, e in estimates.items() if e.value is None},
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    return _fields(comparison) | {
        "changes": [flat(_fields(change)) for change in comparison.changes],
        "paper": comparison.paper and flat(_fields(comparison.paper)),
        "families": [flat(_fields(change)) for change in comparison.families],
        "exposed": [pair.after.id for pair in comparison.exposed],
        "worse": [pair.after.id for pair in comparison.worse],
        "better": [pair.after.id for pair in comparison.better],
        "forgotten": [pair.after.case for pair in comparison.forgotten],
    }
