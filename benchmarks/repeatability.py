"""Count the replies that stay the same when `cutoff run` is made to batch them differently.

Each format is run plainly, and then again in other ways, each time with an empty cache.
Exits with 1 if any reply differs.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.artifacts import SMALL, gguf
from benchmarks.markdown import table
from cutoff_tests.cases.selection import case_path
from cutoff_tests.core.records import Run
from cutoff_tests.core.settings import whole
from cutoff_tests.results.store import load_run

FORMATS = ("Q8_0", "Q4_K_M", "F16", "transformers")
STRATEGIES = ("direct", "sr-qr")
MOST_OFFSETS = 5
OTHER_WIDTH = 23
"""A prime, so that batches have none of the shapes that kernels favour."""

Replies = dict[tuple[str, str, str], str]
"""By question, cutoff and strategy, since a shuffled file gives its cases other ids."""


@dataclass(frozen=True)
class Way:
    regrouped: bool = False
    interrupted: bool = False

    def __str__(self) -> str:
        regrouped = f"`--batch {OTHER_WIDTH}`, shuffled cases, reversed strategies, two `-k` halves"
        interrupted = "`-n 2`, one thread each, `kill -9` and a repeat"
        return "; ".join([regrouped] * self.regrouped + [interrupted] * self.interrupted)


def write_cases(path: Path, count: int, shuffled: bool) -> None:
    """Events adjacent in time, so that trials share prefixes. Ids follow the file, as runs sort by id."""
    cases = [json.loads(line) for line in case_path("events").read_text("utf-8").splitlines()]
    cases = sorted(cases, key=lambda case: case["answers"][-1]["since"])[-count:]
    if shuffled:
        random.Random(0).shuffle(cases)
    lines = (json.dumps(case | {"id": f"half{place % 2}-{place}"}) for place, case in enumerate(cases))
    path.write_text("\n".join(lines), "utf-8")


def prepare(model: str, way: Way, folder: Path, args: argparse.Namespace) -> list[str]:
    """Write the cases and return the command. Only trials before a change are asked of every model."""
    offsets = min(MOST_OFFSETS, args.trials // (2 * len(STRATEGIES)))
    write_cases(folder / "cases.jsonl", -(-args.trials // (offsets * len(STRATEGIES))), way.regrouped)
    options = f"--cases cases.jsonl --offsets={1 - offsets}..0 --max-tokens {args.max_tokens} --device cpu"
    options += "".join(f" --strategy {name}" for name in STRATEGIES[:: -1 if way.regrouped else 1])
    options += f" --batch {OTHER_WIDTH}" if way.regrouped else ""
    if way.interrupted:
        options += " -n 2 --threads 2"  # the workers divide the threads
    elif args.threads:
        options += f" --threads {args.threads}"
    return [sys.executable, "-m", "cutoff_tests", "run", "--model", model, *options.split()]


def replies_of(model: str, way: Way, args: argparse.Namespace) -> Replies:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [*prepare(model, way, folder, args), "--cache-dir", "cache", "--out", "run"]
        parts = [["-k", "half0"], ["-k", "half1"]] if way.regrouped else [[]]
        if way.interrupted:
            kill_midway([*command, *parts[0]], folder, args.trials // len(parts) // 3)
        runs = [finish([*command, *part], folder) for part in parts]
    if way.interrupted and not runs[0].generated.get("cached"):
        raise RuntimeError("The repeat reused no reply of the killed run. Did the code change meanwhile?")
    return {(o.question, o.cutoff, o.strategy): o.reply for run in runs for o in run.outcomes}


def finish(command: Sequence[str], folder: Path) -> Run:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 3):  # replies cut this short may be too unreadable for a valid run
        raise RuntimeError(f"cutoff run failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    run = load_run(folder / "run")
    print(f"{' '.join(command[3:])}: {run.generated}", file=sys.stderr)
    if len(run.outcomes) < run.expected or not all(outcome.turns for outcome in run.outcomes):
        raise RuntimeError(f"Some trials have no reply:\n{done.stdout[-2000:]}")
    return run


def kill_midway(command: Sequence[str], folder: Path, replies: int) -> None:
    """Kill the run and its workers once the cache holds more than that many replies."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            while run.poll() is None and cached(folder / "cache" / "replies.sqlite") <= replies:
                time.sleep(0.05)
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)
    if run.returncode != -signal.SIGKILL:
        raise RuntimeError(f"The run ended with {run.returncode} before it could be killed.")


def cached(path: Path) -> int:
    with (
        suppress(sqlite3.OperationalError),  # the run has not made it yet
        closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as cache,
    ):
        return cache.execute("SELECT count(*) FROM replies").fetchone()[0]
    return 0


def compare(form: str, args: argparse.Namespace) -> Iterator[tuple[str, Way, int, int, int]]:
    model = SMALL if form == "transformers" else str(gguf(SMALL, form))
    plain = replies_of(model, Way(), args)
    for way in [Way(True, True)] if args.together else [Way(regrouped=True), Way(interrupted=True)]:
        again = replies_of(model, way, args)
        same = sum(again.get(trial) == reply for trial, reply in plain.items())
        print(f"{form}: {same} of {len(plain)} identical", file=sys.stderr)
        yield form, way, len(set(plain.values())), same, len(plain)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.repeatability", description=__doc__)
    add = parser.add_argument
    add("--formats", nargs="+", choices=FORMATS, default=FORMATS, help="transformers runs in float32")
    add("--trials", type=whole(4, 9000), default=1000, help="rounded up to whole cases (default: 1000)")
    add("--max-tokens", type=whole(1), default=16, help="the budget for each reply (default: 16)")
    add("--threads", type=whole(1), help="for the runs in one process (default: one a core)")
    add("--together", action="store_true", help="make all the changes in one further run, not two")
    args = parser.parse_args()
    rows = [row for form in args.formats for row in compare(form, args)]
    print(f"{SMALL}, replies of up to {args.max_tokens} tokens and their closing turns.\n")
    print(table(("Format", "Changed from a plain run", "Distinct replies", "Identical", "Of"), rows))
    return int(any(same < total for *_, same, total in rows))


if __name__ == "__main__":
    sys.exit(main())
