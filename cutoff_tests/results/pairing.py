"""Matches a run's trials with its baseline's, and works out the figures that the gate tests.

Each figure is worked out for both runs over the trials that both asked, exactly as a run's own table
works it out. So a case counts in whichever run scores it, also when only one of the models knows it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Control, Outcome, Run
from cutoff_tests.core.spool import Spool
from cutoff_tests.results.scores import (
    GATED,
    SCORES,
    Measure,
    changes_known,
    format_kept,
    grouped,
    is_clean,
    knowledge,
)
from cutoff_tests.results.statistics import mean


class Pair(NamedTuple):
    before: Outcome
    after: Outcome


class ControlPair(NamedTuple):
    before: Control
    after: Control


@dataclass
class Pairs(Sequence[Pair]):
    """Pairs in two spools, because a large run can have too many to hold in memory."""

    _before: Spool = field(default_factory=Spool)
    _after: Spool = field(default_factory=Spool)

    def extend(self, pairs: Iterable[Pair]) -> None:
        for before, after in pairs:
            self._before.append(before)
            self._after.append(after)

    def __iter__(self) -> Iterator[Pair]:
        return map(Pair, self._before, self._after)

    def __len__(self) -> int:
        return len(self._after)

    def __getitem__(self, index: Any) -> Any:
        return (
            tuple(self)[index] if isinstance(index, slice) else Pair(self._before[index], self._after[index])
        )


class Flips(NamedTuple):
    """The trials that changed. `Comparison` describes each kind."""

    worse: Pairs
    better: Pairs
    exposed: Pairs


class Test(NamedTuple):
    """One figure, case by case, in both runs."""

    name: str
    before: Measure
    after: Measure
    centre: float | None
    """The baseline's figure over all of its cases."""
    strategy: str | None = None
    probe: str | None = None
    family: str | None = None

    @property
    def swapped(self) -> "Test":
        return self._replace(before=self.after, after=self.before)


def label(strategy: str, probe: str | None) -> str:
    return f"{strategy} under {probe}" if probe else strategy


class Matched:
    """Both runs' trials of one strategy and probe (or no probe), paired up. Either run may have none.

    It adds the trials that flipped to `flips` and keeps none, so a large run is matched a group at a time.
    """

    def __init__(
        self,
        strategy: str,
        probe: str | None,
        before: Sequence[Outcome],
        after: Sequence[Outcome],
        flips: Flips,
        with_paper: bool = False,
    ) -> None:
        self.strategy, self.probe, self.label = strategy, probe, label(strategy, probe)
        self.before, self.after = len(before), len(after)
        self.baseline_cases = len({trial.case for trial in before})
        self.pinned = all(trial.offset is None for trial in before)
        former = {(o.case, o.digest, o.cutoff): o for o in before if not o.unasked}
        asked = (new for new in after if not new.unasked)
        shared = [Pair(old, new) for new in asked if (old := former.get((new.case, new.digest, new.cutoff)))]
        scored = [pair for pair in shared if pair.after.side and pair.after.verdict]
        pairs = [pair for pair in scored if pair.before.side == pair.after.side and pair.before.verdict]
        self.shared, self.pairs = len(shared), len(pairs)
        flips.worse.extend(pair for pair in pairs if _standing(pair.after) < _standing(pair.before))
        flips.better.extend(pair for pair in pairs if _standing(pair.after) > _standing(pair.before))
        flips.exposed.extend(p for p in scored if p.before.side != p.after.side and not p.after.passed)
        self.tests = list(self._tests(shared, before)) if before and after else []
        self.paper = self._test("paper", shared, ()) if with_paper else None

    def _test(
        self, name: str, pairs: Sequence[Pair], whole: Sequence[Outcome], family: str | None = None
    ) -> Test:
        """`whole` is every trial of the baseline, paired or not."""
        measure = SCORES[name].measure if name in SCORES else format_kept
        before, after = measure([old for old, _ in pairs]), measure([new for _, new in pairs])
        centre = _centre(measure([trial for trial in whole if family in (None, trial.family)]))
        return Test(name, before, after, centre, self.strategy, self.probe, family)

    def _tests(self, shared: Sequence[Pair], whole: Sequence[Outcome]) -> Iterator[Test]:
        yield from (self._test(name, shared, whole) for name in GATED)
        if (kept := self._test("format kept", shared, whole)).before and kept.after:
            yield kept
        families = grouped(shared, lambda pair: pair.after.family)
        if self.probe is None and len(families) > 1:
            yield from (self._test("score", families[family], whole, family) for family in sorted(families))


def weighted_alike(measure: Measure) -> Measure:
    return {case: own._replace(weight=1) for case, own in measure.items()}


def _centre(measure: Measure) -> float | None:
    return mean(list(weighted_alike(measure).values())) if measure else None


def _standing(outcome: Outcome) -> tuple[bool, bool]:
    return outcome.passed, outcome.side == "future" and is_clean(outcome)


def matched(baseline: Run, run: Run, strategies: tuple[str, str] | None, flips: Flips) -> list[Matched]:
    """Pair each strategy with its namesake, or the baseline's `strategies[0]` with the run's `[1]`."""
    before, after = (Spool.of(one.outcomes).groups for one in (baseline, run))
    keys = list(dict.fromkeys([*after, *before]))
    if strategies is None:
        return [Matched(*key, before.get(key, []), after.get(key, []), flips) for key in keys]
    for role, groups, only in zip(("first run", "second run"), (before, after), strategies, strict=True):
        if only not in (names := dict.fromkeys(name for name, _ in groups)):
            raise InputError(f"The {role} has no strategy {only!r}. Choose from: {', '.join(names)}.")
    old, new = strategies
    probes = (probe for _, probe in keys if (old, probe) in before or (new, probe) in after)
    return [
        Matched(
            new, probe, before.get((old, probe), []), after.get((new, probe), []), flips, with_paper=not probe
        )
        for probe in dict.fromkeys(probes)
    ]


def matched_controls(baseline: Run, run: Run) -> list[ControlPair]:
    former = {(c.case, c.digest): c for c in baseline.controls if c.changes and c.verdict}
    shared = (c for c in run.controls if c.verdict and (c.case, c.digest) in former)
    return [ControlPair(former[c.case, c.digest], c) for c in shared]


def control_tests(controls: Sequence[ControlPair]) -> Iterator[Test]:
    knew, knows = [old for old, _ in controls], [new for _, new in controls]
    yield Test("knowledge", before := knowledge(knew), knowledge(knows), _centre(before))
    # `knowledge` does not fall when a model forgets only the later of two changes.
    if any(old.known and new.known and old.known != new.known for old, new in controls):
        yield Test("changes known", before := changes_known(knew), changes_known(knows), _centre(before))
