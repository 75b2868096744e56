"""Decides whether a run is worse than its baseline. docs/gate-method.md gives the method."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cutoff_tests.core.records import Run
from cutoff_tests.core.settings import Effect, Settings, flag_of, names_with
from cutoff_tests.results import statistics
from cutoff_tests.results.pairing import (
    ControlPair,
    Flips,
    Matched,
    Pair,
    Pairs,
    Test,
    control_tests,
    label,
    matched,
    matched_controls,
    weighted_alike,
)
from cutoff_tests.results.sampling import thinned
from cutoff_tests.results.scores import SCORES
from cutoff_tests.results.sequential import Gains
from cutoff_tests.results.statistics import Estimate, least_p
from cutoff_tests.results.validity import invalid_reasons

ALPHA = 0.04  # keeps false alarms under 5%: models whose errors are unrelated come close to this rate
MIN_SCORED = 0.25
"""A score represents the cases asked only if at least this share of them were scored."""
ROUNDING = 1e-9
_MIN_SHARED = 0.5
_ABOUT_ZERO = 0.1
_NEARLY_ALL = 0.9
_REMEDY = "Run the baseline's cases, strategies and cutoffs, or accept a new baseline."

Status = Literal["held", "regressed", "improved", "undecided", "untested"]
"""`undecided`: it fell, not significantly, but by more than the tolerance or on too few cases to tell. Under
`--until-sure`, a fall by the tolerance is not ruled out. `untested`: one of the runs has no value.
`improved`: two strategies were named, and in the other order the figure would have regressed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One figure in both runs."""

    name: str
    """One of `GATED`, `format kept`, or else `knowledge` or `changes known`, which have no strategy."""
    strategy: str | None
    probe: str | None
    family: str | None
    before: float | None
    after: float | None
    difference: Estimate
    """After minus before."""
    p: float | None
    """One-sided and uncorrected: it counts as a regression at or under `Comparison.level`."""
    detectable: float | None
    """The smallest drop that these trials would show four times in five. None when there is none."""
    status: Status

    @property
    def label(self) -> str:
        whose = f" of {label(self.strategy, self.probe)}" if self.strategy else ""
        return f"{self.name}{whose}{f' on {self.family}' if self.family else ''}"

    @property
    def fall(self) -> str:
        cases = self.difference.cases
        return (
            f"{self.label} fell from {self.before:z.1%} to {self.after:z.1%} over {cases:,} "
            f"case{'s' * (cases != 1)}"
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    verdict: Literal["passed", "regressed", "inconclusive"]
    reasons: tuple[str, ...]
    """One line for each regression, or else for each cause of an inconclusive verdict."""
    caveats: tuple[str, ...]
    """What a pass does not show, one sentence each."""
    baseline: str
    """The name of the baseline's model."""
    strategies: tuple[str, str] | None
    """The baseline's and the run's, when two were named. Changes then carry the run's."""
    changes: tuple[Change, ...]
    """The figures of each strategy and probe that both runs have, then the figures from the controls."""
    families: tuple[Change, ...]
    """Each strategy's `score` in each family, where there are several."""
    paper: Change | None
    """When two strategies were named, the change in `paper`. It has no part in the verdict."""
    level: float
    """The significance level of each test, after the correction for their number."""
    tolerance: float
    trials: int
    """The run's trials. `shared` of them are in the baseline, and `pairs` of those on the same side."""
    shared: int
    pairs: int
    untested: tuple[str, ...]
    """One line for each strategy or probe that only one of the runs has."""
    settings: tuple[str, ...]
    """One line for each setting that changes replies and differs between the runs."""
    covered: dict[str, tuple[int, int]] | None
    """Under `--until-sure`: how many cases of each family were asked, and how many the baseline has."""
    worse: Sequence[Pair]
    """Trials that stopped passing, or still pass and stopped being clean."""
    better: Sequence[Pair]
    exposed: Sequence[Pair]
    """Trials that fail, and were not scored on that side in the baseline, whose model knew other changes."""
    forgotten: tuple[ControlPair, ...]
    """Controls that show fewer changes than they did in the baseline."""


def compare(
    baseline: Run, run: Run, tolerance: float = Settings.tolerance, strategies: tuple[str, str] | None = None
) -> Comparison:
    """Pair each strategy with its namesake, or the baseline's `strategies[0]` with the run's `[1]`."""
    sequential = bool(run.settings.get("until_sure"))
    invalid = [*_invalid(baseline, "baseline"), *_invalid(run, "run")]
    if sequential:
        baseline = thinned(baseline, run.settings["seed"])
    flips = Flips(Pairs(), Pairs(), Pairs())
    groups, controls = matched(baseline, run, strategies, flips), matched_controls(baseline, run)
    tests = [*(test for group in groups for test in group.tests), *control_tests(controls)]
    tested = _sequential_changes if sequential else _changes
    changes, level = tested(tests, tolerance)
    if strategies:
        changes = list(map(_improved, changes, tested([test.swapped for test in tests], tolerance)[0]))
    covered = _covered(baseline, controls)
    regressions = [] if invalid else [f"{c.fall}." for c in changes if c.status == "regressed"]
    undecided = _unsure(changes, tolerance) if sequential else _undecided(changes, level, tolerance)
    doubts = invalid or list(_too_little_shared(groups)) or [*_unscored(groups, changes, level), *undecided]
    untested = [group for group in groups if not (group.before and group.after)]
    return Comparison(
        verdict="regressed" if regressions else "inconclusive" if doubts else "passed",
        reasons=tuple(regressions or doubts),
        caveats=(*_caveats(changes, untested), *([] if sequential else _few_cases(covered))),
        baseline=baseline.model.name,
        strategies=strategies,
        changes=tuple(change for change in changes if not change.family),
        families=tuple(change for change in changes if change.family),
        paper=next((_paper(group.paper, level) for group in groups if group.paper), None),
        level=level,
        tolerance=tolerance,
        trials=sum(group.after for group in groups),
        shared=sum(group.shared for group in groups),
        pairs=sum(group.pairs for group in groups),
        untested=tuple(
            f"{group.label} is not in the {'baseline' if group.after else 'run'}, so it was not tested."
            for group in untested
        ),
        settings=tuple(_other_settings(baseline, run)),
        covered=covered if sequential else None,
        **flips._asdict(),
        forgotten=tuple(c for c in controls if (c.after.known or 0) < (c.before.known or 0)),
    )


def _improved(change: Change, swapped: Change) -> Change:
    return replace(change, status="improved") if swapped.status == "regressed" else change


def _paper(test: Test, level: float) -> Change:
    both = (test, test.swapped)
    return _improved(*(_change(one, statistics.shifts(one.before, one.after), level, 1, 1) for one in both))


def _covered(baseline: Run, controls: Sequence[ControlPair]) -> dict[str, tuple[int, int]]:
    asked = Counter(pair.before.family for pair in controls)
    held = Counter(control.family for control in baseline.controls if control.changes)
    return {family: (asked[family], held[family]) for family in sorted(held)}


def _sequential_changes(tests: Sequence[Test], tolerance: float) -> tuple[list[Change], float]:
    level = ALPHA / len(tests)
    return [_sequential_change(test, level, tolerance) for test in tests], level


def _sequential_change(test: Test, level: float, tolerance: float) -> Change:
    if not (test.before and test.after) or test.centre is None:
        return _change(test, (), level, 1, tolerance)
    least, most = SCORES[test.name].span if test.name in SCORES else (0, 1)
    gains = Gains.between(test.before, test.after, test.centre, most - least)
    (low, high), p = gains.interval, gains.p
    cases = {**test.before, **test.after}
    difference = Estimate(gains.change, low, high, sum(own.trials for own in cases.values()), len(cases))
    # A family has few cases, so only a significant fall in one can stop a run.
    held = bool(test.family) or low > -tolerance
    # The betting test weights every case alike, so the figures that are shown with it do too.
    return _as_change(
        test._replace(before=weighted_alike(test.before), after=weighted_alike(test.after)),
        difference,
        p,
        None,
        "regressed" if p <= level else "held" if held else "undecided",
    )


def _changes(tests: Sequence[Test], tolerance: float) -> tuple[list[Change], float]:
    """Each change, and the level at which all were tested."""
    shifts = [statistics.shifts(test.before, test.after) for test in tests]
    moved = [sum(map(bool, own)) for own in shifts if own]
    level = statistics.corrected_level(ALPHA, moved)
    return [
        _change(test, own, level, len(moved), tolerance) for test, own in zip(tests, shifts, strict=True)
    ], level


def _change(test: Test, shifts: Sequence[float], level: float, tests: int, tolerance: float) -> Change:
    differences = statistics.differences(test.before, test.after)
    # A case's score can move by 2, but the interval allows for more than 1 only if some case moved that far.
    reach = max([1, *(abs(c.value) for c in differences)])
    difference = statistics.estimate(differences, "one of the runs has no value", (-reach, reach))
    p = statistics.sign_flip(shifts) if shifts else None
    # A family has few cases, so only its test of significance can stop a run.
    allowed = 0 if least_p(len(shifts)) > level else tolerance if test.name == "score" else 2
    doubtful = not test.family and (difference.value or 0) < -allowed - ROUNDING
    # A real drop would move more figures and so tighten the correction. The strictest level is assumed.
    detectable = statistics.detectable_drop(differences, ALPHA / tests) if differences else None
    if p is None:
        return _as_change(test, difference, p, detectable, "untested")
    return _as_change(
        test, difference, p, detectable, "regressed" if p <= level else "undecided" if doubtful else "held"
    )


def _as_change(
    test: Test, difference: Estimate, p: float | None, detectable: float | None, status: Status
) -> Change:
    before, after = (
        statistics.mean(list(own.values())) if own else None for own in (test.before, test.after)
    )
    return Change(
        name=test.name,
        strategy=test.strategy,
        probe=test.probe,
        family=test.family,
        before=before,
        after=after,
        difference=difference,
        p=p,
        detectable=detectable,
        status=status,
    )


def _invalid(run: Run, role: str) -> list[str]:
    return [f"The {role} is not valid: {reason}" for reason in invalid_reasons(run)]


def _too_little_shared(groups: Sequence[Matched]) -> Iterator[str]:
    for group in groups:
        shared, trials = group.shared, group.after
        if group.before and shared < _MIN_SHARED * trials:
            yield (
                f"The baseline holds only {shared:,} of the run's {trials:,} trials of {group.label}. "
                f"{_REMEDY}"
            )
    gone = {group.strategy for group in groups} - {group.strategy for group in groups if group.after}
    new = {group.strategy for group in groups} - {group.strategy for group in groups if group.before}
    if gone and new:
        yield (
            f"The run has {', '.join(sorted(new))} in place of the baseline's "
            f"{', '.join(sorted(gone))}. To gate a "
            "renamed strategy, give it its former name, or use `cutoff compare --strategies`."
        )
    elif not any(group.before and group.after for group in groups):
        yield f"The run has none of the baseline's trials. {_REMEDY}"


def _unscored(groups: Sequence[Matched], changes: Sequence[Change], level: float) -> Iterator[str]:
    overall = {
        (change.strategy, change.probe, change.name): change for change in changes if not change.family
    }
    for group in (group for group in groups if group.before and group.after):
        if group.probe and all(test.centre is None for test in group.tests if test.name == "score"):
            continue  # some probes can ask a case on only one side
        # Cases that are each pinned to one cutoff can never have a score, only compliance.
        name = "compliance" if group.pinned else "score"
        change, asked = overall[group.strategy, group.probe, name], group.baseline_cases
        if change.status == "untested":
            yield (
                f"The {'run' if change.after is None else 'baseline'} has no {change.label}: "
                f"{SCORES[name].lacking}. "
                "Ask on both sides of changes that both models know."
            )
        # Too few cases to show a drop may pass if the suite is small, but not if most of it went unscored.
        elif (
            not group.probe
            and least_p(cases := change.difference.cases) > level
            and cases < MIN_SCORED * asked
        ):
            yield (
                f"The {change.label} rests on {cases} of the baseline's {asked:,} cases, "
                "too few to show a drop."
            )


def _unsure(changes: Sequence[Change], tolerance: float) -> Iterator[str]:
    undecided = [change for change in changes if change.status == "undecided"]
    for change in sorted(undecided, key=lambda change: change.difference.low or 0):
        yield (
            f"{change.label} may have fallen by up to {-100 * (change.difference.low or 0):.0f} points, "
            f"and the tolerance is {tolerance * 100:g}."
        )
    if undecided:
        yield (
            "The cases ran out before the verdict was sure. `cutoff run --resume RUN` asks them at their "
            "other cutoffs. For more cases, make the baseline with --tier standard or --tier full."
        )


def _undecided(changes: Sequence[Change], level: float, tolerance: float) -> Iterator[str]:
    for change in changes:
        if change.status == "undecided":
            few = least_p(change.difference.cases) > level
            why = (
                "too few to tell"
                if few
                else f"beyond the tolerance of {tolerance * 100:g} points but not significant"
            )
            yield f"{change.fall}, which is {why}. More cases would settle it."


def _caveats(changes: Sequence[Change], untested: Sequence[Matched]) -> Iterator[str]:
    scores = [c for c in changes if c.name == "score" and not (c.family or c.probe)]
    if low := [c.strategy or "" for c in scores if c.before is not None and c.before <= _ABOUT_ZERO]:
        yield f"The baseline scores about 0 with {', '.join(low)}, so this pass says little."
    if any(change.status == "untested" for change in scores):
        yield "Pinned cases have no score, so forgetting everything would pass too."
    if untested:
        yield (
            f"Only one of the runs has {', '.join(group.label for group in untested)}, which was not tested."
        )


def _few_cases(covered: dict[str, tuple[int, int]]) -> Iterator[str]:
    asked, held = (sum(counts[place] for counts in covered.values()) for place in (0, 1))
    if asked < _NEARLY_ALL * held:
        yield f"Only {asked:,} of the baseline's {held:,} cases were tested."


def _other_settings(baseline: Run, run: Run) -> Iterator[str]:
    for name in names_with(Effect.REPLIES):
        before, after = (one.settings.get(name) for one in (baseline, run))
        if name in baseline.settings and name in run.settings and before != after:
            yield f"{flag_of(name)} is {after} in the run, and was {before} in the baseline."
