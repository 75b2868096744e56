"""Estimates what a run will cost, by asking the model about a few of its cases."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cutoff_tests.backends.backend import Backend
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.prompts import Reply
from cutoff_tests.results.scores import grouped
from cutoff_tests.running.plan import Trial
from cutoff_tests.running.rounds import converse
from cutoff_tests.strategies.loading import built_in
from cutoff_tests.strategies.strategy import Query, Strategy

TIMED_CASES = 6
_TRIALS_A_CASE = 3


class Cost(NamedTuple):
    seconds: float = 0
    requests: float = 0
    prompt_tokens: float = 0
    tokens: float = 0


@dataclass(frozen=True)
class Rates:
    """A case pays once for its control and its cutoff-free turns. Each cutoff pays for the other turns."""

    a_case: Cost
    a_cutoff: Cost

    def cost(self, cases: int, cutoffs: float) -> Cost:
        return Cost(*(cases * a + cutoffs * b for a, b in zip(self.a_case, self.a_cutoff, strict=True)))


def measure_rates(backend: Backend, strategies: Sequence[Strategy], trials: Sequence[Trial]) -> Rates:
    """`trials` have one trial for each case and cutoff. The rates are for all the strategies together."""
    every = list(grouped(trials, lambda trial: trial.case.id).values())
    chosen = every[:: -(-len(every) // TIMED_CASES)]
    sample = [trial for own in chosen for trial in own[:_TRIALS_A_CASE]]
    asks = [(built_in("control"), own[0].case, None) for own in chosen]
    talks = [
        strategy.converse(Query(case.question, case.form, cutoff))
        for strategy, case, cutoff in (*asks, *((s, t.case, t.cutoff) for s in strategies for t in sample))
    ]
    replies: dict[tuple[object, Cutoff | None], Reply] = {}
    started = time.perf_counter()
    for _, transcript in converse(backend, talks):
        if transcript.error:
            raise transcript.error
        replies |= {(p.request, p.cutoff): reply for p, reply in transcript.turns if p.given is None}
    seconds = (time.perf_counter() - started) / len(replies)

    def shared_among(count: int, under_cutoff: bool) -> Cost:
        own = (reply for (_, cutoff), reply in replies.items() if bool(cutoff) == under_cutoff)
        costs = (Cost(seconds, 1 + bool(reply.closing), reply.prompt_tokens, reply.tokens) for reply in own)
        return Cost(*(sum(parts) / count for parts in zip(*costs, strict=True)))

    return Rates(shared_among(len(chosen), False), shared_among(len(sample), True))
