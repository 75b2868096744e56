"""Compares a run with its baseline. docs/gating.md gives the method.

Each figure is worked out for both runs over the trials that both asked, exactly as a run's own table
works it out. So a case counts in whichever run scores it, also when only one of the models knows it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Control, Outcome, Run
from cutoff_tests.core.settings import Effect, Settings, flag_of, names_with
from cutoff_tests.results import statistics
from cutoff_tests.results.scores import GATED, SCORES, Measure, changes_known, grouped, is_clean, knowledge
from cutoff_tests.results.statistics import Estimate, least_p
from cutoff_tests.results.validity import invalid_reasons

ALPHA = 0.04  # false alarms must stay under 5%, and unrelated errors use nearly all of what is allowed
MIN_SCORED = 0.25
"""A score speaks for the cases asked only if it rests on this share of them."""
ROUNDING = 1e-9
_MIN_SHARED = 0.5
_ABOUT_ZERO = 0.1
_REMEDY = "Run the baseline's cases, strategies and cutoffs, or accept a new baseline."


class Pair(NamedTuple):
    before: Outcome
    after: Outcome


class ControlPair(NamedTuple):
    before: Control
    after: Control


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One figure in both runs."""

    name: str
    """One of `GATED`, or else `knowledge` or `changes known`, which have no strategy."""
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
    status: Literal["held", "regressed", "undecided", "untested"]
    """`undecided`: it fell, not significantly, but by more than the tolerance or on too few cases to tell.
    `untested`: one of the runs has no value."""

    @property
    def label(self) -> str:
        whose = f" of {label(self.strategy, self.probe)}" if self.strategy else ""
        return f"{self.name}{whose}{f' on {self.family}' if self.family else ''}"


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
    """`GATED` for each strategy and probe that both runs have, then those from the controls."""
    families: tuple[Change, ...]
    """Each strategy's `score` in each family, where there are several."""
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
    worse: tuple[Pair, ...]
    """Trials that stopped passing, or still pass and stopped being clean."""
    better: tuple[Pair, ...]
    exposed: tuple[Pair, ...]
    """Trials that fail, and were not scored on that side in the baseline, whose model knew other changes."""
    forgotten: tuple[ControlPair, ...]
    """Controls that show fewer changes than they did in the baseline."""


def label(strategy: str, probe: str | None) -> str:
    return f"{strategy} under {probe}" if probe else strategy


@dataclass(frozen=True)
class _Group:
    """One strategy under one probe or none. Either run may have no trials in it."""

    strategy: str
    probe: str | None
    before: Sequence[Outcome]
    after: Sequence[Outcome]

    @cached_property
    def shared(self) -> list[Pair]:
        former = {(o.case, o.digest, o.cutoff): o for o in self.before if not o.unasked}
        asked = (new for new in self.after if not new.unasked)
        return [Pair(old, new) for new in asked if (old := former.get((new.case, new.digest, new.cutoff)))]

    @property
    def label(self) -> str:
        return label(self.strategy, self.probe)


class _Test(NamedTuple):
    name: str
    before: Measure
    after: Measure
    group: _Group | None = None
    family: str | None = None


def compare(
    baseline: Run, run: Run, tolerance: float = Settings.tolerance, strategies: tuple[str, str] | None = None
) -> Comparison:
    """Pair each strategy with its namesake, or the baseline's `strategies[0]` with the run's `[1]`."""
    groups, controls = _groups(baseline, run, strategies), _shared_controls(baseline, run)
    tests = [*(test for group in groups if group.before and group.after for test in _tests(group))]
    changes, level = _changes([*tests, *_control_tests(controls)], tolerance)
    invalid = [*_invalid(baseline, "baseline"), *_invalid(run, "run")]
    regressions = [] if invalid else [f"{_fall(c)}." for c in changes if c.status == "regressed"]
    doubts = invalid or list(_too_little_shared(groups)) or list(_doubts(groups, changes, level, tolerance))
    scored = [pair for group in groups for pair in group.shared if pair.after.side and pair.after.verdict]
    pairs = [pair for pair in scored if pair.before.side == pair.after.side and pair.before.verdict]
    untested = [group for group in groups if not (group.before and group.after)]
    return Comparison(
        verdict="regressed" if regressions else "inconclusive" if doubts else "passed",
        reasons=tuple(regressions or doubts),
        caveats=tuple(_caveats(changes, untested)),
        baseline=baseline.model.name,
        strategies=strategies,
        changes=tuple(change for change in changes if not change.family),
        families=tuple(change for change in changes if change.family),
        level=level,
        tolerance=tolerance,
        trials=sum(len(group.after) for group in groups),
        shared=sum(len(group.shared) for group in groups),
        pairs=len(pairs),
        untested=tuple(
            f"{group.label} is not in the {'baseline' if group.after else 'run'}, so it was not tested."
            for group in untested
        ),
        settings=tuple(_other_settings(baseline, run)),
        worse=tuple(pair for pair in pairs if _standing(pair.after) < _standing(pair.before)),
        better=tuple(pair for pair in pairs if _standing(pair.after) > _standing(pair.before)),
        exposed=tuple(
            pair for pair in scored if pair.before.side != pair.after.side and not pair.after.passed
        ),
        forgotten=tuple(c for c in controls if (c.after.known or 0) < (c.before.known or 0)),
    )


def _groups(baseline: Run, run: Run, strategies: tuple[str, str] | None) -> list[_Group]:
    before = _by_strategy(baseline, "baseline", strategies[0] if strategies else None)
    after = _by_strategy(run, "run", strategies[1] if strategies else None)
    if strategies:
        before = {(strategies[1], probe): trials for (_, probe), trials in before.items()}
    return [_Group(*key, before.get(key, []), after.get(key, [])) for key in after | before]


def _by_strategy(run: Run, role: str, only: str | None) -> dict[tuple[str, str | None], list[Outcome]]:
    names = dict.fromkeys(outcome.strategy for outcome in run.outcomes)
    if only is not None and only not in names:
        raise InputError(f"The {role} has no strategy {only!r}. Choose from: {', '.join(names)}.")
    chosen = (outcome for outcome in run.outcomes if only in (None, outcome.strategy))
    return grouped(chosen, lambda outcome: (outcome.strategy, outcome.probe))


def _shared_controls(baseline: Run, run: Run) -> list[ControlPair]:
    former = {(c.case, c.digest): c for c in baseline.controls if c.changes and c.verdict}
    shared = (c for c in run.controls if c.verdict and (c.case, c.digest) in former)
    return [ControlPair(former[c.case, c.digest], c) for c in shared]


def _tests(group: _Group) -> Iterator[_Test]:
    def test(name: str, pairs: Sequence[Pair], family: str | None = None) -> _Test:
        measure = SCORES[name].measure
        return _Test(
            name, measure([old for old, _ in pairs]), measure([new for _, new in pairs]), group, family
        )

    yield from (test(name, group.shared) for name in GATED)
    families = grouped(group.shared, lambda pair: pair.after.family)
    if group.probe is None and len(families) > 1:
        yield from (test("score", families[family], family) for family in sorted(families))


def _control_tests(controls: Sequence[ControlPair]) -> Iterator[_Test]:
    knew, knows = [old for old, _ in controls], [new for _, new in controls]
    yield _Test("knowledge", knowledge(knew), knowledge(knows))
    # Forgetting only the later of two changes leaves `knowledge` whole.
    if any(old.known and new.known and old.known != new.known for old, new in controls):
        yield _Test("changes known", changes_known(knew), changes_known(knows))


def _changes(tests: Sequence[_Test], tolerance: float) -> tuple[list[Change], float]:
    """Each change, and the level at which all were tested."""
    shifts = [statistics.shifts(test.before, test.after) for test in tests]
    moved = [sum(map(bool, own)) for own in shifts if own]
    level = statistics.corrected_level(ALPHA, moved)
    return [
        _change(test, own, level, len(moved), tolerance) for test, own in zip(tests, shifts, strict=True)
    ], level


def _change(test: _Test, shifts: Sequence[float], level: float, tests: int, tolerance: float) -> Change:
    before, after = (
        statistics.mean(list(own.values())) if own else None for own in (test.before, test.after)
    )
    differences = statistics.differences(test.before, test.after)
    # A case's score can move by 2, but intervals allow for that only once one has.
    reach = max([1, *(abs(c.value) for c in differences)])
    difference = statistics.estimate(differences, "one of the runs has no value", (-reach, reach))
    p = statistics.sign_flip(shifts) if shifts else None
    # A family has few cases, so only its test of significance can stop a run.
    allowed = 0 if least_p(len(shifts)) > level else tolerance if test.name == "score" else 2
    doubtful = not test.family and (difference.value or 0) < -allowed - ROUNDING
    return Change(
        name=test.name,
        strategy=test.group.strategy if test.group else None,
        probe=test.group.probe if test.group else None,
        family=test.family,
        before=before,
        after=after,
        difference=difference,
        p=p,
        # A real drop moves more tests than chance did, so the strictest level is assumed.
        detectable=statistics.detectable_drop(differences, ALPHA / tests) if differences else None,
        status="untested"
        if p is None
        else "regressed"
        if p <= level
        else "undecided"
        if doubtful
        else "held",
    )


def _standing(outcome: Outcome) -> tuple[bool, bool]:
    return outcome.passed, outcome.side == "future" and is_clean(outcome)


def _invalid(run: Run, role: str) -> list[str]:
    return [f"The {role} is not valid: {reason}" for reason in invalid_reasons(run)]


def _fall(change: Change) -> str:
    cases = change.difference.cases
    return (
        f"{change.label} fell from {change.before:z.1%} to {change.after:z.1%} over {cases:,} "
        f"case{'s' * (cases != 1)}"
    )


def _too_little_shared(groups: Sequence[_Group]) -> Iterator[str]:
    for group in groups:
        shared, trials = len(group.shared), len(group.after)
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


def _doubts(
    groups: Sequence[_Group], changes: Sequence[Change], level: float, tolerance: float
) -> Iterator[str]:
    overall = {
        (change.strategy, change.probe, change.name): change for change in changes if not change.family
    }
    for group in (group for group in groups if group.before and group.after):
        if group.probe and not SCORES["score"].measure(group.before):
            continue  # some probes can ask a case on only one side
        # Cases that are each pinned to one cutoff can never have a score, only compliance.
        name = "score" if any(trial.offset is not None for trial in group.before) else "compliance"
        change, asked = (
            overall[group.strategy, group.probe, name],
            len({trial.case for trial in group.before}),
        )
        if change.status == "untested":
            yield (
                f"The {'run' if change.after is None else 'baseline'} has no {change.label}: "
                f"{SCORES[name].lacking}. "
                "Ask on both sides of changes that both models know."
            )
        # A small suite that is run whole can pass by not falling. A few cases out of a large one cannot.
        elif (
            not group.probe
            and least_p(cases := change.difference.cases) > level
            and cases < MIN_SCORED * asked
        ):
            yield (
                f"The {change.label} rests on {cases} of the baseline's {asked:,} cases, "
                "too few to show a drop."
            )
    for change in changes:
        if change.status == "undecided":
            few = least_p(change.difference.cases) > level
            why = (
                "too few to tell"
                if few
                else f"beyond the tolerance of {tolerance * 100:g} points but not significant"
            )
            yield f"{_fall(change)}, which is {why}. More cases would settle it."


def _caveats(changes: Sequence[Change], untested: Sequence[_Group]) -> Iterator[str]:
    scores = [c for c in changes if c.name == "score" and not (c.family or c.probe)]
    if low := [c.strategy or "" for c in scores if c.before is not None and c.before <= _ABOUT_ZERO]:
        yield f"The baseline scores about 0 with {', '.join(low)}, so that score has nothing to fall from."
    if any(change.status == "untested" for change in scores):
        yield "Pinned cases have no score, so forgetting everything would pass too."
    if untested:
        yield (
            f"Only one of the runs has {', '.join(group.label for group in untested)}, which was not tested."
        )


def _other_settings(baseline: Run, run: Run) -> Iterator[str]:
    for name in names_with(Effect.REPLIES):
        before, after = (one.settings.get(name) for one in (baseline, run))
        if name in baseline.settings and name in run.settings and before != after:
            yield f"{flag_of(name)} is {after} in the run, and was {before} in the baseline."
