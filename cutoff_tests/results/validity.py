"""Whether a run can be believed. An invalid one exits 3, and can neither pass nor be accepted."""

from collections import Counter

from cutoff_tests.core.records import Asked, Run, Verdict

MAX_UNREADABLE = 0.1
_QUOTED = 300


def invalid_reasons(run: Run) -> tuple[str, ...]:
    """One line for each cause, with its remedy. Nothing for a valid run."""
    return (*incomplete_reasons(run), *_unreadable([*run.controls, *run.outcomes]), *_no_opinion(run))


def incomplete_reasons(run: Run) -> tuple[str, ...]:
    """The causes that finishing or repeating the run can remove."""
    judged = [outcome.opinion.error for outcome in run.outcomes if run.judge and outcome.opinion]
    asked = [record.error for record in (*run.controls, *run.outcomes)]
    return (*run.faults, *_missing(run), *_errors("back end", asked), *_errors("second judge", judged))


def lone_shard(run: Run) -> str | None:
    """For example "2/4", when the run is one of several parts."""
    index, count = run.settings.get("shard") or (1, 1)
    return f"{index}/{count}" if count > 1 else None


def _missing(run: Run) -> list[str]:
    missing = run.expected - len({outcome.id for outcome in run.outcomes})
    if missing <= 0:
        return []
    return [f"{missing:,} of {run.expected:,} trials are missing. Finish the run with --resume."]


def _errors(who: str, records: list[str | None]) -> list[str]:
    errors = Counter(error for error in records if error is not None)
    if not errors:
        return []
    commonest = " ".join(errors.most_common(1)[0][0].split())[:_QUOTED]
    return [
        f"The {who} failed on {errors.total():,} of {len(records):,} trials and controls, most often "
        f'with "{commonest}". Remove the cause, then finish the run with --resume.'
    ]


def _no_opinion(run: Run) -> list[str]:
    opinions = [outcome.opinion for outcome in run.outcomes if outcome.opinion and not outcome.opinion.error]
    if (unusable := sum(opinion.leaks is None for opinion in opinions)) <= MAX_UNREADABLE * len(opinions):
        return []
    return [
        "The second judge gave neither a No nor a real quote for "
        f"{unusable:,} of {len(opinions):,} trials, which "
        "is over a tenth. Choose a larger --judge."
    ]


def _unreadable(records: list[Asked]) -> list[str]:
    replies = sum(record.verdict is not None for record in records)
    unreadable = [record for record in records if record.verdict == Verdict.UNREADABLE]
    if len(unreadable) <= MAX_UNREADABLE * replies:
        return []
    cut = Counter(record.truncated for record in unreadable)
    remedy = "Read some in report.html, then try --guided, another strategy or a larger model."
    if cut["thinking"]:
        remedy = f"{cut['thinking']:,} were cut off while thinking: raise --max-tokens."
    elif cut["reply"] >= len(unreadable) / 2:
        remedy = f"{cut['reply']:,} were cut off before the answer: raise --max-tokens."
    return [f"{len(unreadable):,} of {replies:,} replies are unreadable, which is over a tenth. {remedy}"]
