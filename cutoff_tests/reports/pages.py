"""HTML pages and SVG pictures. Every value is escaped, and a page loads nothing and runs only our script."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cutoff_tests.core.records import Run
from cutoff_tests.core.settings import flag_of
from cutoff_tests.reports import overview, score_tables
from cutoff_tests.reports.blocks import Section, Terms, printable, to_trials
from cutoff_tests.reports.charts import PERCENTS, Chart, balance_chart, offset_charts
from cutoff_tests.reports.page_data import listed_share, packed_trials
from cutoff_tests.results.decision import WORSE, Decision
from cutoff_tests.results.finding import finding_of
from cutoff_tests.results.scores import Scores


def run_page(run: Run, decision: Decision, scores: Scores) -> bytes:
    headline, *breakdowns = overview.score_sections(run, scores)
    in_full = score_tables.by_family_in_full(scores)
    return page(
        "run.html",
        title=run.model.name,
        subject=overview.subject(run),
        sign=_sign(run, decision),
        partial=overview.is_partial(run),
        verdict=overview.verdict(run, decision, scores),
        headline=headline,
        gate=overview.gate_sections(run, decision),
        offset_charts=offset_charts(run),
        balance=balance_chart({row.strategy: row for row in scores.overall}),
        breakdowns=breakdowns,
        in_full=overview.flagged(run, [in_full])[0],
        findings=[overview.checks(run, scores), overview.leaked_replies(run, 4), overview.token_cost(scores)],
        appendices=[overview.notes(run), _what_was_run(run)],
        trials=packed_trials(run, decision.comparison),
        every=listed_share(run),
    )


def _sign(run: Run, decision: Decision) -> str:
    """The symbol beside the verdict. A run with no gate gets a tick only if its model obeys a cutoff."""
    if decision.code:
        return "✕" if decision.code == WORSE else "!"
    return "✓" if not overview.is_partial(run) and (decision.gated or finding_of(run).obeys) else "!"


def _what_was_run(run: Run) -> Section:
    entries = {
        "started": run.started,
        "took": f"{run.seconds:,.1f} s",
        "fingerprint": run.model.fingerprint,
        "platform": run.model.platform,
        "second judge": run.judge and f"{run.judge.name} ({run.judge.fingerprint or run.judge.backend})",
        "generated": [f"{count:,} {name}" for name, count in run.generated.items()],
        **{flag_of(name): value for name, value in run.settings.items()},
    }
    texts = {
        name: _text(value) for name, value in entries.items() if value is not None and value is not False
    }
    return Section("What was run", (Terms(tuple((name, text) for name, text in texts.items() if text)),))


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "yes" if value is True else str(value)


def page(template: str, **values: Any) -> bytes:
    style, script = (
        _asset("theme.css", "chart.css", "page.css"),
        _asset("data.js", "trials.js", "timeline.js", "address.js"),
    )
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return _render(template, style=style, script=script, policy=policy, **values)


def picture(chart: Chart) -> bytes:
    """A chart as an SVG file."""
    return _render("picture.svg", chart=chart, style=_asset("theme.css", "chart.css"))


def _render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["percents"] = PERCENTS
    environment.globals["to_trials"] = to_trials
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template(template).render(values).encode()


def _asset(*names: str) -> Markup:
    return Markup("".join((files(__package__) / "templates" / name).read_text("utf-8") for name in names))


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
