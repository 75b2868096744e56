"""An accepted run: one text file with what the gate needs, and nothing that differs between repeats.

The first line describes the run. Then each case has its control's line, and a line for each trial.
A line leaves out default values, and a trial's leaves out what its control's already says. Every reply
is kept, so that the baseline can be judged again.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import require_replaceable, write_whole
from cutoff_tests.core.records import Control, Outcome, Run
from cutoff_tests.core.settings import Effect, names_with
from cutoff_tests.core.spool import Spool
from cutoff_tests.results.files import (
    FORMAT,
    check_format,
    checked,
    control_from_plain,
    json_line,
    outcome_from_plain,
    reading,
    to_plain,
)
from cutoff_tests.results.scores import controls_by_case
from cutoff_tests.results.store import load_run
from cutoff_tests.results.validity import invalid_reasons, lone_shard

# The other settings hold addresses and paths, which would differ between machines or be secret.
_SETTINGS = names_with(Effect.TRIALS | Effect.REPLIES)
_OF_THE_CASE = ("family", "question", "digest")
_ALWAYS = ("id", "case", "strategy", "cutoff", "offset", "reply", *_OF_THE_CASE)
_ZERO_MATTERS = ("paper", "kept_format", "followed", "held", "known", "answer")
_SIGNATURE = rb'\A\{"format": \d+, "model": '
_REMEDY = "Restore the file, or write it again with `cutoff accept`."


def default_path(run: Run) -> Path:
    return Path("baselines", f"{run.model.file_name}.jsonl")


def refusals(run: Run) -> tuple[str, ...]:
    """Why the run cannot be a baseline, if it cannot."""
    if shard := lone_shard(run):
        return (f"It is only shard {shard}. Join the shards with `cutoff merge` first.",)
    if run.settings.get("until_sure"):
        return ("It ran with --until-sure, which asks only some trials. Ask the rest with --resume first.",)
    return invalid_reasons(run) or (() if run.outcomes else ("It has no trials.",))


def accept(run: Run, path: Path) -> None:
    _require_acceptable(run, "The run")
    require_replaceable(path, _SIGNATURE, "baseline")
    try:
        write_whole({path: chain([json_line(_header(run))], _sorted_lines(run))})
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} could not be sorted: {error}. Free some space, or set TMPDIR.") from None


def load_baseline(path: Path) -> Run:
    """Open a run's folder or an accepted file, whose turns hold no messages or thinking."""
    path = path.expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such baseline. Check the path, or make one with `cutoff accept RUN`.")
    run = load_run(path) if path.is_dir() else _read(path)
    _require_acceptable(run, str(path))
    return run


def _require_acceptable(run: Run, name: str) -> None:
    if reasons := refusals(run):
        raise InputError(f"{name} cannot be a baseline. {reasons[0]}")


def _header(run: Run) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "model": asdict(replace(run.model, source=None)),
        "settings": {name: run.settings[name] for name in _SETTINGS if name in run.settings},
        "plan": run.plan,
        "judge": run.judge and asdict(run.judge),
        "trials": len(run.outcomes),
        "controls": len(run.controls),
    }


def _sorted_lines(run: Run) -> Iterator[bytes]:
    """SQLite sorts the lines in a temporary file, so that a large run need not fit in memory."""
    controls = controls_by_case(run)
    records = chain[Control | Outcome](run.controls, run.outcomes)
    rows = ((_sort_key(record), json_line(_line(record, controls))) for record in records)
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE lines (key, line)")
        database.executemany("INSERT INTO lines VALUES (?, ?)", rows)
        yield from (line for (line,) in database.execute("SELECT line FROM lines ORDER BY key"))


def _sort_key(record: Control | Outcome) -> bytes:
    """Sorts by case, with the control before the trials."""
    return f"{record.case}\0{isinstance(record, Outcome):d}{record.id}".encode(errors="surrogatepass")


def _line(record: Control | Outcome, controls: Mapping[str, Control]) -> dict[str, Any]:
    line, control = _compact(to_plain(_reduced(record))), controls.get(record.case)
    if control and isinstance(record, Outcome):
        said = [name for name in _OF_THE_CASE if line[name] == getattr(control, name)]
        return {name: value for name, value in line.items() if name not in said}
    return line


def _reduced(record: Control | Outcome) -> Control | Outcome:
    record = replace(
        record, turns=tuple(replace(turn, messages=(), thinking="") for turn in record.turns), why=""
    )
    return replace(record, other_leaks=()) if isinstance(record, Outcome) else record


def _compact(line: dict[str, Any]) -> dict[str, Any]:
    def needed(name: str, value: Any) -> bool:
        return bool(value) or name in _ALWAYS or (name in _ZERO_MATTERS and value is not None)

    return {name: value for name, value in line.items() if needed(name, value)}


def _read(path: Path) -> Run:
    with reading(path, _REMEDY), path.open("rb") as file:
        return _read_lines(path, ((number, line) for number, line in enumerate(file, 1) if line.strip()))


def _read_lines(path: Path, lines: Iterator[tuple[int, bytes]]) -> Run:
    with reading(f"{path}, line 1", "Give a run's folder, or a file that `cutoff accept` wrote."):
        header = json.loads(next(lines, (1, b""))[1])
        check_format(header, path)
        counts = header["trials"], header["controls"]
        blank = {"token": "", "started": "", "seconds": 0, "outcomes": (), "controls": ()}
        run = checked(Run, header | blank | {"expected": header["trials"]})
    outcomes, controls = _read_records(path, lines)
    if (len(outcomes), len(controls)) != counts:
        raise InputError(f"{path} has lost or gained lines since it was accepted. {_REMEDY}")
    return replace(run, outcomes=outcomes, controls=tuple(controls))


def _read_records(path: Path, lines: Iterator[tuple[int, bytes]]) -> tuple[Spool, list[Control]]:
    outcomes, controls = Spool(), []
    said: dict[str, dict[str, str]] = {}
    for number, line in lines:
        with reading(f"{path}, line {number}", _REMEDY):
            plain = json.loads(line)
            if "strategy" in plain:
                outcomes.append(outcome_from_plain(said.get(plain["case"], {}) | plain))
            else:
                controls.append(control_from_plain(plain))
                said[plain["case"]] = {name: plain[name] for name in _OF_THE_CASE}
    return outcomes, controls
