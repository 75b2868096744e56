"""The time to a verdict with --until-sure, on a real model: python -m benchmarks.verdict --out runs/verdict

The baseline is `strike` with a Q8_0. A prompt that has lost its cutoff, a Q4_K_M and the same weights are
each gated against it, with an empty cache and with start-up counted.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.artifacts import LARGE, gguf
from benchmarks.markdown import table
from cutoff_tests.results.store import load_run

BROKEN = 'name = "strike"\nlabels = []\nmax_tokens = 48\nsystem = "Reply with {{ answer_format }} alone."\n'


def timed(name: str, out: Path, *options: object) -> tuple[object, ...]:
    command = [sys.executable, "-m", "cutoff_tests", "run", "--no-cache", f"--out={out}", *map(str, options)]
    started = time.monotonic()
    code = subprocess.run(command, stdout=sys.stderr, check=False).returncode
    minutes, run = (time.monotonic() - started) / 60, load_run(out)
    counts = len({outcome.case for outcome in run.outcomes}), len(run.outcomes), run.generated["replies"]
    return name, code, *(f"{count:,}" for count in counts), f"{minutes:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=LARGE, help="a Hub id, which is converted")
    parser.add_argument("--tier", default="standard", help="the baseline's tier")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    fine, coarse = (f"--model={gguf(args.model, kind)}" for kind in ("Q8_0", "Q4_K_M"))
    baseline = args.out / "baseline"
    rows = [timed("The baseline, Q8_0", baseline, fine, f"--tier={args.tier}", "--strategy=strike")]
    (broken := args.out / "broken.toml").write_text(BROKEN)
    gate = f"--baseline={baseline}", "--until-sure"
    rows.append(timed("A broken prompt", args.out / "broken", fine, f"--strategy={broken}", *gate))
    rows.append(timed("Q4_K_M", args.out / "coarse", coarse, *gate))
    rows.append(timed("No change", args.out / "same", fine, *gate))
    print(table(("Run", "Exit code", "Cases", "Trials", "Prompts", "Minutes"), rows))


if __name__ == "__main__":
    main()
