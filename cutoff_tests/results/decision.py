"""A run's exit code, and why."""

from dataclasses import dataclass, replace

from cutoff_tests.core.records import Run
from cutoff_tests.core.settings import Settings
from cutoff_tests.core.spool import Spool
from cutoff_tests.results.finding import finding_of
from cutoff_tests.results.gate import MIN_SCORED, ROUNDING, Comparison, compare
from cutoff_tests.results.scores import SCORES, plain_trials
from cutoff_tests.results.validity import invalid_reasons, lone_shard

PASSED, WORSE, INVALID = 0, 1, 3
SAME_PROMPT = (
    "sends the same prompt at every cutoff, so the model is not told the date. "
    "Use {{ last_day | words }} for the last day that it may know."
)
_MOST_BROKEN = 0.1


@dataclass(frozen=True, slots=True)
class Decision:
    code: int
    headline: str
    reasons: tuple[str, ...] = ()
    """One line for each cause of a code other than 0."""
    comparison: Comparison | None = None
    """None with no baseline, for an invalid run, and for a lone shard."""
    gated: bool = True
    """False when nothing was set that could fail the run. The headline is then the run's finding."""


def decide(run: Run, baseline: Run | None = None) -> Decision:
    """Decides the exit code by the run's own settings. The baseline must have been judged as the run was."""
    if invalid := invalid_reasons(run):
        return Decision(INVALID, "The run is not valid.", invalid)
    shard, floor = lone_shard(run), run.settings.get("min_score")
    tolerance = run.settings.get("tolerance", Settings.tolerance)
    comparison = compare(baseline, run, tolerance) if baseline and not shard else None
    failures = {
        "a missed floor": _missed_floor(run, floor) if floor is not None and not shard else [],
        "a broken format": _broken_formats(run),
        "snapshot drift": [f"Snapshot drift: {snapshot}" for snapshot in run.drift],
        "--strict-trials": _strict_failures(run) if run.settings.get("strict_trials") else [],
    }
    if shard and not any(failures.values()):
        return Decision(PASSED, f"Shard {shard} is scored but not gated: `cutoff merge` gates the whole run.")
    if comparison or floor is not None or any(failures.values()):
        decision = decision_from(comparison, failures, floor)
    else:
        decision = Decision(PASSED, finding_of(run).text, gated=False)
    same = (f"{name} {SAME_PROMPT}" for name in plain_trials(run) if _has_one_prompt(run, name))
    return replace(decision, headline=" ".join([decision.headline, *same]))


def _has_one_prompt(run: Run, strategy: str) -> bool:
    """Whether cases were asked at several cutoffs, and each got the same messages at all of them."""
    first: dict[str, object] = {}
    repeated = False
    for trial in Spool.of(run.outcomes).read((strategy, None)):
        if trial.turns:
            messages, repeated = [turn.messages for turn in trial.turns], repeated or trial.case in first
            if not messages[-1] or first.setdefault(trial.case, messages) != messages:
                return False
    return repeated


def _broken_formats(run: Run) -> list[str]:
    briefs = Spool.of(run.outcomes).briefs
    reasons = []
    for name, trials in plain_trials(run).items() if any(b.kept_format is False for b in briefs) else ():
        kept = [trial.kept_format for trial in trials if trial.kept_format is not None]
        if (broken := kept.count(False)) > _MOST_BROKEN * len(kept):
            reasons.append(
                f"{broken:,} of {len(kept):,} replies under {name} are not the JSON that it declares."
            )
    return reasons


def decision_from(
    comparison: Comparison | None, failures: dict[str, list[str]] | None = None, floor: float | None = None
) -> Decision:
    """`failures` holds the reasons for each cause of a failure other than the comparison."""
    causes = {cause: found for cause, found in (failures or {}).items() if found}
    reasons = (
        *(comparison.reasons if comparison else ()),
        *(line for found in causes.values() for line in found),
    )
    if comparison and comparison.verdict == "inconclusive":
        return Decision(
            INVALID, "The gate cannot tell whether the run is worse than its baseline.", reasons, comparison
        )
    if reasons:
        named = [*["a regression"] * bool(comparison and comparison.reasons), *causes]
        return Decision(WORSE, f"The gate failed: {' and '.join(named)}.", reasons, comparison)
    met = [_shown(comparison)] if comparison else []
    met += [] if floor is None else [f"every score meets the floor of {floor:.1%}"]
    caveats = comparison.caveats if comparison else ()
    return Decision(PASSED, " ".join([f"The gate passed: {', and '.join(met)}.", *caveats]), (), comparison)


def _shown(comparison: Comparison) -> str:
    if comparison.covered:
        return f"no score fell by {comparison.tolerance * 100:g} points or more"
    return "no regression was found"


def _strict_failures(run: Run) -> list[str]:
    briefs = Spool.of(run.outcomes).briefs
    if briefs and all(brief.skipped for brief in briefs) and not lone_shard(run):
        return ["No trial was scored, because the model knows none of the changes."]
    failed = (outcome.id for outcome in run.outcomes if outcome.side and not outcome.passed)
    first = next(failed, None)
    return [f"{1 + sum(1 for _ in failed):,} of the trials did not pass, such as {first}."] if first else []


def _missed_floor(run: Run, floor: float) -> list[str]:
    strategies = plain_trials(run)
    missed = [] if strategies else [f"No strategy was scored, so none meets the floor of {floor:.1%}."]
    for strategy, outcomes in strategies.items():
        score, asked = SCORES["score"].of(outcomes), len({outcome.case for outcome in outcomes})
        if score.value is None:
            missed.append(f"{strategy} has no score to meet the floor of {floor:.1%}: {score.reason}.")
        elif score.value < floor - ROUNDING:
            missed.append(f"score of {strategy} is {score.value:z.1%}, under the floor of {floor:.1%}.")
        elif score.cases < MIN_SCORED * asked:
            missed.append(
                f"score of {strategy} rests on {score.cases:,} of the {asked:,} cases asked. "
                "--min-score needs a quarter of them: use cases whose changes the model knows."
            )
    return missed
