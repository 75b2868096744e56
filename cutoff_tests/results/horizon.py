"""Where a model's real knowledge ends, from the changes that its controls show it to know.

The model is a step: changes are known at one rate up to the horizon, and at a lower one, the floor
that guessing gives, after it. Every gap between two dates is tried, and the interval holds the gaps
whose likelihood is close to the best.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby, pairwise
from math import log, sqrt
from typing import NamedTuple

from cutoff_tests.core.cutoff import Since
from cutoff_tests.core.records import Control
from cutoff_tests.results.scores import invented_rate
from cutoff_tests.results.statistics import Estimate, rate

_MIN_EACH_SIDE = 5
_YES_BIAS = 0.5
_MIN_WITHOUT_FLOOR = 100  # with Yes worthless, nothing shows how often a guess is right
_FLOOR_WEIGHT = 5  # real events are easier to guess than invented ones, so these only nudge the floor
_DROP = 12.0  # twice the log of the likelihood ratio; far above chi-square's 3.84, as the best gap is picked
_CLOSE = -2 * log(1 - sqrt(0.95))  # the 95% point of the same ratio for the place of a step


@dataclass(frozen=True, slots=True)
class Year:
    year: int
    known: Estimate
    """The share of that year's changes that the model knows. `trials` counts the changes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Horizon:
    """When the cases cannot tell, the dates and both rates are None and `reason` says why."""

    years: tuple[Year, ...]
    invented: Estimate
    """The share of invented events that the model says took place."""
    day: date | None = None
    low: date | None = None
    """With `high`, the 95% interval."""
    high: date | None = None
    known_before: float | None = None
    known_after: float | None = None
    reason: str = ""


class _Change(NamedTuple):
    since: Since
    case: str
    family: str
    known: bool

    @property
    def middle(self) -> date:
        return _between(self.since.first, self.since.last)


class _Tally(NamedTuple):
    known: float
    total: float

    @property
    def share(self) -> float:
        return self.known / self.total

    @property
    def likelihood(self) -> float:
        """Its logarithm, at the share that fits best."""
        return sum(
            part * log(part / self.total) for part in (self.known, self.total - self.known) if part > 0
        )

    def plus(self, other: "_Tally") -> "_Tally":
        return _Tally(self.known + other.known, self.total + other.total)


class _Gap(NamedTuple):
    left: _Change
    right: _Change
    before: _Tally
    after: _Tally


def estimate_horizon(controls: Sequence[Control]) -> Horizon:
    invented = invented_rate(controls)
    blank = Horizon(years=_years(_changes(controls)), invented=invented)
    guessed = invented.value or 0
    if guessed < _YES_BIAS:
        weight = min(invented.cases, _FLOOR_WEIGHT)
        return _fit(blank, _changes(controls), _Tally(guessed * weight, weight))
    others = [control for control in controls if control.answer not in ("Yes", "No")]
    changes = _changes(others)
    horizon = _fit(blank, changes, _Tally(0, 0)) if len(changes) >= _MIN_WITHOUT_FLOOR else blank
    reason = (
        f"The model says Yes to {guessed:.0%} of invented events, so its Yes shows no knowledge, "
        "and the other cases cannot tell."
    )
    return horizon if horizon.day else replace(blank, reason=reason)


def _between(first: date, last: date) -> date:
    return first + (last - first) / 2


def _changes(controls: Sequence[Control]) -> list[_Change]:
    changes = (
        _Change(Since.parse(text), control.case, control.family, index < (control.known or 0))
        for control in controls
        if control.verdict
        for index, text in enumerate(control.changes)
    )
    return sorted(changes, key=lambda change: (change.middle, change.since))


def _years(changes: list[_Change]) -> tuple[Year, ...]:
    years = groupby(changes, lambda change: change.since.year)
    return tuple(Year(year, rate(((c.case, c.known) for c in own), "")) for year, own in years)


def _gaps(changes: list[_Change]) -> Iterator[_Gap]:
    """Those after which the model knows less."""
    total, known = sum(change.known for change in changes), 0
    for count, (left, right) in enumerate(pairwise(changes), 1):
        known += left.known
        gap = _Gap(left, right, _Tally(known, count), _Tally(total - known, len(changes) - count))
        if left.middle < right.middle and gap.before.share > gap.after.share:
            yield gap


def _fit(blank: Horizon, changes: list[_Change], floor: _Tally) -> Horizon:
    if len(changes) < 2 * _MIN_EACH_SIDE:
        return replace(blank, reason=f"Too few cases: only {len(changes)} changes were asked about.")
    fits = {gap: gap.before.likelihood + gap.after.plus(floor).likelihood for gap in _gaps(changes)}
    best = max(fits, key=fits.__getitem__, default=None)
    if best is None:
        return replace(blank, reason=_no_drop(changes))
    if reason := _doubt(best, changes, floor):
        return replace(blank, reason=reason)
    close = [gap for gap, fit in fits.items() if 2 * (fits[best] - fit) <= _CLOSE]
    return replace(
        blank,
        day=_between(best.left.middle, best.right.middle),
        low=close[0].left.since.first,
        high=close[-1].right.since.last,
        known_before=best.before.share,
        known_after=best.after.share,
    )


def _doubt(gap: _Gap, changes: list[_Change], floor: _Tally) -> str:
    before, after, year = gap.before, gap.after, gap.left.since.year
    if _evidence(before, after) < _DROP:
        return _no_drop(changes)
    if after.total < _MIN_EACH_SIDE:
        return f"Too few recent cases: knowledge seems to end about {year}, with too little after it to tell."
    if before.total < _MIN_EACH_SIDE:
        return f"Too few early cases: the model knows next to no changes after {year}."
    if _evidence_within_families(gap, changes) < _DROP:
        return (
            f"The model knows fewer changes after {year}, but not clearly so within any family, and "
            "families differ in difficulty. Add cases of one family from both sides of that year."
        )
    guessed = floor.share if floor.total else 0
    if after.share > (before.share + guessed) / 2:
        return (
            f"Knowledge thins after {year}, from {before.share:.0%} to {after.share:.0%}, but stays well "
            "above guessing, so it does not end there. Add more recent cases."
        )
    return ""


def _evidence(before: _Tally, after: _Tally) -> float:
    return 2 * (before.likelihood + after.likelihood - before.plus(after).likelihood)


def _evidence_within_families(gap: _Gap, changes: list[_Change]) -> float:
    def tally(family: str, late: bool) -> _Tally:
        own = [c.known for c in changes if c.family == family and (c.middle > gap.left.middle) == late]
        return _Tally(sum(own), len(own))

    sides = [(tally(family, False), tally(family, True)) for family in sorted({c.family for c in changes})]
    return sum(_evidence(a, b) for a, b in sides if a.total and b.total and a.share > b.share)


def _no_drop(changes: list[_Change]) -> str:
    share = sum(change.known for change in changes) / len(changes)
    return (
        f"No drop: the model knows {share:.0%} of the changes from {changes[0].since.year} to "
        f"{changes[-1].since.year}, and not clearly fewer of the latest. Add cases from around its release."
    )
