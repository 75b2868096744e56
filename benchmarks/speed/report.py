"""The results as one Markdown table. docs/performance.md explains its columns."""

import platform
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.markdown import line, table
from benchmarks.speed.job import Timing
from benchmarks.speed.limit import Limit
from benchmarks.speed.race import Entry, Race

_LIBRARIES = ("llama-cpp-python", "torch", "transformers", "inspect-ai", "lm-eval")
_COLUMNS = (
    "Contender",
    "Trials",
    "Trials a second",
    "Our lead",
    "Our lead with start-up",
    "Start-up, s",
    "Reply tokens a trial",
    "Peak MiB",
)
HEADER = table(_COLUMNS, ())


def machine(threads: int) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = {found.name.replace("_", "-"): found.version for found in distributions()}
    return (
        f"{named[1] if named else platform.processor()} ({platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}; threads: {threads}. "
        f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {versions[name]}" for name in _LIBRARIES if name in versions)
        + ". llama-server and llama-bench are built from the source of that llama-cpp-python."
    )


def lines(race: Race, ours: Timing, entries: Iterable[Entry], limit: Limit | None) -> Iterator[str]:
    yield _line(f"**{race.model.partition('/')[2]}, {race.format}: {race.workload}**", ours, ours)
    yield from (_line(entry.label, entry.timing, ours) for entry in entries)
    if limit:
        trials, share = len(ours.replies), limit.seconds / ours.seconds
        yield line(("The limit", trials, f"{trials / limit.seconds:.2f}", f"{share:.2f}x", *[""] * 4))


def _line(label: str, timing: Timing, ours: Timing) -> str:
    count, trials = len(timing.replies), len(ours.replies)
    leads = ours.trial_rate / timing.trial_rate, timing.seconds_for(trials) / ours.seconds_for(trials)
    return line(
        (
            label,
            count,
            f"{timing.trial_rate:.2f}",
            *("" if timing is ours else f"{lead:.2f}x" for lead in leads),
            f"{timing.start_up:.1f}",
            f"{timing.tokens / count:.0f}",
            f"{timing.peak_bytes >> 20:,}",
        )
    )
