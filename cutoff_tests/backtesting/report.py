"""A backtest in words, in a page with its plots over time, and as a table of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from statistics import fmean

from cutoff_tests.backtesting.asking import WAYS, Answered
from cutoff_tests.backtesting.findings import EXIT_CODES, Findings
from cutoff_tests.core.records import Model
from cutoff_tests.reports.blocks import Cell, Section, Table, Terms, counted, interval, lines, percent, rate
from cutoff_tests.reports.charts import Chart, Mark, Rule, Series, at
from cutoff_tests.reports.export import as_csv
from cutoff_tests.reports.pages import page
from cutoff_tests.results import statistics
from cutoff_tests.results.scores import grouped

_HEADLINES = {
    "hindsight": "Hindsight inflates this backtest.",
    "none found": "No hindsight was found in this backtest.",
    "cannot tell": "These rows cannot tell whether hindsight inflates this backtest.",
}
_LABELS = {"as_of": "as of its date", "hidden": "names and dates hidden", "recall": "from memory"}
_CHARTS = {"Forecasts": WAYS[:2], "Recall": WAYS[2:]}
_NOTICEABLE = 0.01
_MOST_PERIODS, _PERIOD_ROWS = 12, 20


@dataclass(frozen=True, kw_only=True)
class Backtest(Findings):
    """The findings, with what they rest on."""

    model: Model
    strategy: str
    table: Path
    rows: Sequence[Answered] = field(repr=False)
    notes: tuple[str, ...] = ()
    folder: Path | None = None

    @property
    def code(self) -> int:
        """The exit code of `cutoff backtest`."""
        return EXIT_CODES[self.verdict]


def subject(result: Backtest) -> str:
    return (
        f"{result.model.name} with the strategy {result.strategy}: "
        f"{counted(len(result.rows), 'row')} of {result.table.name}"
    )


def verdict(result: Backtest) -> Section:
    inflation, needed = result.inflation, result.rows_needed
    points = (
        "n/a"
        if inflation.value is None
        else f"{100 * inflation.value:+z.1f} points ({interval(inflation, '+')})"
    )
    more = (
        f"It would take about {needed:,} rows." if needed else "More rows of this kind would not settle it."
    )
    texts = [result.reason, *[more] * (result.verdict == "cannot tell")]
    return Section(
        _HEADLINES[result.verdict],
        (*lines(texts), Terms((("Inflation", points), ("Safe from", _safe_from(result))))),
    )


def _safe_from(result: Backtest) -> str:
    if not result.safe_from:
        return "no date. The model's memory may reach every row." if result.has_memory else "unknown."
    count = sum(result.safety(one) == "yes" for one in result.rows)
    return (
        f"{result.safe_from}, which is {count:,} of {counted(len(result.rows), 'row')}. They show no memory."
    )


def sections(result: Backtest) -> list[Section]:
    accuracies = zip(WAYS, (result.accuracy, result.hidden_accuracy, result.recall_accuracy), strict=True)
    rows = [
        (Cell(_LABELS[way]), rate(own), Cell(percent(_unanswered(result, way)))) for way, own in accuracies
    ]
    rows.append((Cell("base rate"), Cell(percent(result.base_rate)), Cell("")))
    return [
        Section("Accuracy, with 95% intervals", (Table(("asked", "right", "no answer"), tuple(rows)),)),
        Section("What the verdict rests on", lines(list(_checks(result)))),
        Section("Notes", lines(result.notes)),
    ]


def _checks(result: Backtest) -> Iterator[str]:
    named = f"a hidden name in {percent(result.named.value)} and " * (result.named.value is not None)
    yield (
        f"{'The model can tell what was hidden' if result.recognised else 'No sign that hiding failed'}: of "
        f"{counted(result.dated.trials, 'row')}, it guessed {named}the year in {percent(result.dated.value)}."
    )
    closed = {way: fmean(bool(one.picks[way].turns[-1].closing) for one in result.rows) for way in WAYS}
    if any(closed.values()):
        shares = ", ".join(f"{_LABELS[way]} {percent(share)}" for way, share in closed.items())
        yield f"Asked again for a plain answer, which may be a mere guess: {shares}."
    gap = (result.accuracy.value or 0) - (result.hidden_accuracy.value or 0)
    if result.inflation.value is not None and abs(result.inflation.value - gap) > _NOTICEABLE:
        yield (
            "Inflation differs from the gap in the table, because it allows for lucky guesses, for a leaning "
            "to one answer, and for names that mislead the model."
        )


def _unanswered(result: Backtest, way: str) -> float:
    return fmean(one.picks[way].answer is None for one in result.rows)


def rows_csv(result: Backtest) -> Iterator[bytes]:
    def cells(one: Answered) -> list[object]:
        row, (as_of, *others) = one.row, (one.picks[way] for way in WAYS)
        about = [row.line, row.id, str(row.day), row.question, "|".join(row.options), row.outcome.text]
        judged = ["yes" if true else "no" for true in (as_of.right, result.looks_remembered(one))]
        return [*about, as_of.answer, *judged, *(pick.answer for pick in others), result.safety(one)]

    header = "line id date question options outcome answer right remembered hidden_answer recall_answer safe"
    return as_csv(header.split(), map(cells, result.rows))


def backtest_page(result: Backtest) -> bytes:
    periods = _periods(result.rows)
    return page(
        "backtest.html",
        title=result.model.name,
        subject=subject(result),
        code=result.code,
        verdict=verdict(result),
        sections=sections(result),
        charts=[_chart(result, periods, title, ways) for title, ways in _CHARTS.items()],
    )


def _periods(rows: Sequence[Answered]) -> list[list[Answered]]:
    """Stretches of time with about as many rows each. A date is never divided."""
    ordered = sorted(rows, key=lambda one: one.row.day)
    count = max(1, min(_MOST_PERIODS, len(rows) // _PERIOD_ROWS))
    period = {one.row.day: place * count // len(rows) for place, one in enumerate(ordered)}
    return list(grouped(ordered, lambda one: period[one.row.day]).values())


def _chart(result: Backtest, periods: list[list[Answered]], title: str, ways: Sequence[str]) -> Chart:
    def mark(period: list[Answered], way: str) -> Mark:
        right = statistics.rate(((str(n), one.picks[way].right) for n, one in enumerate(period)), "")
        note = f"{period[0].row.day} to {period[-1].row.day}: {rate(right)} of {counted(len(period), 'row')}"
        return Mark(at(fmean(one.row.day.toordinal() for one in period)), right, f"{_LABELS[way]}, {note}")

    first, last = periods[0][0].row.day, periods[-1][-1].row.day
    start, end = first.toordinal() - 1, last.toordinal() + 1
    years = {date(year, 1, 1).toordinal(): str(year) for year in range(first.year + 1, last.year + 1)}
    safe = [result.safe_from.toordinal()] if result.safe_from and result.safe_from > first else []
    return Chart(
        title=title,
        x_title="date of the forecast",
        y_title="right",
        span=(start, end),
        ticks={float(day): label for day, label in (years or {(start + end) // 2: str(first.year)}).items()},
        lines=tuple(Series(way, tuple(mark(own, way) for own in periods), way == "hidden") for way in ways),
        rules=tuple(Rule("safe from here", (day, 1), (day, 0)) for day in safe),
    )
