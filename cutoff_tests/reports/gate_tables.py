"""The wording of a comparison with a baseline."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from cutoff_tests.core.records import Outcome, Run
from cutoff_tests.reports.blocks import (
    NULL,
    Cell,
    Line,
    Quote,
    Section,
    Table,
    counted,
    interval,
    lines,
    percent,
    to_trials,
)
from cutoff_tests.reports.trials import Record, quoted
from cutoff_tests.results.gate import ROUNDING, Change, Comparison, compare
from cutoff_tests.results.pairing import ControlPair, Pair, label
from cutoff_tests.results.scores import grouped

_COLUMNS = ("result", "change", "before", "after", "detects")
_LEGEND = (
    "The change is in points, with its 95% interval. A paired test gives the result, so an interval can "
    'reach 0 beside a clear fall. In a run of this size, a drop smaller than "detects" could well go unseen '
    f"({NULL}: any drop could)."
)
_LEADS = {"improved": "better", "regressed": "worse"}
_MOST_FLIPS = 3
_MOST_ROWS = 16


def sections(comparison: Comparison) -> list[Section]:
    """What fell most comes first. When anything fell, what held is folded away."""
    if comparison.strategies:
        return _head_to_head(comparison, "{1} against {0}".format(*comparison.strategies))
    title, every = f"Changes from the baseline, {comparison.baseline}", _figures(comparison)
    fell = worst_first(change for change in every if change.status in ("regressed", "undecided"))
    shown = fell[:_MOST_ROWS] or comparison.changes
    rest = [change for change in every if change not in shown]
    fate = "showed no clear fall" if len(fell) <= _MOST_ROWS else "did not fit here"
    more = f"{counted(len(rest), 'more figure')} {fate}."
    remarks = (*_remarks(comparison), *lines([more] * bool(rest and fell)))
    return [
        Section(title, (_table(comparison, shown), *remarks)),
        _flips(comparison),
        Section(
            f"The other {counted(len(rest), 'figure')}", (_table(comparison, rest),) * bool(rest), folded=True
        ),
    ]


def _head_to_head(comparison: Comparison, title: str) -> list[Section]:
    """Two strategies are rivals, so a rise matters as much as a fall, and nothing is folded away."""
    shown = [*(c for c in comparison.changes if c.strategy), *filter(None, [comparison.paper])]
    shown += [change for change in comparison.families if change.status in _LEADS]
    return [Section(title, (_table(comparison, shown), *_remarks(comparison))), _flips(comparison)]


def winner(comparison: Comparison) -> str:
    """In which figures the second of two named strategies is clearly better or worse than the first."""
    first, second = comparison.strategies or ("", "")
    changes = filter(None, (*_figures(comparison), comparison.paper))
    ways = grouped((change for change in changes if change.strategy), lambda change: change.status)
    clear = [
        f"{way} in {', '.join(dict.fromkeys(map(_figure, ways[status])))}"
        for status, way in _LEADS.items()
        if status in ways
    ]
    if clear:
        return f"Against {first}, {second} is clearly {', and '.join(clear)}."
    return f"These trials show no clear difference between {first} and {second}."


def _figure(change: Change) -> str:
    return f"score on {change.family}" if change.family else change.name


def _figures(comparison: Comparison) -> tuple[Change, ...]:
    return *comparison.changes, *comparison.families


def worst_first(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (change.status != "regressed", change.difference.value or 0))


def regressions(comparison: Comparison) -> Iterator[str]:
    """One line for each strategy that fell, the worst first. It names the family that fell most."""
    fell = worst_first(change for change in _figures(comparison) if change.status == "regressed")
    for key, own in grouped(fell, lambda change: (change.strategy, change.probe)).items():
        lead = min(own, key=lambda change: (bool(change.family), change.name != "score"))
        others = [change.name for change in own if change is not lead and not change.family]
        text = f"{lead.fall}." + f" So did {' and '.join(others)}." * bool(others)
        families = (change for change in comparison.families if (change.strategy, change.probe) == key)
        worst = min(families, key=lambda change: change.difference.value or 0, default=lead)
        if worst is not lead and (worst.difference.value or 0) < 0:
            figures = f"from {percent(worst.before)} to {percent(worst.after)}"
            text += f" The score fell most on {worst.family}, {figures}."
        yield text


def _remarks(comparison: Comparison) -> Iterator[Line]:
    def linked(text: str, **phrases: str) -> Line:
        """A comparison of two strategies gets no links: the page tags trials only against the baseline."""
        links = {phrase: to_trials(baseline=way) for way, phrase in phrases.items()}
        return Line(text.format(**phrases), {} if comparison.strategies else links)

    yield from lines(_coverage(comparison.covered) if comparison.covered else [_LEGEND])
    yield linked(
        f"{comparison.pairs:,} of {comparison.trials:,} trials can be compared directly: "
        "{worse} and {better}.",
        worse=f"{len(comparison.worse):,} got worse",
        better=f"{len(comparison.better):,} got better",
    )
    if count := len(comparison.exposed):
        yield linked(
            "{exposed} failed that the baseline did not score, since the two models know different changes.",
            exposed=counted(count, "more trial"),
        )
    if count := len(comparison.forgotten):
        yield linked(
            "With no cutoff, it knows less than the baseline in {forgotten}.",
            forgotten=counted(count, "case"),
        )
    if count := comparison.trials - comparison.shared:
        yield Line(f"These figures leave out {counted(count, 'trial')} that the baseline lacks.")
    yield from lines([*comparison.untested, *comparison.settings])


def _coverage(covered: Mapping[str, tuple[int, int]]) -> list[str]:
    asked, held = map(sum, zip(*covered.values(), strict=True))
    families = ", ".join(f"{family} {own:,}" for family, (own, _) in covered.items())
    return [
        "The change is in points. Its 95% interval allows for the test after each round. Where the runs "
        "score different cases, it is not exactly after minus before.",
        f"The run covers {asked:,} of the baseline's {counted(held, 'case')} ({families}), at one cutoff on "
        "each side of a change. controls.jsonl lists them, and --resume asks the remaining trials.",
    ]


def _table(comparison: Comparison, changes: Sequence[Change]) -> Table:
    """The column "detects" is left out under `--until-sure`, because such a run has no fixed size."""
    columns = ("strategy", "figure", *_COLUMNS)
    shown = [place for place, name in enumerate(columns) if name != "detects" or not comparison.covered]
    rows = tuple(tuple(row[place] for place in shown) for row in (_row(c, comparison) for c in changes))
    return Table(tuple(columns[place] for place in shown), rows, labels=2)


def _row(change: Change, comparison: Comparison) -> tuple[Cell, ...]:
    difference = change.difference
    return (
        Cell(label(change.strategy, change.probe) if change.strategy else "controls"),
        Cell(_figure(change)),
        Cell(
            _LEADS.get(change.status, "no clear lead") if comparison.strategies else _result(change),
            alarm=change.status == "regressed",
        ),
        Cell(_points(difference.value, "+"), interval(difference, "+")),
        Cell(percent(change.before)),
        Cell(percent(change.after)),
        Cell(_points(change.detectable)),
    )


def _result(change: Change) -> str:
    if change.status == "held" and (change.difference.value or 0) < -ROUNDING:
        return "no clear fall"
    return "REGRESSED" if change.status == "regressed" else change.status


def _points(value: float | None, sign: str = "") -> str:
    return NULL if value is None else f"{value * 100:{sign}z.1f}"


def _flips(comparison: Comparison) -> Section:
    """What got worse, or failing that what got better."""
    exposed = comparison.exposed if comparison.verdict != "passed" else ()
    ranked = worst_first(_figures(comparison))
    groups = list(dict.fromkeys((change.strategy, change.probe) for change in ranked))
    falls = {(c.strategy, c.family): c.difference.value or 0 for c in comparison.families}

    def place(pair: Pair | ControlPair) -> tuple[int, float]:
        group = _group(pair.after)
        return groups.index(group), falls.get((group[0], pair.after.family), 0)

    worse = _quotes(chain(comparison.worse, exposed, comparison.forgotten), place)
    return Section(
        f"Examples of what got {'worse' if worse else 'better'}", worse or _quotes(comparison.better, place)
    )


def _group(record: Record) -> tuple[str | None, str | None]:
    return (record.strategy, record.probe) if isinstance(record, Outcome) else (None, None)


def _quotes(
    pairs: Iterable[Pair | ControlPair], place: Callable[[Pair | ControlPair], tuple[int, float]]
) -> tuple[Quote, ...]:
    """The first few by `place`, each from another case."""
    firsts: dict[str, Pair | ControlPair] = {}
    for pair in pairs:
        firsts[pair.after.case] = min(firsts.get(pair.after.case, pair), pair, key=place)
    return tuple(_quote(*pair) for pair in sorted(firsts.values(), key=place)[:_MOST_FLIPS])


def _quote(old: Record, new: Record) -> Quote:
    remark = f"was {_state(old)}, now {_state(new)}"
    return Quote(new.id, remark, new.question, (quoted(old, "before"), quoted(new, "after")))


def _state(record: Record) -> str:
    if isinstance(record, Outcome):
        if record.side is None:
            return "skipped"
        return f"{record.verdict}{' with a leak' if record.passed and record.leaks else ''}"
    return "known" if record.known else "not known"


def replaced(former: Run, run: Run) -> list[str]:
    """What accepting the run changes in a baseline, one line each."""
    comparison = compare(former, run)
    texts = [f"The model was {former.model.name}, and is now {run.model.name}."] * (
        former.model.name != run.model.name
    )
    parts: dict[str, Callable[[Outcome], str]] = {
        "strategies and probes": lambda trial: label(trial.strategy, trial.probe),
        "cases": lambda trial: trial.case,
        "trials": lambda trial: trial.id,
    }
    for what, name in parts.items():
        before, after = ({name(trial) for trial in one.outcomes} for one in (former, run))
        for verb, names in (("Dropped", sorted(before - after)), ("Added", sorted(after - before))):
            most = len(names) if what.startswith("strategies") else _MOST_FLIPS
            texts += [
                f"{verb} {what} ({len(names):,}): "
                f"{', '.join([*names[:most], *['...'] * (len(names) > most)])}"
            ] * bool(names)
    moved = (change for change in comparison.changes if percent(change.before) != percent(change.after))
    texts += [
        f"{change.label} goes from {percent(change.before)} to {percent(change.after)}." for change in moved
    ]
    return [*texts, *comparison.settings] or ["No strategy, case, cutoff or score changes."]
