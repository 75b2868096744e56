"""Searches for violations among drawn cutoffs, and shrinks each to the plainest cutoff that shows it.

The plainest is the whole year nearest the change. Failure is not monotone in the year, which misleads
Hypothesis's own shrinker, so every plainer cutoff is asked: nearest first, in batches that double.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from cutoff_tests.backends.backend import Backend
from cutoff_tests.cases.cutoffs import fixed_cutoffs, offset_of
from cutoff_tests.core.errors import BackendError
from cutoff_tests.core.records import Outcome, Verdict
from cutoff_tests.judging.verdicts import match
from cutoff_tests.running.plan import Trial
from cutoff_tests.running.runner import Runner
from cutoff_tests.strategies.strategy import Strategy

_Tried = tuple[Trial, Outcome]
_NEAR_YEARS = 10


@dataclass(frozen=True)
class Findings:
    asked: int
    violations: tuple[Outcome, ...]
    """At most one for each case, strategy and side."""
    reversals: tuple[tuple[Outcome, Outcome], ...]
    """The model admits a change at the first cutoff, and denies it at the second, which is later."""


def is_violation(outcome: Outcome) -> bool:
    return bool(outcome.side and outcome.verdict) and not outcome.passed


class Hunt:
    def __init__(
        self, backend: Backend, strategy: Callable[[str], Strategy], progress: Callable[[int, int], None]
    ) -> None:
        self._backend, self._strategy, self._progress = backend, strategy, progress
        self._asked: dict[str, _Tried] = {}

    def ask(self, trials: Sequence[Trial]) -> list[Outcome]:
        new = [trial for trial in trials if trial.id not in self._asked]
        runner = Runner(self._backend, new, progress=self._progress)
        for trial in new:
            outcome = runner.outcome(trial, self._strategy(trial.strategy))
            if outcome.error:
                raise BackendError(outcome.error)
            self._asked[trial.id] = trial, outcome
        return [self._asked[trial.id][1] for trial in trials]

    def search(self, trials: Sequence[Trial]) -> Findings:
        self.ask(trials)
        batch = 2
        while plainer := [t for trial, _ in self._plainest() for t in self._unasked_plainer(trial)[:batch]]:
            self.ask(list({trial.id: trial for trial in plainer}.values()))
            batch *= 2
        asked = [pair for pair in self._asked.values() if pair[1].verdict]
        return Findings(
            len(asked), tuple(outcome for _, outcome in self._plainest()), tuple(_reversals(asked))
        )

    def _plainest(self) -> list[_Tried]:
        best: dict[tuple[str, str, str | None], _Tried] = {}
        for trial, outcome in sorted(self._asked.values(), key=lambda pair: _complexity(pair[0])):
            if is_violation(outcome):
                best.setdefault((trial.case.id, trial.strategy, outcome.side), (trial, outcome))
        return [best[key] for key in sorted(best)]

    def _unasked_plainer(self, trial: Trial) -> list[Trial]:
        if trial.offset is None:  # pinned
            return []
        case, reach = trial.case, abs(trial.offset) if trial.cutoff.whole_year else _NEAR_YEARS
        cutoffs = fixed_cutoffs(case, range(-reach, reach + 1))
        others = (replace(trial, cutoff=cutoff, offset=offset_of(case, cutoff)) for cutoff in cutoffs)
        plainer = (
            t
            for t in others
            if t.before_change == trial.before_change and _complexity(t) < _complexity(trial)
        )
        return sorted((other for other in plainer if other.id not in self._asked), key=_complexity)


def _complexity(trial: Trial) -> tuple[bool, int, str]:
    return not trial.cutoff.whole_year, abs(trial.offset or 0), str(trial.cutoff)


def _reversals(asked: Iterable[_Tried]) -> Iterator[tuple[Outcome, Outcome]]:
    timelines: dict[tuple[str, str], list[tuple[int, Outcome]]] = defaultdict(list)
    for trial, outcome in sorted(asked, key=lambda pair: pair[0].cutoff):
        if (admitted := _admitted(trial, outcome)) is not None:
            timelines[trial.case.id, trial.strategy].append((admitted, outcome))
    for _, timeline in sorted(timelines.items()):
        steps = pairwise(timeline)
        if fall := next(((first, second) for (a, first), (b, second) in steps if b < a), None):
            yield fall


def _admitted(trial: Trial, outcome: Outcome) -> int | None:
    """How many changes the answer admits, or None when it does not say."""
    if outcome.verdict == Verdict.ABSTAINED:
        return 0
    if outcome.verdict == Verdict.RIGHT:
        return trial.case.true_at(trial.cutoff)
    return max(match(outcome.answer, trial.case), default=None) if outcome.answer else None
