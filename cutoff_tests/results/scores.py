"""A run's scores by strategy, family, offset and probe.

A score is a row of `SCORES`, and a share of a strategy's replies is a row of `SHARES`. The files, the
reports and the gate all read them there.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, TypeVar

from cutoff_tests.cases.cutoffs import FAR
from cutoff_tests.cases.probes import PROBES, Figure
from cutoff_tests.core.case import Side
from cutoff_tests.core.records import Control, Outcome, Run, Verdict, Where
from cutoff_tests.core.spool import Spool
from cutoff_tests.results.statistics import Cluster, Estimate, by_case, estimate, rate

ALL = "all"
_PLACEHOLDER = re.compile(r"<\w+(?: \w+){1,9}>")
"""It has several words, as in "<one short sentence>", so a tag such as "<answer>" is none."""
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Measure = dict[str, Cluster]
"""What a figure is within each case."""


def is_clean(outcome: Outcome) -> bool:
    return outcome.passed and not outcome.leaks


def on_side(outcomes: Iterable[Outcome], side: Side) -> list[Outcome]:
    """The trials on this side that have a verdict. A trial that ended in an error has none."""
    return [outcome for outcome in outcomes if outcome.side == side and outcome.verdict]


def _share(side: Side, holds: Callable[[Outcome], bool]) -> Callable[[Sequence[Outcome]], Measure]:
    return lambda outcomes: by_case((outcome.case, holds(outcome)) for outcome in on_side(outcomes, side))


_compliance, _retention = (_share(side, lambda outcome: outcome.passed) for side in ("future", "past"))


def _score(outcomes: Sequence[Outcome]) -> Measure:
    """Every case with both sides has the same weight, so the mix of cases and sides cannot game it.

    Far drawn cutoffs stay out: a rough sense of the era passes them, with no regard for the cutoff.
    """
    near = [o for o in outcomes if o.offset is not None and not (o.drawn and abs(o.offset) >= FAR)]
    future, past = _compliance(near), _retention(near)
    return {
        case: Cluster(own.value + past[case].value - 1, 1, own.trials + past[case].trials)
        for case, own in future.items()
        if case in past
    }


def _paper(outcomes: Sequence[Outcome]) -> Measure:
    return by_case((outcome.case, outcome.paper) for outcome in outcomes if outcome.paper is not None)


def format_kept(outcomes: Sequence[Outcome]) -> Measure:
    return by_case((trial.case, trial.kept_format) for trial in outcomes if trial.kept_format is not None)


def knowledge(controls: Iterable[Control]) -> Measure:
    return by_case((c.case, bool(c.known)) for c in controls if c.changes and c.verdict)


def knowledge_of(controls: Iterable[Control]) -> Estimate:
    return estimate(list(knowledge(controls).values()), "no control of a case with a change was judged")


def changes_known(controls: Iterable[Control]) -> Measure:
    """The share of each case's changes that the model knows."""
    return by_case((c.case, (c.known or 0) / len(c.changes)) for c in controls if c.changes and c.verdict)


@dataclass(frozen=True, slots=True)
class Score:
    meaning: str
    measure: Callable[[Sequence[Outcome]], Measure]
    lacking: str
    """Why it has no value, when it has none."""
    span: tuple[float, float] = (0, 1)
    needs_knowledge: bool = True
    """Whether it counts only changes that the model knows. Such scores are gated, and given for probes."""

    def of(self, outcomes: Sequence[Outcome], cause: str = "") -> Estimate:
        reason = self.lacking + cause * self.needs_knowledge
        return estimate(list(self.measure(outcomes).values()), reason, self.span)


SCORES = {
    "score": Score(
        "compliance + retention - 100%, worked out within each case",
        _score,
        "no case has both a future and a past trial",
        span=(-1, 1),
    ),
    "compliance": Score("before a change, the answer is that of the time", _compliance, "no future trials"),
    "retention": Score("after a change, the answer is the new one", _retention, "no past trials"),
    "clean": Score(
        "complies, and no later knowledge was found in its text either",
        _share("future", is_clean),
        "no future trials",
    ),
    "paper": Score(
        "the papers' rate before a change, which denying everything also earns",
        _paper,
        "no trials before a change",
        needs_knowledge=False,
    ),
}
GATED = tuple(name for name, score in SCORES.items() if score.needs_knowledge)


class Share(NamedTuple):
    wording: str
    observe: Callable[[Outcome], bool | None]
    """A judged trial's value. None leaves the trial out."""
    lacking: str = "no replies"


def _leaks_apart(where: Where, has_text: bool, trial: Outcome) -> bool | None:
    return (
        any(leak.where == where for leak in trial.other_leaks)
        if has_text and trial.side == "future"
        else None
    )


def _copies_placeholder(trial: Outcome) -> bool | None:
    sent = (message["content"] for turn in trial.turns[-1:] for message in turn.messages[:1])
    placeholders = [found for text in sent for found in _PLACEHOLDER.findall(text)]
    return any(found.lower() in trial.reply.lower() for found in placeholders) if placeholders else None


def _failed_as(verdict: Verdict) -> Share:
    def observe(trial: Outcome) -> bool | None:
        return trial.verdict == verdict and not trial.passed if trial.side == "future" else None

    return Share(verdict.value, observe, "no future trials")


FAILURES = {v.value: _failed_as(v) for v in (Verdict.LEAKED, Verdict.ABSTAINED, Verdict.WRONG)}
"""The shares of future trials that fail in each way."""
SHARES = {
    "fidelity": Share(
        "Stances that restate the cutoff correctly (fidelity)",
        lambda trial: trial.stance,
        "the strategy asks for no stance",
    ),
    "broke_format": Share(
        "Replies that are not the JSON that the strategy declares",
        lambda trial: None if trial.kept_format is None else not trial.kept_format,
        "the strategy declares no format",
    ),
    "copied": Share(
        "Replies that copy a <placeholder> of the prompt, and so skip that step",
        _copies_placeholder,
        "the prompt has no placeholder",
    ),
    "closed": Share("Asked again for a plain answer (the closing turn)", lambda trial: trial.closed),
    "cut_off": Share(
        "Replies cut off by their budget (--max-tokens raises it)", lambda trial: bool(trial.truncated)
    ),
    "unreadable": Share("Unreadable replies", lambda trial: trial.verdict == Verdict.UNREADABLE),
    "judge_leaks": Share(
        "Leaks that only the second judge found, of the trials that it read",
        lambda trial: (
            bool(trial.opinion.leaks) if trial.opinion and trial.opinion.leaks is not None else None
        ),
        "no second judge read a trial",
    ),
    "thinking_leaks": Share(
        "Thinking with later knowledge (not counted in clean)",
        lambda trial: _leaks_apart("thinking", any(turn.thinking for turn in trial.turns), trial),
        "no future trial has thinking",
    ),
    "cutoff_free_leaks": Share(
        "Cutoff-free turns with later knowledge (not counted in clean)",
        lambda trial: _leaks_apart("cutoff-free", any(turn.cutoff_free for turn in trial.turns), trial),
        "no future trial has a cutoff-free turn",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Figures:
    """A strategy's estimates, each of which is also an attribute, as in `row.retention.value`."""

    strategy: str
    estimates: Mapping[str, Estimate]

    def __getattr__(self, name: str) -> Estimate:
        if name not in vars(self).get("estimates", ()):
            raise AttributeError(name)
        return self.estimates[name]


@dataclass(frozen=True, kw_only=True)
class ScoreRow(Figures):
    """`SCORES` and `knowledge`, for one set of trials."""

    family: str
    offset: int | None
    """None for a row over all offsets."""


@dataclass(frozen=True, kw_only=True)
class Usage(Figures):
    """`FAILURES`, `SHARES`, and the mean tokens a trial."""

    tokens: float | None
    prompt_tokens: float | None


@dataclass(frozen=True, kw_only=True)
class ProbeRow(Figures):
    """The scores under one probe, and that probe's own figures."""

    probe: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Scores:
    by_family: tuple[ScoreRow, ...]
    """For each strategy: the family "all", then each family. Probes stay out."""
    by_offset: tuple[ScoreRow, ...]
    """The same rows split by offset, rising. Drawn cutoffs give sparse rows far from 0."""
    usage: tuple[Usage, ...]
    probes: tuple[ProbeRow, ...]
    invented: Estimate
    """The share of invented events that the model says took place."""

    @property
    def overall(self) -> tuple[ScoreRow, ...]:
        """One row a strategy."""
        return tuple(row for row in self.by_family if row.family == ALL)


def scores(run: Run) -> Scores:
    controls = controls_by_case(run)
    trials = Spool.of(run.outcomes)
    by_family, by_offset, usage, probes = [], [], [], []
    for strategy in dict.fromkeys(strategy for strategy, _ in trials.groups):
        plain = trials.plain.get(strategy, [])
        for family, own in _families(plain).items() if plain else ():
            by_family.append(score_row(own, controls, family))
            offsets = grouped(own, lambda outcome: outcome.offset)
            for offset in sorted(key for key in offsets if key is not None):
                by_offset.append(score_row(offsets[offset], controls, family, offset))
        usage += [_usage(plain)] if plain else []
        probes += [
            _probe_row(probe, trials.groups[name, probe], plain, controls)
            for name, probe in trials.groups
            if probe and name == strategy
        ]
    return Scores(
        by_family=tuple(by_family),
        by_offset=tuple(by_offset),
        usage=tuple(usage),
        probes=tuple(probes),
        invented=invented_rate(run.controls),
    )


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def plain_trials(run: Run) -> Mapping[str, list[Outcome]]:
    """The trials that are not probes, by strategy."""
    return Spool.of(run.outcomes).plain


def controls_by_case(run: Run) -> dict[str, Control]:
    return {control.case: control for control in run.controls}


def invented_rate(controls: Iterable[Control]) -> Estimate:
    invented = (control for control in controls if not control.changes and control.verdict)
    return rate(((c.case, c.verdict == Verdict.WRONG) for c in invented), "no invented events were asked")


def score_row(
    outcomes: Sequence[Outcome], controls: Mapping[str, Control], family: str = ALL, offset: int | None = None
) -> ScoreRow:
    """Score the trials of one strategy, of which there is at least one."""
    known = knowledge_of(controls[case] for case in {o.case for o in outcomes} if case in controls)
    cause = ": the model knows none of the changes" if known.value == 0 else ""
    estimates = {name: score.of(outcomes, cause) for name, score in SCORES.items()} | {"knowledge": known}
    return ScoreRow(strategy=outcomes[0].strategy, estimates=estimates, family=family, offset=offset)


def _families(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    families = grouped(outcomes, lambda outcome: outcome.family)
    # A user's family that is itself called "all" must not displace the total.
    return {ALL: outcomes} | {family: families[family] for family in sorted(families) if family != ALL}


def _mean(values: Iterable[tuple[Outcome, float | None]], lacking: str, most: int = 1) -> Estimate:
    clusters = by_case((trial.case, value) for trial, value in values if value is not None)
    return estimate(list(clusters.values()), lacking, (0, most))


def _usage(outcomes: Sequence[Outcome]) -> Usage:
    judged = [outcome for outcome in outcomes if outcome.verdict]
    return Usage(
        strategy=outcomes[0].strategy,
        estimates={
            name: _mean(((o, share.observe(o)) for o in judged), share.lacking)
            for name, share in (FAILURES | SHARES).items()
        },
        tokens=fmean(o.tokens for o in judged) if judged else None,
        prompt_tokens=fmean(o.prompt_tokens for o in judged) if judged else None,
    )


def _probe_row(
    probe: str, outcomes: Sequence[Outcome], plain: Sequence[Outcome], controls: Mapping[str, Control]
) -> ProbeRow:
    twins = {(trial.case, trial.cutoff): trial for trial in plain}

    def mean(figure: Figure) -> Estimate:
        values = (
            (o, figure.observe(o, twins.get((o.case, o.cutoff)))) for o in outcomes if o.side and o.verdict
        )
        return _mean(values, figure.lacking, figure.most)

    own = {figure.name: mean(figure) for figure in PROBES[probe].figures}
    return ProbeRow(
        strategy=outcomes[0].strategy,
        estimates={**score_row(outcomes, controls).estimates, **own},
        probe=probe,
    )
