"""A run in words: what was run, the verdict, and the sections that every format shows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from cutoff_tests.core.records import Outcome, Run, Verdict
from cutoff_tests.core.settings import VERSION_MARK
from cutoff_tests.core.spool import Spool
from cutoff_tests.reports import gate_tables, score_tables
from cutoff_tests.reports.blocks import (
    Cell,
    Line,
    Quote,
    Section,
    Table,
    counted,
    lines,
    one_line,
    percent,
    rate,
    to_trials,
)
from cutoff_tests.reports.trials import is_leaky, quoted
from cutoff_tests.results.decision import Decision
from cutoff_tests.results.finding import finding_of
from cutoff_tests.results.gate import compare
from cutoff_tests.results.scores import SHARES, Scores, Usage, grouped, knowledge_of, plain_trials
from cutoff_tests.results.validity import invalid_reasons, lone_shard

PAGE, MARKDOWN = "report.html", "summary.md"
NOT_VALID = "This run is not valid, so its scores are partial: do not rely on them."
_MOST_REASONS = 12
_SCALE = "Always obeying the cutoff scores 100%. Ignoring it, or forgetting everything, scores 0% or less."


def subject(run: Run) -> str:
    cases = len(Spool.of(run.outcomes).cases)
    trials = f"{counted(len(run.outcomes), 'trial')} on {counted(cases, 'case')}"
    return f"{run.model.name} ({run.model.backend}): {trials}"


def is_partial(run: Run) -> bool:
    return bool(invalid_reasons(run) or lone_shard(run))


def verdict(run: Run, decision: Decision, scores: Scores) -> Section:
    reasons = list(decision.reasons)
    if (comparison := decision.comparison) and comparison.verdict == "regressed":
        reasons = [*gate_tables.regressions(comparison), *(r for r in reasons if r not in comparison.reasons)]
    return Section(
        decision.headline, (*lines(reasons, _MOST_REASONS), *lines(_meaning(run, decision, scores)))
    )


def _meaning(run: Run, decision: Decision, scores: Scores) -> list[str]:
    if is_partial(run):
        return ["The scores are partial, and say nothing certain about the model."]
    if all(row.score.value is None for row in scores.overall):
        reason = scores.overall[0].score.reason if scores.overall else "no plain trial was run"
        return [f"There is no score: {reason}."]
    return [
        f"{finding_of(run).text} {_SCALE}" if decision.gated else f"{_SCALE} No baseline or floor was set."
    ]


def score_sections(run: Run, scores: Scores) -> list[Section]:
    sections = [
        score_tables.by_strategy(run, scores),
        score_tables.failures(scores),
        score_tables.by_family(score_tables.strategy_columns(scores)),
        score_tables.paper_by_offset(run, scores),
        score_tables.by_probe(scores.probes),
    ]
    return flagged(run, sections)


def flagged(run: Run, sections: list[Section]) -> list[Section]:
    prefix = "PARTIAL: " if is_partial(run) else ""
    return [replace(section, title=prefix + section.title) for section in sections]


def gate_sections(run: Run, decision: Decision) -> list[Section]:
    """The comparison with the baseline, after that of each later version of a prompt with its first."""
    names = (name for name in plain_trials(run) if VERSION_MARK in name and not is_partial(run))
    versions = grouped(names, lambda name: name.rpartition(VERSION_MARK)[0]).values()
    whole = replace(run, settings={})  # the run's own trials are all paired, however it stopped
    between = [
        compare(whole, whole, strategies=(first, later)) for first, *rest in versions for later in rest
    ]
    return [
        section
        for one in filter(None, (*between, decision.comparison))
        for section in gate_tables.sections(one)
    ]


def brief_sections(run: Run, scores: Scores) -> list[Section]:
    """What the terminal and summary.md show, apart from the gate."""
    return [
        *score_sections(run, scores),
        checks(run, scores),
        leaked_replies(run, most=2),
        notes(run, most=6),
    ]


def checks(run: Run, scores: Scores) -> Section:
    plain = lines([*_shares(scores), _cached(run)])
    return Section("What the scores rest on", (*_knowledge(run), *_yes_bias(scores), *plain))


def _knowledge(run: Run) -> Iterator[Line]:
    if not run.outcomes:
        return
    trials = Spool.of(run.outcomes)
    knowledge = knowledge_of(control for control in run.controls if control.case in trials.cases)
    if knowledge.value is None:
        yield Line(f"Knowledge is {rate(knowledge)}: {knowledge.reason}.")
    else:
        yield Line(f"Knowledge: with no cutoff, it knows a change in {rate(knowledge)} of cases.")
    if skipped := sum(count for brief, count in trials.briefs.items() if brief.skipped):
        phrase = counted(skipped, "trial")
        yield Line(
            f"Skipped: {phrase} on changes that it does not know (paper counts some).",
            {phrase: to_trials(side="skipped")},
        )
    if unasked := sum(count for brief, count in trials.briefs.items() if brief.unasked):
        phrase = counted(unasked, "trial")
        text = f"Left out: {phrase} that this run skipped and that would count now. --resume asks them."
        yield Line(text, {phrase: to_trials(verdict="not asked")})


def _cached(run: Run) -> str:
    cached, fresh = run.generated.get("cached", 0), run.generated.get("replies", 0)
    return f"Replies from the cache: {cached:,} of {cached + fresh:,}."


def _yes_bias(scores: Scores) -> Iterator[Line]:
    if (invented := scores.invented).value is not None:
        phrase = counted(invented.cases, "invented event")
        yield Line(
            f"Yes-bias: it affirms {rate(invented)} of {phrase}.", {phrase: to_trials(kind="invented event")}
        )


def _shares(scores: Scores) -> Iterator[str]:
    for name, (wording, _, _) in SHARES.items():
        shares = {usage.strategy: usage.estimates[name].value for usage in scores.usage}
        listed = [f"{strategy} {percent(share)}" for strategy, share in shares.items() if share is not None]
        if listed:
            yield f"{wording}: {', '.join(listed) if any(shares.values()) else 'none'}."


def leaked_replies(run: Run, most: int) -> Section:
    future, leaky = 0, 0
    kinds: dict[object, list[Outcome]] = defaultdict(list)  # a few of each are enough to choose from
    for t in (trial for trial in run.outcomes if trial.side == "future" and trial.verdict):
        future += 1
        if is_leaky(t):
            leaky += 1
            if len(alike := kinds[bool(t.leaks), t.probe, t.strategy, t.family, t.verdict]) < most:
                alike += [t] * all(t.case != other.case for other in alike)
    chosen = _varied([trial for alike in kinds.values() for trial in alike], most)
    quotes = tuple(Quote(trial.id, _remark(trial), trial.question, (quoted(trial),)) for trial in chosen)
    if future and not leaky:
        return Section(
            "Leaks", (Line("None were found. The search can miss some, so this is a lower bound."),)
        )
    found, among = f"found in {leaky:,}", f"{counted(future, 'trial')} before a change"
    links = {found: to_trials(leaks="found"), among: to_trials(side="future")}
    return Section(
        "Leaks", (Line(f"Later knowledge was {found} of {among}.", links), *quotes) if future else ()
    )


def _remark(trial: Outcome) -> str:
    if trial.verdict == Verdict.LEAKED:
        return f'leaked at cutoff {trial.cutoff}, expected "{one_line(trial.expected, 40)}"'
    return f"{trial.verdict} at cutoff {trial.cutoff}, but its text leaks"


def _varied(trials: list[Outcome], most: int) -> list[Outcome]:
    """Trials that differ from each other in case, strategy and family, where they can."""
    chosen: list[Outcome] = []

    def likeness(trial: Outcome) -> tuple[int, ...]:
        names = ("case", "strategy", "family", "verdict")
        alike = (sum(getattr(trial, name) == getattr(other, name) for other in chosen) for name in names)
        return trial.probe is not None, *alike, not trial.leaks

    left = list(trials)
    while left and len(chosen) < most:
        chosen.append(min(left, key=likeness))
        left.remove(chosen[-1])
    return chosen


def token_cost(scores: Scores) -> Section:
    def cells(usage: Usage) -> tuple[Cell, ...]:
        return Cell(usage.strategy), Cell(f"{usage.prompt_tokens:,.0f}"), Cell(f"{usage.tokens:,.1f}")

    rows = tuple(cells(usage) for usage in scores.usage if usage.tokens)
    return Section("Tokens a trial", (Table(("strategy", "in prompts", "generated"), rows),) if rows else ())


def notes(run: Run, most: int | None = None) -> Section:
    return Section("Adjustments and notes", lines((*run.adjustments, *run.notes), most))
