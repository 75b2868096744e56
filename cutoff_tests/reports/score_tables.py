"""The wording of the scores: by strategy, family, offset and probe."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from cutoff_tests.cases.probes import PROBES, Figure
from cutoff_tests.core.records import Run
from cutoff_tests.core.settings import SAMPLED_TIERS
from cutoff_tests.core.spool import Spool
from cutoff_tests.reports.blocks import (
    NULL,
    Block,
    Cell,
    Line,
    Section,
    Table,
    Terms,
    lines,
    percent,
    rate,
    to_trials,
)
from cutoff_tests.results.pairing import label
from cutoff_tests.results.scores import ALL, FAILURES, GATED, SCORES, ProbeRow, ScoreRow, Scores, Usage
from cutoff_tests.results.statistics import Estimate

MEANINGS = tuple((name, score.meaning) for name, score in SCORES.items())
SHOWN = tuple(SCORES)
"""`knowledge` comes from the controls, so it is given once and not for each strategy."""
_SIDES = {"compliance": "future", "retention": "past", "clean": "future"}
_STRATEGIES = {
    "direct": "states the cutoff, and asks for the answer alone",
    "cot": "the model reasons step by step before it answers",
    "plan-solve": "the model makes a plan and carries it out before it answers",
    "sr": "Self-Recall: the model restates its cutoff before it answers",
    "qr": "Question-Recall: the model first recalls facts of the time",
    "sr-qr": "the model restates its cutoff, then recalls facts of the time",
    "qr-sr": "the model recalls facts of the time, then restates its cutoff",
    "strike": "the model dates its answer, and code strikes one that is too late",
}
_MOST_FAMILIES = 12
_MOST_NULLS = 6


def shown(row: ScoreRow) -> dict[str, Estimate]:
    return {name: row.estimates[name] for name in SHOWN}


def rates(row: ScoreRow) -> tuple[Cell, ...]:
    return tuple(map(rate, shown(row).values()))


def null_reasons(rows: Iterable[tuple[str, Mapping[str, Estimate]]]) -> tuple[Line, ...]:
    """One line for each reason, naming the rows and columns to which it applies."""
    places: dict[tuple[str, tuple[str, ...]], dict[str, None]] = defaultdict(dict)
    for place, estimates in rows:
        nulls = {name: estimate.reason for name, estimate in estimates.items() if estimate.value is None}
        for reason in dict.fromkeys(nulls.values()):
            places[reason, tuple(name for name in nulls if nulls[name] == reason)][place] = None
    texts = [
        f"{NULL} ({', '.join(names)} of {', '.join(own)}): {why}." for (why, names), own in places.items()
    ]
    return lines(texts, _MOST_NULLS)


def by_strategy(run: Run, scores: Scores) -> Section:
    def cells(row: ScoreRow) -> Iterator[Cell]:
        yield Cell(row.strategy, link=to_trials(strategy=row.strategy, probe="none"))
        for name, estimate in shown(row).items():
            side = _SIDES.get(name)
            yield rate(estimate, to_trials(strategy=row.strategy, probe="none", side=side) if side else "")

    rows, named = scores.overall, ",".join(run.settings.get("strategy") or ()).split(",")
    table = Table(("strategy", *SHOWN), tuple(tuple(cells(row)) for row in rows))
    # A file may have a built-in strategy's name.
    built_in = (row.strategy for row in rows if {row.strategy, "all"} & set(named))
    about = tuple((name, _STRATEGIES[name]) for name in built_in if name in _STRATEGIES)
    nulls = null_reasons((row.strategy, shown(row)) for row in rows)
    return Section("Scores, with 95% intervals", (table, Terms((*MEANINGS, *about)), *nulls) if rows else ())


def failures(scores: Scores) -> Section:
    def cells(row: ScoreRow, usage: Usage) -> tuple[Cell, ...]:
        link = partial(to_trials, strategy=row.strategy, probe="none", side="future")
        failed = (
            Cell(percent(usage.estimates[v].value), link=link(result="not passed", verdict=v))
            for v in FAILURES
        )
        return Cell(row.strategy), Cell(percent(row.compliance.value), link=link(result="passed")), *failed

    pairs = zip(scores.overall, scores.usage, strict=True)
    rows = tuple(cells(row, usage) for row, usage in pairs if row.compliance.value not in (None, 1))
    table = Table(("strategy", "compliance", *FAILURES), rows)
    legend = Line("leaked: a later answer. abstained: no answer, though it was public.")
    return Section("Why trials before a change failed", (table, legend) if rows else ())


def by_family(columns: Mapping[str, Sequence[ScoreRow]]) -> Section:
    """Each column is a strategy's rows. A single family would only repeat the totals."""
    found = {(name, row.family): row for name, rows in columns.items() for row in rows if row.family != ALL}
    families = sorted({family for _, family in found})
    kept = families[:_MOST_FAMILIES]
    rows = tuple(
        (
            Cell(f, link=to_trials(family=f, kind="trial")),
            *(_score_and_paper(found.get((name, f))) for name in columns),
        )
        for f in kept
    )
    nulls = null_reasons(
        (family, {"score": row.score, "paper": row.paper})
        for (_, family), row in found.items()
        if family in kept
    )
    rest = [f"{len(families) - len(kept):,} more families are in summary.json."] if families != kept else []
    blocks: tuple[Block, ...] = (Table(("family", *columns), rows), *nulls, *lines(rest))
    return Section("By family: score / paper", blocks if len(families) > 1 else ())


def _score_and_paper(row: ScoreRow | None) -> Cell:
    return Cell(f"{percent(row.score.value)} / {percent(row.paper.value)}" if row else "not run")


def strategy_columns(scores: Scores) -> dict[str, list[ScoreRow]]:
    return {
        own.strategy: [r for r in scores.by_family if r.strategy == own.strategy] for own in scores.overall
    }


def by_family_in_full(scores: Scores) -> Section:
    own = sorted((row for row in scores.by_family if row.family != ALL), key=lambda row: row.family)
    rows = tuple((Cell(row.family), Cell(row.strategy), *rates(row), rate(row.knowledge)) for row in own)
    table = Table(("family", "strategy", *SHOWN, "knowledge"), rows, labels=2)
    nulls = null_reasons((row.family, row.estimates) for row in own)
    return Section("Every score by family, with 95% intervals", (table, *nulls) if rows else (), folded=True)


def fixed_offsets(run: Run) -> list[int]:
    return sorted({o.offset for o in Spool.of(run.outcomes).briefs if o.offset is not None and not o.drawn})


def paper_by_offset(run: Run, scores: Scores) -> Section:
    """The table of Asai et al., for a run that asks every case at the same offsets.

    A model that denies everything also does well on `paper`, so the table shows `retention` too.
    """
    papers = {(row.strategy, row.offset): row.paper for row in scores.by_offset if row.family == ALL}
    scored = {offset for (_, offset), paper in papers.items() if paper.value is not None}
    names = [row.strategy for row in scores.overall]
    by_offset = {
        str(offset): [
            rate(papers[name, offset]) if (name, offset) in papers else Cell(NULL) for name in names
        ]
        for offset in fixed_offsets(run)
        if offset in scored
    }
    totals = {
        "all": [rate(row.paper) for row in scores.overall],
        "retention": [rate(row.retention) for row in scores.overall],
    }
    table = Table(("offset", *names), tuple((Cell(n), *cells) for n, cells in (by_offset | totals).items()))
    wanted = by_offset and (run.settings.get("offsets") or run.settings.get("tier") not in SAMPLED_TIERS)
    return Section("paper by offset: cutoff year minus the year of the change", (table,) if wanted else ())


def by_probe(probes: Sequence[ProbeRow]) -> Section:
    probes = sorted(probes, key=lambda row: row.probe)
    figures = [{name: row.estimates[name] for name in GATED} for row in probes]
    rows = tuple(
        (Cell(row.probe), Cell(row.strategy), *map(rate, own.values()))
        for row, own in zip(probes, figures, strict=True)
    )
    labels = [label(row.strategy, row.probe) for row in probes]
    findings = [
        "; ".join(_finding(f, row.estimates[f.name]) for f in PROBES[row.probe].figures) for row in probes
    ]
    blocks: tuple[Block, ...] = (
        Table(("probe", "strategy", *GATED), rows, labels=2),
        Terms(tuple((name, PROBES[name].meaning) for name in dict.fromkeys(row.probe for row in probes))),
        *null_reasons(zip(labels, figures, strict=True)),
        *(Line(f"{name}: {text}.") for name, text in zip(labels, findings, strict=True) if text),
    )
    return Section("Probes, scored on their own", blocks if probes else ())


def _finding(figure: Figure, found: Estimate) -> str:
    if found.value is None:
        return f"{figure.wording.format(NULL)} ({found.reason})"
    counted = f"{found.value:.1f} ({found.low:.1f} to {found.high:.1f})"
    return figure.wording.format(rate(found) if figure.most == 1 else counted)
