"""Time this project against its peers, and print a Markdown table.

With no options: `sr-qr` on the dense set, on the 135M model, as Q8_0 and on transformers.
"""

import argparse
from collections.abc import Iterator
from itertools import product

from benchmarks.artifacts import LARGE, REASONING, SMALL
from benchmarks.speed import report
from benchmarks.speed.limit import limit_of
from benchmarks.speed.race import GGUF_PEERS, TRANSFORMERS, TRANSFORMERS_PEERS, Race
from benchmarks.speed.workloads import Workload
from cutoff_tests.backends.local.machine import threads_for
from cutoff_tests.core.hub import hub_folder
from cutoff_tests.core.settings import ModelSettings, whole

MODELS = {"135M": SMALL, "1.7B": LARGE, "3B": REASONING}
PEERS = (*GGUF_PEERS, *TRANSFORMERS_PEERS)
MATRIX = {
    "models": (("135M",), ("1.7B", "3B")),
    "formats": (("Q8_0", TRANSFORMERS), ("Q4_K_M",)),
    "strategies": (("sr-qr",), ("direct", "cot")),
    "sets": (("dense",), ("quick", "scattered")),
    "wordings": (("last",), ("first",)),
    "peers": (PEERS, ()),
}
"""Each option's defaults, and what `--all` adds."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add, count = parser.add_argument, whole(1)
    add("--all", action="store_true", help="every choice of each option that is not given (takes many hours)")
    for name, (usual, others) in MATRIX.items():
        add(f"--{name}", nargs="+", choices=usual + others, help=f"default: {' '.join(usual)}")
    add("--trials", type=count, default=240, help="for ours and the tuned, sorted server (default: 240)")
    add("--peer-trials", type=count, default=32, help="for other peers; a loop gets half (default: 32)")
    add("--threads", type=count, default=threads_for(ModelSettings()), help="default: one a core")
    add = parser.add_argument_group("tunings to search; one value fixes a setting").add_argument
    add("--slots", nargs="+", type=count, default=(4, 8, 16, 32, 64), help="the server's slots")
    add("--kv", nargs="+", choices=("separate", "unified"), default=("separate", "unified"))
    add("--flash", nargs="+", choices=("on", "off"), default=("on", "off"), help="flash attention")
    add("--repack", nargs="+", choices=("off", "on"), default=("off", "on"), help="repacked weights")
    add("--batches", nargs="+", type=count, default=(4, 8, 16, 32, 64, 128), help="for generate and lm-eval")
    args = parser.parse_args()
    for name, (usual, others) in MATRIX.items():
        setattr(args, name, getattr(args, name) or (usual + others if args.all else usual))
    return args


def races(args: argparse.Namespace) -> Iterator[Race]:
    workloads = [Workload(*kind, args.trials) for kind in product(args.strategies, args.sets, args.wordings)]
    shared = ("threads", "peer_trials", "slots", "kv", "flash", "repack", "batches")
    options = {name: getattr(args, name) for name in shared}
    for model, form, workload in product(args.models, args.formats, workloads):
        yield Race(model=MODELS[model], format=form, workload=workload, **options)


def main() -> None:
    args = parse_arguments()
    print(report.machine(args.threads), report.HEADER, sep="\n\n", flush=True)
    for race in races(args):
        ours = race.ours()
        limit = None if race.format == TRANSFORMERS else limit_of(ours, hub_folder(race.model))
        for line in report.lines(race, ours, race.entries(args.peers), limit):
            print(line, flush=True)


if __name__ == "__main__":
    main()
