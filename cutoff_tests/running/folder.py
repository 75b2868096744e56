"""The one place that guards a run's folder, decides and saves. Runs, merges and rescoring all end here.

A folder never loses what it cannot get back: a file that is not a run's, the baseline, a complete run
to an incomplete one, or the token under which paid replies are cached.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from cutoff_tests.backends.opening import OpenModel
from cutoff_tests.core.errors import BackendError, DamagedCache, InputError
from cutoff_tests.core.files import write_whole
from cutoff_tests.core.records import Model, Run
from cutoff_tests.reports import markdown
from cutoff_tests.reports.overview import MARKDOWN, PAGE
from cutoff_tests.reports.pages import run_page
from cutoff_tests.results.decision import Decision, decide
from cutoff_tests.results.files import FORMAT, json_line
from cutoff_tests.results.scores import Scores, scores
from cutoff_tests.results.store import (
    CONTROLS,
    RUNNING,
    SUMMARY,
    TRIALS,
    latest_header,
    read_header,
    save_run,
    unfinished,
)
from cutoff_tests.results.validity import incomplete_reasons
from cutoff_tests.running.rescoring import judged_alike, rescored, stored_cases
from cutoff_tests.running.second_judge import with_opinions
from cutoff_tests.running.setup import Setup

LAST_COMPLETE = "last-complete"
"""Where a complete run waits while an incomplete one has taken its place."""
_FILES = (TRIALS, CONTROLS, SUMMARY, PAGE, MARKDOWN)


class Conclusion(NamedTuple):
    run: Run
    decision: Decision
    scores: Scores


def conclude(run: Run, baseline: Run | None, just_judged: bool = False) -> Conclusion:
    if baseline:
        baseline, run = judged_alike(baseline, run, just_judged)
    return Conclusion(run, decide(run, baseline), scores(run))


def publish(conclusion: Conclusion, folder: Path) -> None:
    page, summary = run_page(*conclusion), markdown.summary(*conclusion).encode()
    write_whole({folder / PAGE: [page], folder / MARKDOWN: [summary]})


class RunFolder:
    def __init__(
        self,
        path: Path | None,
        settings: Mapping[str, Any],
        baseline: Run | None,
        shards: Sequence[Path] = (),
    ) -> None:
        """Refuses a folder that must not be written, and writes nothing yet.

        With no path, no file is kept.
        """
        self.path, self._baseline = path and path.expanduser(), baseline
        self._opened: OpenModel | None = None
        self._mark: dict[str, Any] = {}
        self._earlier_mark: bytes | None = None
        self._earlier: dict[str, Any] = {}
        if self.path:
            places = self.path.resolve(), (self.path / LAST_COMPLETE).resolve()
            kept = {"the baseline": [settings.get("baseline")], "one of the shards": shards}
            for what, paths in kept.items():
                if any(one and Path(one).expanduser().resolve() in places for one in paths):
                    raise InputError(f"--out {path} would overwrite {what}. Choose another folder.")
            self._earlier = _own_header(self.path)

    @classmethod
    def for_run(cls, setup: Setup, opened: OpenModel, always: bool = False) -> "RunFolder":
        """The folder of a run that asks a model. With `always`, a run with no `--out` gets a new one.

        A run that is resumed, or repeated into the folder of an unfinished one, takes over that one's token.
        """
        settings = setup.settings
        out = Path(settings.out) if settings.out else _new_path(opened.model) if always else None
        folder = cls(out, asdict(settings), setup.baseline)
        earlier = latest_header(Path(settings.resume).expanduser()) if settings.resume else folder._earlier
        # A function whose file was edited is another model, unless the user says otherwise with --resume.
        same = earlier and earlier.get("model", {}).get("source") == opened.model.source
        if settings.resume or (same and not earlier.get("complete")):
            opened.use_token(earlier["token"])
        folder._opened = opened
        folder._mark = {"format": FORMAT, "token": opened.token, "settings": asdict(settings)}
        folder._mark |= {"inherited": setup.inherited, "model": asdict(opened.model)}
        return folder

    @contextmanager
    def running(self) -> Iterator[None]:
        """Marks the folder while the model is asked. What it held stays until the run is saved."""
        if self.path:
            with suppress(FileNotFoundError, NotADirectoryError):
                self._earlier_mark = (self.path / RUNNING).read_bytes()
            write_whole({self.path / RUNNING: [json_line(self._mark)]})
        try:
            yield
        except InputError as error:
            if self.abandon() and not isinstance(error, DamagedCache):
                raise InputError(
                    f"{error} The replies so far are kept: finish with --resume {self.path}"
                ) from None
            raise

    def abandon(self) -> bool:
        """Leave the folder as it was found, but for a mark that paid replies need.

        Returns whether they do.
        """
        if not (self.path and self._opened):
            return False
        mark, needed = self.path / RUNNING, False
        with suppress(InputError, BackendError):
            needed = not self._mark["settings"]["no_cache"] and self._opened.cache.needs_token()
        if needed and self._earlier.get("token") != self._opened.token:
            write_whole({mark: [json_line(self._mark | {"stopped": True})]})
        elif self._earlier_mark:
            write_whole({mark: [self._earlier_mark]})
        else:
            mark.unlink(missing_ok=True)
            with suppress(OSError):
                self.path.rmdir()
        return needed

    def finish(self, run: Run, judge: OpenModel | None = None) -> Conclusion:
        """Decide, and save.

        `path` is None afterwards if the run was not worth the one that it would replace.
        """
        baseline = self._baseline
        if judge and not incomplete_reasons(replace(run, judge=None)):
            if self._opened:
                self._opened.close()  # two local models may not fit in the memory
            judge.use_token(run.token)
            run = with_opinions(run, judge)
            baseline = baseline and with_opinions(rescored(baseline, stored_cases(run)), judge)
        conclusion = conclude(run, baseline, just_judged=self._opened is not None)
        if self.path is None:
            return conclusion
        if not self._opened and (reason := unfinished(self.path)):
            raise InputError(f"{self.path}: {reason}")
        if not incomplete_reasons(run):
            self._save(conclusion, self.path)
            _remove_run(self.path / LAST_COMPLETE)
            return conclusion
        if (
            self._opened
            and self._earlier
            and not any(record.turns for record in (*run.controls, *run.outcomes))
        ):
            self.abandon()
            kept, self.path = self.path, None
            return _with_reason(conclusion, f"The run got no replies, so {kept} keeps what it held.")
        if (self.path / SUMMARY).exists() and read_header(self.path / SUMMARY).get("complete"):
            _move_run(self.path, self.path / LAST_COMPLETE)
            conclusion = _with_reason(conclusion, f"The former run is kept in {self.path / LAST_COMPLETE}")
        self._save(conclusion, self.path)
        return conclusion

    def _save(self, conclusion: Conclusion, path: Path) -> None:
        save_run(*conclusion, path)
        if self._opened:
            (path / RUNNING).unlink(missing_ok=True)
        publish(conclusion, path)


def _own_header(path: Path) -> dict[str, Any]:
    """What the folder's latest run says of itself. Nothing for a folder that holds none of a run's files."""
    try:
        present = [name for name in (*_FILES, RUNNING) if (path / name).exists()]
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give --out a folder.")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --out a folder that can be written.") from None
    try:
        return latest_header(path) if present else {}
    except InputError:
        raise InputError(
            f"--out {path} holds {present[0]}, but no run that this release can read. "
            "The file was kept: move it, or choose another folder."
        ) from None


def _with_reason(conclusion: Conclusion, reason: str) -> Conclusion:
    return conclusion._replace(
        decision=replace(conclusion.decision, reasons=(*conclusion.decision.reasons, reason))
    )


def _move_run(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for name in _FILES:
        with suppress(FileNotFoundError):
            (source / name).replace(target / name)


def _remove_run(folder: Path) -> None:
    with suppress(InputError, OSError):
        latest_header(folder)
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def _new_path(model: Model) -> Path:
    """Two runs that start within a second get different folders, since making one claims it."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{model.file_name}"
    for number in count(1):
        path = Path("runs", name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(
                f"{error.filename}: {error.strerror}. Give --out a folder that can be written."
            ) from None
        return path
    raise AssertionError
