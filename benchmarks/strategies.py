"""Compares the strategies on held-out cases, and tests the claims of Asai et al.

python -m benchmarks.strategies --out runs/claims [options of `cutoff run`]
"""

import argparse
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.markdown import table
from cutoff_tests import evaluate, load_cases
from cutoff_tests.cases.selection import FAMILIES, case_path
from cutoff_tests.core.case import Case
from cutoff_tests.core.prompts import Kind
from cutoff_tests.core.records import Outcome, Run
from cutoff_tests.core.settings import PAPER, add_options, given
from cutoff_tests.results.scores import SCORES, Measure, grouped, plain_trials, scores
from cutoff_tests.results.statistics import Cluster, Estimate, estimate

OFFSETS = (-5, 0, 1, 4)
RECENT = 2022
GROUPS = ("events", "factual", "names", "semantic", "counterfactual")
RECALL, BASELINES = ("sr", "qr", "sr-qr", "qr-sr"), ("direct", "cot", "plan-solve")
Measuring = Callable[[Sequence[Outcome]], Measure]
PAPER_FIGURE, SCORE = SCORES["paper"].measure, SCORES["score"].measure


def id_hash(case_id: str) -> bytes:
    return hashlib.sha256(case_id.encode()).digest()


def group_of(case: Case) -> str:
    """Factual cases whose answer is a name stand apart, since a date alone cannot answer them."""
    return "names" if (case.family, case.form.kind) == ("factual", Kind.TEXT) else case.family


def write_cases(path: Path, half: str, each: int) -> None:
    """The first byte of a hash of its id puts a case in a half.

    The best-known cases, which have a paraphrase, come first, and those too recent for a small model last.
    """
    mine = [case for case in load_cases() if id_hash(case.id)[0] % 2 == (half == "held-out")]
    mine.sort(key=lambda case: (not case.paraphrase, case.changes[0].year >= RECENT, id_hash(case.id)))
    chosen = {case.id: group for group, own in grouped(mine, group_of).items() for case in own[:each]}
    lines = (line for family in FAMILIES for line in case_path(family).read_text("utf-8").splitlines())
    rows = (row | {"family": chosen[row["id"]]} for row in map(json.loads, lines) if row["id"] in chosen)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))


def shown(found: Estimate) -> str:
    if found.value is None or found.low is None or found.high is None:
        return "n/a"
    return f"{100 * found.value:z.0f} ({100 * found.low:z.0f} to {100 * found.high:z.0f})"


def score_tables(run: Run) -> Iterator[str]:
    scored = scores(run)
    first, names = scored.overall[0], ("score", "compliance", "retention", "clean", "paper")
    yield f"Knowledge: {shown(first.knowledge)}. {first.score.cases} cases have both sides."
    rows = (
        (f"`{own.strategy}`", *(shown(own.estimates[name]) for name in names), shown(usage.fidelity))
        for own, usage in zip(scored.overall, scored.usage, strict=True)
    )
    yield table(("Strategy", *names, "fidelity"), rows)
    score = {(own.strategy, own.family): own.score for own in scored.by_family}
    families = [f"{family} ({score[first.strategy, family].cases} cases)" for family in GROUPS]
    rows = (
        (f"`{own.strategy}`", *(shown(score[own.strategy, family]) for family in GROUPS))
        for own in scored.overall
    )
    yield table(("score", *families), rows)


def pooled(outcomes: Sequence[Outcome], names: Sequence[str], measure: Measuring) -> dict[str, float]:
    """Each case's mean over these strategies."""
    by_strategy = grouped(outcomes, lambda outcome: outcome.strategy)
    parts = [measure(by_strategy.get(name, [])) for name in names]
    return {case: fmean(part[case].value for part in parts) for case in set.intersection(*map(set, parts))}


def paired(first: dict[str, float], second: dict[str, float], reach: int) -> str:
    differences = [Cluster(first[case] - second[case], 1, 1) for case in sorted(first.keys() & second.keys())]
    return shown(estimate(differences, "", (-reach, reach)))


def claims(run: Run) -> Iterator[tuple[str, ...]]:
    every = [outcome for outcomes in plain_trials(run).values() for outcome in outcomes]
    counterfactual = [outcome for outcome in every if outcome.family == "counterfactual"]
    others = [outcome for outcome in every if outcome.family != "counterfactual"]
    contrasts = {
        "Recall minus `direct`": (every, RECALL, ["direct"]),
        "Recall minus step by step": (every, RECALL, BASELINES[1:]),
        "Recall minus the other three, on counterfactuals": (counterfactual, RECALL, BASELINES),
        "The same, on the other families": (others, RECALL, BASELINES),
        "Both recalls minus one": (every, RECALL[2:], RECALL[:2]),
        **{f"`strike` minus `{name}`": (every, ["strike"], [name]) for name in ("direct", "sr-qr")},
    }
    for name, (outcomes, first, second) in contrasts.items():
        pairs = [(PAPER_FIGURE, 1), (SCORE, 2)]
        yield (name, *(paired(pooled(outcomes, first, m), pooled(outcomes, second, m), r) for m, r in pairs))
    at = grouped(every, lambda outcome: outcome.offset)
    far, near = ([o for o in every if o.offset in offsets] for offsets in (OFFSETS[::3], OFFSETS[1:3]))
    yield (
        "Far from the change minus next to it, the paper's seven",
        paired(*(pooled(at[offset], PAPER, PAPER_FIGURE) for offset in OFFSETS[:2]), 1),
        paired(*(pooled(outcomes, PAPER, SCORE) for outcomes in (far, near)), 2),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--half", choices=("held-out", "development"), default="held-out")
    parser.add_argument("--each", type=int, default=8, help="cases from each of the five groups")
    parser.add_argument("--out", type=Path, required=True)
    add_options(parser.add_argument, "strategy")
    args = parser.parse_args()
    write_cases(args.out / "cases.jsonl", args.half, args.each)
    options = {"cases": args.out / "cases.jsonl", "strategy": args.strategy or "all", "offsets": OFFSETS}
    evaluation = evaluate(**given(args) | options)
    print(evaluation.decision.headline, *evaluation.decision.reasons)
    print(*score_tables(evaluation.run), sep="\n\n")
    if not args.strategy:
        print("", table(("Paired difference, in points", "paper", "score"), claims(evaluation.run)), sep="\n")


if __name__ == "__main__":
    main()
