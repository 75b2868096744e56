"""Whether a run can be believed. An invalid one exits 3, and can neither pass nor be accepted."""

from collections import Counter

from cutoff_tests.core.records import Asked, Run, Verdict

MAX_UNREADABLE = 0.1
_QUOTED = 300


def invalid_reasons(run: Run) -> tuple[str, ...]:
    """One line for each cause, with its remedy. Nothing for a valid run."""
    return (*incomplete_reasons(run), *_unreadable([*run.controls, *run.outcomes]))


def incomplete_reasons(run: Run) -> tuple[str, ...]:
    """The causes that finishing or repeating the run can remove."""
    return (*run.faults, *_missing(run), *_errors([*run.controls, *run.outcomes]))


def lone_shard(run: Run) -> str | None:
    """For example "2/4", when the run is one of several parts."""
    index, count = run.settings.get("shard") or (1, 1)
    return f"{index}/{count}" if count > 1 else None


def _missing(run: Run) -> list[str]:
    missing = run.expected - len({outcome.id for outcome in run.outcomes})
    if missing <= 0:
        return []
    return [f"{missing:,} of {run.expected:,} trials are missing. Finish the run with --resume."]


def _errors(records: list[Asked]) -> list[str]:
    errors = Counter(record.error for record in records if record.error is not None)
    if not errors:
        return []
    commonest = " ".join(errors.most_common(1)[0][0].split())[:_QUOTED]
    return [
        f"The back end failed on {errors.total():,} of {len(records):,} trials and controls, most often "
        f'with "{commonest}". Remove the cause, then finish the run with --resume.'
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
    elif cut["reply"] > len(unreadable) / 2:
        remedy = f"{cut['reply']:,} were cut off before the answer: raise --max-tokens."
    return [f"{len(unreadable):,} of {replies:,} replies are unreadable, which is over a tenth. {remedy}"]
