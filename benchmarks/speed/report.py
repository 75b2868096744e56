"""The results as Markdown, with each target met or missed."""

import platform
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.markdown import table
from benchmarks.speed.job import Timing
from benchmarks.speed.limit import Limit
from benchmarks.speed.race import GGUF_PEERS, TRANSFORMERS, TRANSFORMERS_PEERS, Entry, Race

_LIBRARIES = ("llama-cpp-python", "torch", "transformers", "inspect-ai", "lm-eval")
_LIMIT_SHARE = 0.75
_COLUMNS = (
    "Contender",
    "Trials",
    "Trials a second",
    "Ours / this",
    "Reply tokens a trial",
    "Ours / this, by reply tokens",
    "Start-up, s",
    "Peak memory, MiB",
)
METHOD = (
    "Each contender has a process of its own, and the same weights, messages, token limits and threads, with "
    "no reply cache. Start-up lasts until a warm-up prompt is answered, and is not in the rates. Memory is "
    "the resident size of the process and its children. Ours stops a reply at its answer and adds a closing "
    "turn where there is none; the peers do neither. Slow peers get fewer trials, of the same density. The "
    "ratio by reply tokens takes out both differences in reply length. The tuned server, when sorted, has "
    "one stretch of the prompts pinned to each slot, which reads its first prefix during start-up. "
    "llama-server counts the end token among a reply's tokens."
)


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


def section(race: Race, ours: Timing, entries: Sequence[Entry], limit: Limit | None) -> str:
    trials = race.workload.trials
    rows = [_row("**cutoff-tests**", ours, ours), *(_row(e.label, e.timing, ours) for e in entries)]
    if limit:
        label = f"The limit: {limit.tokens:,} distinct tokens at {limit.token_rate:.0f} a second"
        rate = f"{len(trials) / limit.seconds:.2f}"
        rows.append((label, len(trials), rate, f"{limit.seconds / ours.seconds:.0%}", "", "", "", ""))
    closed = sum(bool(reply.closing) for reply in ours.replies)
    parts = [
        f"### {race.model.partition('/')[2]}, {race.format}: {race.workload}",
        f"{len(trials)} trials at {len({trial.cutoff for trial in trials})} cutoffs. "
        f"{closed} of our replies needed the closing turn.",
        table(_COLUMNS, rows),
        "\n".join(f"- {line}" for line in _targets(race, ours, entries, limit)),
    ]
    return "\n\n".join(filter(None, parts))


def _row(label: str, timing: Timing, ours: Timing) -> tuple[object, ...]:
    return (
        label,
        len(timing.replies),
        f"{timing.trial_rate:.2f}",
        f"{ours.trial_rate / timing.trial_rate:.2f}x",
        f"{timing.tokens / len(timing.replies):.1f}",
        f"{ours.token_rate / timing.token_rate:.2f}x",
        f"{timing.start_up:.1f}",
        f"{timing.peak_bytes >> 20:,}",
    )


def _targets(race: Race, ours: Timing, entries: Sequence[Entry], limit: Limit | None) -> Iterator[str]:
    rates = {entry.peer: entry.timing.trial_rate for entry in entries}
    for against, peers, least in _ratios_wanted(race):
        if timed := [rates[peer] for peer in peers if peer in rates]:
            ratio = ours.trial_rate / max(timed)
            partly = f" ({len(timed)} of {len(peers)} peers were run)" if len(timed) < len(peers) else ""
            yield f"At least {least}x {against}: {_verdict(ratio >= least)}, {ratio:.2f}x{partly}."
    if limit and race.workload.is_target:
        share = limit.seconds / ours.seconds
        yield f"At least {_LIMIT_SHARE:.0%} of the limit: {_verdict(share >= _LIMIT_SHARE)}, {share:.0%}."


def _ratios_wanted(race: Race) -> list[tuple[str, Sequence[str], int]]:
    on_transformers = race.format == TRANSFORMERS
    peers = TRANSFORMERS_PEERS if on_transformers else GGUF_PEERS
    if not race.workload.is_target:
        return [("the fastest peer", peers, 1)]
    if on_transformers:
        return [("the fastest transformers peer", peers, 3)]
    return [
        ("the `create_chat_completion` loop", ("loop",), 3),
        ("every GGUF peer as people run it (defaults, case order)", ("loop", "server", "inspect"), 4),
        ("the fastest GGUF peer at its best tuning", peers, 2),
    ]


def _verdict(met: bool) -> str:
    return "**met**" if met else "**missed**"
