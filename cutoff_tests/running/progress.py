"""The progress bar. Each process writes its count to a small file, and the main one shows their sum."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.text import Text

_TICK = 0.25
_LOG_SECONDS = 30


def counter(
    path: Path, replies: Callable[[], int] = int, note: Callable[[], str] = str
) -> Callable[[int, int], None]:
    """`note` gives a few words to show under the bar.

    The count of `replies` shows that the model is at work while trials of several turns are unfinished.
    """
    written = 0.0

    def count(done: int, total: int) -> None:
        nonlocal written
        if done == total or time.monotonic() - written > _TICK:
            written = time.monotonic()
            with suppress(OSError):  # failing to write the count, as on a full disk, must not stop the run
                path.write_text(f"{done} {total} {replies()} {note()}", "utf-8")

    return count


@contextmanager
def showing(folder: Path) -> Iterator[None]:
    """A bar on a terminal, and a line every half minute in a log."""
    stopping = threading.Event()
    # pytest redirects the descriptor while a test runs, which is when the model works.
    with os.fdopen(os.dup(sys.__stderr__.fileno() if sys.__stderr__ else 2), "w") as stream:
        thread = threading.Thread(target=_show, args=(folder, Console(file=stream), stopping), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()


class _Bar(Progress):
    """The note has a line of its own, because it does not fit beside the bar in 80 columns."""

    note = ""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield self.make_tasks_table(self.tasks)
        if self.note:
            yield Text(self.note)


def _show(folder: Path, console: Console, stopping: threading.Event) -> None:
    columns = (
        "Asking",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "left:",
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
    )
    bar = _Bar(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        speed_estimate_period=86_400,  # trials of several turns finish in bursts, many minutes apart
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    )
    counts: dict[Path, list[int]] = {}
    logged = time.monotonic()
    with bar:
        task = bar.add_task("", total=None)
        while not stopping.wait(_TICK):
            for path in folder.glob("*.count"):
                if words := path.read_text("utf-8").split():  # it is empty while it is written
                    counts[path], bar.note = [*map(int, words[:3])], " ".join(words[3:])
            done, total, replies = (sum(own[n] for own in counts.values()) for n in range(3))
            text = f"replies: {replies:,}" if replies else ""
            bar.update(task, completed=done, total=total or None, description=text, refresh=True)
            if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                console.print(bar.get_renderable())


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """For a single process: gives the function to count with."""
    with tempfile.TemporaryDirectory(prefix="cutoff-") as folder, showing(Path(folder)):
        yield counter(Path(folder, "own.count"))
