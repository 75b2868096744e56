"""Runs a backtest and saves it. The command and the Python API both call `audit`."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from cutoff_tests.backends.opening import open_model
from cutoff_tests.backtesting.asking import ask_rows
from cutoff_tests.backtesting.findings import Findings, find
from cutoff_tests.backtesting.report import Backtest, backtest_page, rows_csv
from cutoff_tests.cases.forecasts import BUILT_IN_TABLE, read_forecasts
from cutoff_tests.core.errors import BackendError, InputError
from cutoff_tests.core.files import write_whole
from cutoff_tests.core.prompts import Prompt
from cutoff_tests.core.settings import ModelSettings, Settings, flag_of, parse_values, project_defaults
from cutoff_tests.reports.overview import PAGE
from cutoff_tests.results.files import json_line, turn_to_plain
from cutoff_tests.results.store import BACKTEST, RUNNING, flat
from cutoff_tests.running.marking import MarkedFolder, path_for
from cutoff_tests.running.progress import progress_bar
from cutoff_tests.running.setup import resumed
from cutoff_tests.strategies.loading import strategy_for
from cutoff_tests.strategies.strategy import Strategy

OPTIONS = ("strategy", "tolerance", "seed", "out", "resume")
"""Those of a run's options that a backtest takes, beside the model's."""
SUMMARY, ROWS, REPLIES = BACKTEST, "rows.csv", "replies.jsonl"


class _Folder(MarkedFolder):
    FILES, HEADER, KIND = (REPLIES, ROWS, PAGE, SUMMARY), SUMMARY, "backtest"

    def save(self, result: Backtest) -> None:
        if self.path:
            summary = json.dumps(_summary(result) | self._mark, indent=1, default=str).encode()
            contents = _replies(result), rows_csv(result), [backtest_page(result)], [summary, b"\n"]
            write_whole({self.path / name: own for name, own in zip(self.FILES, contents, strict=True)})
            (self.path / RUNNING).unlink(missing_ok=True)


def audit(
    table: Path | None,
    values: Mapping[str, Any],
    function: Callable[[Prompt], str] | None = None,
    strategy: Strategy | None = None,
    attended: bool = False,
) -> Backtest:
    """With `attended`, a progress bar is shown and the result gets a folder even with no `--out`."""
    settings, table = _set_up(table, values)
    strategy, forecasts = strategy or strategy_for(",".join(settings.strategy)), read_forecasts(table)
    with open_model(settings, function) as opened:
        folder = _Folder(path_for(settings, opened.model, attended))
        if folder.path and table.resolve() in ((folder.path / name).resolve() for name in folder.FILES):
            raise InputError(f"--out {folder.path} would overwrite the table. Choose another folder.")
        folder.claim(opened, settings, table=None if table == BUILT_IN_TABLE else str(table.resolve()))
        try:
            with folder.running(), progress_bar() if attended else nullcontext(lambda *_: None) as progress:
                rows = ask_rows(opened, forecasts.rows, strategy, settings.seed, progress)
        except BackendError as error:
            remedy = f" Finish with --resume {folder.path}" if folder.abandon() else ""
            raise BackendError(f"{error}{remedy}") from None
        result = Backtest(
            **vars(find(rows, settings.tolerance)),
            model=opened.model,
            strategy=strategy.name,
            table=table,
            rows=rows,
            notes=(*sorted(opened.adjustments), *forecasts.notes),
            folder=folder.path,
        )
    folder.save(result)
    return result


def _set_up(table: Path | None, values: Mapping[str, Any]) -> tuple[Settings, Path]:
    """Takes only the model's options from `pyproject.toml`, because the others there were chosen for runs."""
    given = parse_values(values)
    if unfit := [name for name in given if name not in OPTIONS and not hasattr(ModelSettings, name)]:
        raise InputError(f"{flag_of(unfit[0])} is not an option of a backtest. Leave it out.")
    if "resume" in given:
        header = _Folder.header_in(Path(given["resume"]).expanduser())
        given, table = resumed(given["resume"], header, given), table or header.get("table")
    defaults = {name: own for name, own in project_defaults(Path()).items() if hasattr(ModelSettings, name)}
    return Settings(**{"strategy": ("direct",), **defaults, **given}), Path(
        table or BUILT_IN_TABLE
    ).expanduser()


def _summary(result: Backtest) -> dict[str, Any]:
    """Users' scripts rely on these keys: add, never rename."""
    found = flat({name: getattr(result, name) for name in Findings.__dataclass_fields__})
    about = {"rows": len(result.rows), "strategy": result.strategy, "notes": result.notes}
    return found | about | {"complete": True}


def _replies(result: Backtest) -> Iterator[bytes]:
    for one in result.rows:
        for way, pick in one.picks.items():
            about = {"line": one.row.line, "asked": way, "answer": pick.answer, "right": pick.right}
            yield json_line(about | {"turns": [turn_to_plain(turn) for turn in pick.turns]})
