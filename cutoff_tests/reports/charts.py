"""Chart geometry, which templates/chart.svg draws.

The SVG is our own because it is drawn at the end of every run, where importing a plotting library would
cost more than the whole report, and because it must take its colours from the page's theme.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cutoff_tests.core.records import Outcome, Run
from cutoff_tests.reports.blocks import counted, rate
from cutoff_tests.reports.score_tables import fixed_offsets
from cutoff_tests.results.scores import ALL, ScoreRow, Scores, grouped, plain_trials, score_row
from cutoff_tests.results.statistics import Estimate

PERCENTS = {share / 4: f"{share * 25}%" for share in range(5)}
_LEFT, _TOP, _BOTTOM, _RIGHT = 58, 26, 46, 18
_TICK_ROOM = 34
_LINE = 16

_MOST_POINTS = 18
_LONGEST_LABEL = 36
_LETTER = 7


class Mark(NamedTuple):
    """A point in the data's units. Whatever has no interval has `low` and `high` at its value."""

    x: Estimate
    y: Estimate
    note: str
    """Shown on hover."""
    label: str = ""


class Series(NamedTuple):
    name: str
    marks: tuple[Mark, ...]
    second: bool = False
    """The second series differs in shape and dash as well as colour."""


class Rule(NamedTuple):
    """A dashed line, with its label at the start."""

    label: str
    start: tuple[float, float]
    end: tuple[float, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Chart:
    """The vertical axis always runs from 0% to 100%."""

    title: str
    x_title: str
    y_title: str
    span: tuple[float, float]
    ticks: Mapping[float, str]
    lines: tuple[Series, ...] = ()
    """Each is joined up, over a band for its intervals."""
    points: tuple[Mark, ...] = ()
    """Each has whiskers for its intervals, and its label in the right margin."""
    rules: tuple[Rule, ...] = ()
    shade: tuple[float, float] | None = None
    width: int = 500
    height: int = 280
    margin: int = _RIGHT

    def x(self, value: float) -> float:
        least, most = self.span
        return round(_LEFT + (value - least) / (most - least) * (self.width - _LEFT - self.margin), 1)

    def y(self, value: float) -> float:
        return round(_TOP + (1 - value) * (self.height - _TOP - _BOTTOM), 1)

    @property
    def spaced_ticks(self) -> dict[float, str]:
        """The ticks that have room for their labels."""
        kept: dict[float, str] = {}
        for value in sorted(self.ticks):
            if not kept or self.x(value) - self.x(max(kept)) >= _TICK_ROOM:
                kept[value] = self.ticks[value]
        return kept

    @property
    def labelled(self) -> list[tuple[Mark, float]]:
        """Each point with its label's height: as near its own as the other labels allow."""
        marks = sorted(self.points, key=lambda mark: -(mark.y.value or 0))
        placed, above = [], -float(_LINE)
        for index, mark in enumerate(marks):
            lowest = self.y(0) - _LINE * (len(marks) - 1 - index)
            above = max(above + _LINE, min(self.y(mark.y.value or 0), lowest))
            placed.append((mark, above))
        return placed


def at(value: float) -> Estimate:
    return Estimate(value, value, value, 0, 0)


def offset_charts(run: Run, scores: Scores) -> list[Chart]:
    """One for each strategy, since overlaid bands hide each other."""
    fixed = fixed_offsets(run)
    if not fixed:
        return []
    rows = {name: _by_offset(own, scores, fixed[0], fixed[-1]) for name, own in plain_trials(run).items()}
    offsets = sorted({offset for own in rows.values() for offset in own})
    names = {fixed[0] - 1: f"<{fixed[0]}", fixed[-1] + 1: f">{fixed[-1]}"}
    labels = {offset: names.get(offset, str(offset)) for offset in offsets}
    charts = (_offset_chart(strategy, own, labels) for strategy, own in rows.items())
    return [chart for chart in charts if chart.lines]


def _by_offset(trials: Sequence[Outcome], scores: Scores, first: int, last: int) -> dict[int, ScoreRow]:
    """Drawn cutoffs beyond the fixed offsets are too sparse to plot one by one, so each end is pooled."""
    own = (row for row in scores.by_offset if (row.strategy, row.family) == (trials[0].strategy, ALL))
    near = {row.offset: row for row in own if row.offset is not None and first <= row.offset <= last}
    far = (trial for trial in trials if trial.offset is not None and trial.offset not in near)
    ends = grouped(far, lambda trial: first - 1 if (trial.offset or 0) < first else last + 1)
    return near | {offset: score_row(pooled, {}) for offset, pooled in ends.items()}


def _offset_chart(strategy: str, rows: Mapping[int, ScoreRow], labels: Mapping[int, str]) -> Chart:
    places = {offset: place for place, offset in enumerate(labels)}

    def series(name: str) -> Series:
        found = ((offset, rows[offset].estimates[name]) for offset in labels if offset in rows)
        marks = (
            Mark(
                at(places[offset]),
                own,
                f"{name} at {labels[offset]}: {rate(own)}, {counted(own.trials, 'trial')}",
            )
            for offset, own in found
            if own.value is not None
        )
        return Series(name, tuple(marks), second=name == "retention")

    # Cutoffs given to the day can lie after the change within its own year, so 0 then has both sides.
    split = 0 in rows and rows[0].retention.value is not None
    boundary = places[0] if split else sum(offset <= 0 for offset in labels) - 0.5
    return Chart(
        title=strategy,
        x_title="offset: cutoff year minus the year of the change",
        y_title="pass rate",
        span=(-0.5, len(labels) - 0.5),
        ticks={places[offset]: label for offset, label in labels.items()},
        lines=tuple(own for own in map(series, ("compliance", "retention")) if own.marks),
        rules=(Rule("the change", (boundary, 1), (boundary, 0)),),
    )


def balance_chart(rows: Mapping[str, ScoreRow]) -> Chart | None:
    """Compliance against retention. The rows are keyed by their labels."""
    points = tuple(
        Mark(
            row.retention,
            row.compliance,
            f"{label}: compliance {rate(row.compliance)}, retention {rate(row.retention)}",
            label if len(label) <= _LONGEST_LABEL else f"...{label[3 - _LONGEST_LABEL :]}",
        )
        for label, row in rows.items()
        if row.compliance.value is not None and row.retention.value is not None
    )[:_MOST_POINTS]
    if not points:
        return None
    margin = 40 + _LETTER * max(len(point.label) for point in points)
    return Chart(
        title="Compliance against retention",
        x_title="retention",
        y_title="compliance",
        span=(0, 1),
        ticks=PERCENTS,
        points=points,
        rules=(Rule("", (0, 1), (1, 0)),),
        width=380 + margin,
        height=380,
        margin=margin,
    )
