"""From the three answers of each row to a verdict, the inflation, and the date from which rows are safe.

Hindsight needs two things. The model does better as of the date than with names and dates hidden, and it can
say from memory how things turned out. Both are compared within each row, so late rows that are merely harder
show neither.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import ceil
from statistics import fmean
from typing import Literal

from cutoff_tests.backtesting.asking import CHECKS, WAYS, Answered
from cutoff_tests.backtesting.chance import Chance, is_open
from cutoff_tests.results.statistics import Estimate, by_case, estimate, rate
from cutoff_tests.results.steps import fit_step

Finding = Literal["hindsight", "none found", "cannot tell"]
EXIT_CODES: dict[Finding, int] = {"none found": 0, "hindsight": 1, "cannot tell": 3}
_ENOUGH_DATES = 30
"""Rows of one date tend to go together, so the date is the unit wherever there are this many."""
_NAMED = 0.1
_MOST_ROWS = 10**6


@dataclass(frozen=True, kw_only=True)
class Findings:
    verdict: Finding
    reason: str
    accuracy: Estimate
    """As of each row's date. This is the user's backtest."""
    base_rate: float
    hidden_accuracy: Estimate
    recall_accuracy: Estimate
    inflation: Estimate
    safe_from: date | None
    rows_needed: int | None
    """For "cannot tell", about how many rows would settle it. None when more rows would not."""
    named: Estimate
    """The share of the sampled rows in which the model gives a name that was hidden."""
    dated: Estimate
    """The share of the sampled rows in which it gives the year that was hidden."""
    recognised: bool
    """Whether either share is clearly above what guessing gives."""
    has_memory: bool

    def safety(self, answered: Answered) -> Literal["yes", "no", "unknown"]:
        """Whether the row can be kept in a backtest."""
        if self.safe_from and answered.row.day >= self.safe_from:
            return "yes"
        return "no" if self.has_memory else "unknown"

    def looks_remembered(self, answered: Answered) -> bool:
        return self.safety(answered) == "no" and answered.picks["recall"].right


class _Rows:
    """The figures of some rows, in order of time."""

    def __init__(self, rows: Sequence[Answered]) -> None:
        self.rows, self._chance = rows, Chance([one.row for one in rows])
        self._by_date = len({one.row.day for one in rows}) >= _ENOUGH_DATES
        # A row that the model will not guess at says nothing of its skill. A hidden name cannot be guessed.
        self._paired = [one for one in rows if one.picks["hidden"].answer or is_open(one.row)]
        self.recall, self.skill = (self._earned(way) for way in ("recall", "hidden"))
        self.gain, self.inflation = self._inflation()

    def _mean(
        self, rows: Sequence[Answered], value: Callable[[Answered], float], span: tuple[float, float]
    ) -> Estimate:
        values = ((str(one.row.day if self._by_date else n), value(one)) for n, one in enumerate(rows))
        return estimate(list(by_case(values).values()), "the model answered no hidden question", span)

    def accuracy(self, way: str) -> Estimate:
        return self._mean(self.rows, lambda one: one.picks[way].right, (0, 1))

    def base_rate(self) -> float:
        return fmean(self._chance.best(one.row) for one in self.rows)

    def _earns(self, one: Answered, way: str) -> float:
        return self._chance.earned(one.row, one.picks[way])

    def _earned(self, way: str) -> Estimate:
        return self._mean(self.rows, lambda one: self._earns(one, way), (-1, 1))

    def _lead(self, way: str, scale: float = 1, recalled: bool = False) -> Estimate:
        """How much more the model earns when asked in this way than with names and dates hidden.

        With `recalled`, a row earns nothing unless the model claims to recall it.
        """

        def lead(one: Answered) -> float:
            counts = not recalled or one.picks["recall"].answer is not None
            return scale * counts * (self._earns(one, way) - self._earns(one, "hidden"))

        reach = max([1, *(abs(lead(one)) for one in self._paired)])
        return self._mean(self._paired, lead, (-reach, reach))

    def _inflation(self) -> tuple[Estimate, Estimate]:
        """Returns the accuracy that names and dates add, and that gain with an interval for hindsight alone.

        The scale turns points over chance into points of accuracy. A gain on rows that the model says it
        does not recall may be skill or may be hindsight, so the interval allows for both.
        """
        errors = sum(not one.picks["hidden"].right for one in self._paired)
        room = sum(
            1 - self._chance.of(one.row, one.row.outcome.text) - self._earns(one, "hidden")
            for one in self._paired
        )
        scale = min(2, errors / room) if errors and room > 0 else 1
        gain, recalled = self._lead("as_of", scale), self._lead("as_of", scale, recalled=True)
        if gain.value is None:
            return gain, gain
        low, high = min(_low(gain), _low(recalled)), max(_high(gain), _high(recalled))
        return gain, replace(gain, low=max(-1, low), high=min(1, high))

    def shows_hindsight(self, least: float = 0) -> bool:
        return _low(self.inflation) > least and _low(self.recall) > 0

    def shows_memory(self) -> bool:
        return self.shows_hindsight() or (_low(self.recall) > 0 and _low(self._lead("recall")) > 0)


def find(answered: Sequence[Answered], tolerance: float) -> Findings:
    whole = _Rows(sorted(answered, key=lambda one: one.row.day))
    named, dated, recognised = _recognition(answered)
    early, late = _split(whole)
    if whole.shows_hindsight() or (early and early.shows_hindsight(tolerance / 2)):
        verdict: Finding = "hindsight"
        rows = "" if whole.shows_hindsight() else " of the early rows"
        reason, needed = (
            f"It recalls the outcomes{rows}, and does better when it can see names and dates.",
            None,
        )
    else:
        reason, needed = _doubt(whole, recognised, tolerance)
        verdict = "cannot tell" if reason else "none found"
    safe = (early or verdict == "none found") and not (late.shows_memory() or _low(late.gain) > 0)
    accuracy, hidden, recall = map(whole.accuracy, WAYS)
    return Findings(
        verdict=verdict,
        reason=reason or f"Hindsight adds less than {100 * tolerance:g} points, if any.",
        accuracy=accuracy,
        base_rate=whole.base_rate(),
        hidden_accuracy=hidden,
        recall_accuracy=recall,
        inflation=_with_distraction(whole.inflation, late.gain) if early else whole.inflation,
        safe_from=late.rows[0].row.day if safe and not _hides_memory(late, recognised) else None,
        rows_needed=needed,
        named=named,
        dated=dated,
        recognised=recognised,
        has_memory=bool(early) or whole.shows_memory(),
    )


def _split(whole: _Rows) -> tuple[_Rows | None, _Rows]:
    """Splits the rows at the dates where recall falls.

    Returns the early rows if they show memory, and the rows that lie safely after the last fall.
    """
    rows, start, early = whole.rows, 0, None
    while (step := fit_step([(o.row.day, o.picks["recall"].right) for o in rows[start:]])) and step.clear:
        before = _Rows(rows[: start + step.at])
        early, start = early or (before if before.shows_memory() else None), start + step.latest
    return (early, _Rows(rows[start:])) if early else (None, whole)


def _with_distraction(inflation: Estimate, late: Estimate) -> Estimate:
    """Adds back the accuracy that names cost by misleading the model, since that loss would hide hindsight.

    The loss is measured on the late rows, where the model has no memory.
    """
    if inflation.value is None or late.value is None or late.value >= 0:
        return inflation
    sure = _high(late) < 0
    value, low = inflation.value - sure * late.value, _low(inflation) - sure * _high(late)
    return replace(
        inflation, value=min(1, value), low=min(1, low), high=min(1, _high(inflation) - late.value)
    )


def _recognition(answered: Sequence[Answered]) -> tuple[Estimate, Estimate, bool]:
    name, year = ([(str(n), one) for n, one in enumerate(answered) if way in one.picks] for way in CHECKS)
    named = rate(((n, one.picks["name"].right) for n, one in name), "no question had a name to hide")
    dated = rate(((n, one.picks["year"].right) for n, one in year), "no row was checked")
    commonest = max(Counter(one.row.day.year for _, one in year).values(), default=0) / max(1, len(year))
    return named, dated, _low(named) > _NAMED or _low(dated) > commonest


def _hides_memory(rows: _Rows, recognised: bool) -> bool:
    """Whether memory may have reached the hidden wording too, and passed for skill."""
    return recognised and _low(rows.skill) > 0 and _low(rows.recall) > 0


def _doubt(whole: _Rows, recognised: bool, tolerance: float) -> tuple[str, int | None]:
    """Why hindsight cannot be ruled out, and about how many rows would settle it."""
    gain, inflation = whole.gain, whole.inflation
    if gain.value is None or gain.trials < len(whole.rows) / 2:
        return (
            "The model does not answer most rows once their names are hidden, so its skill is unknown.",
            None,
        )
    if whole.base_rate() == 1:
        return (
            "Every row has the same outcome or the expected one, so memory cannot be told from a leaning.",
            None,
        )
    if _hides_memory(whole, recognised):
        return (
            "The model recognises the hidden rows, so its skill there may be memory. "
            "Hide more in `entities`.",
            None,
        )
    if _high(gain) < 0 and _low(gain) < -tolerance and _low(whole.recall) > 0:
        return (
            "The model does worse when it can see names and dates. The strategy may avoid what it remembers.",
            None,
        )
    if _high(inflation) < tolerance:
        return "", None
    if _low(gain) > 0:
        unproven = whole.recall if _low(whole.recall) <= 0 else inflation
        reason = "Names and dates help the model, but it does not clearly recall outcomes. That may be skill."
        return reason, _rows_for(unproven, unproven.value or 0) if (whole.recall.value or 0) > 0 else None
    most = 100 * _high(inflation)
    reason = f"Hindsight could add up to {most:.0f} points, and the tolerance is {100 * tolerance:g}."
    return reason, _rows_for(inflation, max(gain.value, tolerance - max(0, gain.value)))


def _rows_for(found: Estimate, distance: float) -> int | None:
    """How many rows would narrow the interval to two thirds of `distance`, the gap that it must not cross.

    An interval narrows with the square root of the number of rows.
    """
    reach = (_high(found) - _low(found)) / 2
    rows = found.trials * max(1.5, (1.5 * reach / distance) ** 2) if distance > 0 else _MOST_ROWS
    return int(float(f"{ceil(rows):.2g}")) if rows < _MOST_ROWS else None


def _low(found: Estimate) -> float:
    return -1 if found.low is None else found.low


def _high(found: Estimate) -> float:
    return 1 if found.high is None else found.high
