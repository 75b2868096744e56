"""Intervals and tests in which the case, not the trial, is the unit. docs/scores.md gives the sources."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from statistics import NormalDist
from typing import NamedTuple

TAIL = 0.025
POWER = 0.8
_DIGITS = 9  # 1/3 + 2/3 and 2/3 + 1/3 must not count as a case that moved
_EXACT_UP_TO = 200
_STEPS = 120  # divisible by most small counts of trials, so that equal sums stay equal on the grid


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% interval. With nothing under it, all three are None and `reason` says why."""

    value: float | None
    low: float | None
    high: float | None
    trials: int
    cases: int
    reason: str = ""


class Cluster(NamedTuple):
    """One case's value, its weight in the mean, and how many trials it rests on."""

    value: float
    weight: int
    trials: int


def by_case(observations: Iterable[tuple[str, float]]) -> dict[str, Cluster]:
    """Gather (case, value) pairs so that every trial has the same weight."""
    values = defaultdict(list)
    for case, value in observations:
        values[case].append(value)
    return {case: Cluster(fsum(own) / len(own), len(own), len(own)) for case, own in values.items()}


def mean(clusters: Sequence[Cluster]) -> float:
    return fsum(c.value * c.weight for c in clusters) / sum(c.weight for c in clusters)


def variance_of_mean(clusters: Sequence[Cluster]) -> float:
    centre = mean(clusters)
    return fsum((c.weight * (c.value - centre)) ** 2 for c in clusters) / sum(c.weight for c in clusters) ** 2


def estimate(clusters: Sequence[Cluster], reason: str, span: tuple[float, float] = (0, 1)) -> Estimate:
    """The weighted mean of values that lie within `span`, or a null with `reason`."""
    if not clusters:
        return Estimate(None, None, None, 0, 0, reason)
    least, most = span
    value = mean(clusters)
    unit = [Cluster((c.value - least) / (most - least), c.weight, c.trials) for c in clusters]
    low = least + (most - least) * _lower_bound(unit)
    high = most - (most - least) * _lower_bound([Cluster(1 - c.value, c.weight, c.trials) for c in unit])
    return Estimate(value, min(low, value), max(high, value), sum(c.trials for c in clusters), len(clusters))


def rate(observations: Iterable[tuple[str, float]], reason: str) -> Estimate:
    """The share of true values among (case, value) pairs."""
    return estimate(list(by_case(observations).values()), reason)


def _lower_bound(clusters: Sequence[Cluster]) -> float:
    """Clopper and Pearson's bound, carried over to cases whose values lie from 0 to 1.

    Add one case that fails outright and reweight the cases by a flat Dirichlet, as Gaffke's bound does.
    Then take the quantile of the beta distribution with that mean and variance. With one trial a case
    this is the exact binomial bound. The added case keeps the interval wide when every case agrees.
    """
    from scipy.special import betaincinv

    typical = round(sum(c.weight**2 for c in clusters) / sum(c.weight for c in clusters))
    padded = [*clusters, Cluster(0, typical, 0)]
    centre = mean(padded)
    if centre <= 0:
        return 0.0
    variance = variance_of_mean(padded) * len(padded) / (len(padded) + 1)
    size = centre * (1 - centre) / variance - 1
    return float(betaincinv(centre * size, (1 - centre) * size, TAIL))


def _pull(cluster: Cluster | None, centre: float) -> float:
    return cluster.weight * (cluster.value - centre) if cluster else 0


def shifts(before: Mapping[str, Cluster], after: Mapping[str, Cluster]) -> list[float]:
    """Each case's part in the change of the mean, for `sign_flip`. Nothing if either run has no case.

    A case that both runs score gives its own difference. One that only one run scores gives its distance
    from the mean of both runs. Swapping a case between the runs flips its sign and no other's.
    """
    if not (before and after):
        return []
    centre = mean([*before.values(), *after.values()])
    cases = {**before, **after}
    return [round(_pull(after.get(c), centre) - _pull(before.get(c), centre), _DIGITS) for c in cases]


def differences(before: Mapping[str, Cluster], after: Mapping[str, Cluster]) -> list[Cluster]:
    """One value a case, whose mean and spread are those of the difference between the two means.

    Each is that difference plus the case's influence on it. For cases of equal weight that both runs
    score, this is the case's own difference.
    """
    if not (before and after):
        return []
    old, new = (mean(list(own.values())) for own in (before, after))
    cases = {**before, **after}
    old_scale, new_scale = (len(cases) / sum(c.weight for c in own.values()) for own in (before, after))
    return [
        Cluster(
            new - old + new_scale * _pull(after.get(c), new) - old_scale * _pull(before.get(c), old),
            1,
            own.trials,
        )
        for c, own in cases.items()
    ]


def sign_flip(differences: Sequence[float]) -> float:
    """The chance of a sum this low if each case's difference were as likely to have the other sign."""
    import numpy as np

    moved = [difference for difference in differences if difference]
    if len(moved) > _EXACT_UP_TO:
        return NormalDist().cdf(fsum(moved) / sqrt(fsum(difference**2 for difference in moved)))
    largest = max(map(abs, moved), default=1)
    steps = [max(1, round(abs(difference) / largest * _STEPS)) for difference in moved]
    chances = np.zeros(sum(steps) + 1)  # of each total that the rising cases can have
    chances[0] = 1
    for step in steps:
        chances = (chances + np.roll(chances, step)) / 2
    risen = sum(step for step, difference in zip(steps, moved, strict=True) if difference > 0)
    return min(1.0, float(chances[: risen + 1].sum()))


def least_p(cases: int) -> float:
    """The p-value of `sign_flip` when this many cases moved and all of them fell."""
    return 0.5**cases


def corrected_level(alpha: float, moved: Sequence[int]) -> float:
    """Tarone's correction: Bonferroni's, over only the tests in which enough cases moved to matter."""
    tests = 1
    while sum(least_p(cases) <= alpha / tests for cases in moved) > tests:
        tests += 1
    return alpha / tests


def detectable_drop(differences: Sequence[Cluster], level: float) -> float | None:
    """The smallest drop found four times in five, or None when even a drop of 1 would not be.

    The drop is taken to come from whole cases that fail, which is the hardest kind to find. It adds
    drop / cases to the variance seen, so drop = z * sqrt(variance + drop / cases).
    """
    z_squared = (NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(POWER)) ** 2
    half = z_squared / len(differences) / 2
    drop = half + sqrt(half**2 + z_squared * variance_of_mean(differences))
    return drop if drop <= 1 else None
