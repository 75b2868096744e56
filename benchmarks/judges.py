"""How often the judges agree with model-made labels on real SmolLM2 replies.

Each line of labelled-replies.jsonl holds a case, a cutoff, a reply and two labels: `gives`, the
indexes of the case's answers that the reply gives (or "abstains", "other" or "nothing"), and `leak`,
whether its text shows later knowledge. Intervals are clustered by case.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.markdown import table
from cutoff_tests.cases.loading import read_cases
from cutoff_tests.core.case import Case
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.prompts import Kind
from cutoff_tests.core.records import Verdict
from cutoff_tests.judging.leaks import find_leaks
from cutoff_tests.judging.verdicts import judge, match
from cutoff_tests.results.statistics import rate

LABELLED = Path(__file__).with_name("labelled-replies.jsonl")
UNMATCHED = {Verdict.ABSTAINED: "abstains", Verdict.UNREADABLE: "nothing"}


@dataclass(frozen=True)
class Compared:
    row: dict[str, Any]
    case: Case
    gives: list[int] | str
    found: bool

    @property
    def read_right(self) -> bool:
        return bool(self.gives == self.row["gives"])

    @property
    def leak(self) -> bool:
        return bool(self.row["leak"])


def cases_of(rows: Sequence[dict[str, Any]]) -> dict[str, Case]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.jsonl")
        path.write_text("\n".join(dict.fromkeys(json.dumps(row["case"]) for row in rows)))
        return {case.id: case for case in read_cases(path).cases}


def compared(row: dict[str, Any], case: Case) -> Compared:
    cutoff = Cutoff.parse(row["cutoff"])
    judgement = judge(row["reply"], case, cutoff)
    gives = UNMATCHED.get(judgement.verdict) or list(match(judgement.answer or "", case)) or "other"
    return Compared(row, case, gives, bool(find_leaks(row["reply"], cutoff, case.question, case)))


def figure(name: str, replies: Sequence[Compared], hits: Sequence[bool]) -> tuple[str, ...]:
    share = rate(((reply.case.id, hit) for reply, hit in zip(replies, hits, strict=True)), "no replies")
    shown = f"{share.value:.1%} ({share.low:.1%} to {share.high:.1%})" if hits else ""
    return name, f"{sum(hits)} of {len(hits)}", shown


def figures(replies: Sequence[Compared]) -> Iterator[tuple[str, ...]]:
    definitions = [reply for reply in replies if reply.case.form.kind is Kind.DEFINITION]
    others = [reply for reply in replies if reply.case.form.kind is not Kind.DEFINITION]
    for name, group in (("All", replies), ("Definitions", definitions), ("Other answers", others)):
        yield figure(f"{name} read right", group, [reply.read_right for reply in group])
    found, leaking = [reply for reply in replies if reply.found], [reply for reply in replies if reply.leak]
    yield figure("Leak precision", found, [reply.leak for reply in found])
    yield figure("Leak recall", leaking, [reply.found for reply in leaking])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="also list each disagreement")
    misses = parser.parse_args().misses
    rows = [json.loads(line) for line in LABELLED.read_text("utf-8").splitlines()]
    cases = cases_of(rows)
    replies = [compared(row, cases[row["case"]["id"]]) for row in rows]
    print(table(("Measure", "Replies", "Share (95% interval)"), figures(replies)))
    for reply in replies if misses else ():
        if not reply.read_right or reply.found != reply.leak:
            labels = f"labelled {reply.row['gives']}, leak {reply.leak}"
            print(f"{reply.row['trial']}: {labels}; judged {reply.gives}, leak {reply.found}")
            print(f"    {reply.row['reply']!r}")


if __name__ == "__main__":
    main()
