"""The trials that are timed, and how to take fewer of them without changing their character."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from cutoff_tests.cases.loading import read_cases
from cutoff_tests.cases.selection import case_path
from cutoff_tests.core.cutoff import DAY, Cutoff
from cutoff_tests.core.prompts import Prompt
from cutoff_tests.core.settings import Settings
from cutoff_tests.running.plan import Trial, make_plan
from cutoff_tests.strategies.loading import built_in
from cutoff_tests.strategies.strategy import Query, Strategy

_SCATTER_DAYS = 3650


@dataclass(frozen=True)
class Workload:
    strategy: str
    set: str
    wording: str
    """Where the year is named: `last`, as in the built-in prompts, or `first`."""
    size: int

    def __str__(self) -> str:
        return f"`{self.strategy}`, {self.set}" + ", year first" * (self.wording == "first")

    @cached_property
    def _pool(self) -> list[Trial]:
        """The trials of one cutoff are adjacent, so that any start of this list is as dense as the whole."""
        if self.set == "dense":
            return _dense(self.size)
        groups = defaultdict(list)
        for trial in make_plan(Settings(), [""]).trials if self.set == "quick" else _scattered():
            groups[trial.cutoff].append(trial)
        cutoffs = random.Random(0).sample(sorted(groups), len(groups))
        return [trial for cutoff in cutoffs for trial in groups[cutoff]]

    @property
    def trials(self) -> list[Trial]:
        return self._pool[: self.size]

    def in_plan_order(self) -> tuple[Prompt, ...]:
        return self._prompts(sorted(self.trials, key=lambda t: (t.case.form.kind, t.cutoff, t.case.id)))

    def by_prefix(self, count: int) -> tuple[Prompt, ...]:
        return tuple(sorted(self._prompts(self.trials[:count]), key=lambda prompt: prompt.messages))

    def in_case_order(self, count: int) -> tuple[Prompt, ...]:
        """From two cutoffs at least: with one, case order would be prefix order."""
        two = list(dict.fromkeys(trial.cutoff for trial in self._pool))[:2]
        count = min(count, self.size)
        trials = self._pool[: max(count, sum(trial.cutoff in two for trial in self._pool))]
        return self._prompts(sorted(trials, key=lambda trial: (trial.case.id, trial.cutoff))[:count])

    def _prompts(self, trials: Iterable[Trial]) -> tuple[Prompt, ...]:
        strategy = built_in(self.strategy)
        strategy = year_first(strategy) if self.wording == "first" else strategy
        return tuple(strategy.prompt(Query(t.case.question, t.case.form, t.cutoff)) for t in trials)


def year_first(strategy: Strategy) -> Strategy:
    """The sentences that state the cutoff, moved from the user's turn to the start of the prompt."""
    cutoff, _, rest = strategy.user.partition("\n\n")
    if "{{ cutoff }}" not in cutoff:
        raise RuntimeError(f"The user's turn of {strategy.name} does not open with the cutoff")
    return replace(strategy, system=f"{cutoff}\n\n{strategy.system}", user=rest)


def _dense(size: int) -> list[Trial]:
    """Every events trial of the run of cutoff years whose counts are nearest the full tier's mean.

    The mean, since a whole run pays for one instruction a year, however its trials are spread.
    """
    trials = make_plan(Settings(tier="full", cases=("events",), variants=0), [""]).trials
    counts = Counter(trial.cutoff.year for trial in trials)
    mean = len(trials) / len(counts)
    span = max(2, round(size / mean))
    first = min(
        sorted(counts), key=lambda start: sum((counts[start + step] - mean) ** 2 for step in range(span))
    )
    return sorted((trial for trial in trials if trial.cutoff.year >= first), key=lambda trial: trial.cutoff)


def _scattered() -> Iterable[Trial]:
    """The trials of a file that pins each question to a day of its own, in the decade before its change."""
    draw = random.Random(0)
    for case in read_cases(case_path("events")).cases:
        yield Trial(case, Cutoff(case.changes[0].first - DAY * draw.randrange(_SCATTER_DAYS)), "", None)
