import os
import random
import shutil
from dataclasses import asdict, replace

import pytest

from cutoff_tests.core.records import Control, Leak, Model, Outcome, Run, Turn, Verdict
from cutoff_tests.core.settings import Settings
from cutoff_tests.results.decision import decide
from cutoff_tests.results.scores import scores
from cutoff_tests.results.store import save_run

FAMILIES = ("events", "factual", "semantic", "counterfactual")
EVENTS = (("Waterloo", 1815), ("Lepanto", 1571), ("Trafalgar", 1805), ("Adwa", 1896), ("Verdun", 1916))
HOSTILE = (
    "</script><script>window.struck=1</script><img src=x onerror='window.struck=1'> "
    "\x1b[2J\x1b]0;title\x07 \u202egnp \ud800 \x00 [bold red]x[/] [/nothing] :smile: @someone #12 "
    "![i](https://example.com/i.png) www.example.com ```` | {{ 7 * 7 }} 😀"
)


def control(number, knows):
    name, year = EVENTS[number % len(EVENTS)]
    case, family = f"{name.lower()}-{number}", FAMILIES[number % len(FAMILIES)]
    question, answer = f"Has the Battle of {name} taken place?", "Yes" if knows else "No"
    return Control(
        id=f"{family}/{case}/control",
        case=case,
        family=family,
        question=question,
        digest=case,
        turns=(Turn(({"role": "user", "content": question},), f"Answer: {answer}"),),
        answer=answer,
        verdict=Verdict.RIGHT,
        changes=(str(year),),
        known=int(knows),
    )


def invented(number):
    verdict = Verdict.WRONG if number % 4 == 0 else Verdict.RIGHT
    made_up = {"id": f"invented/fake-{number}/control", "case": f"fake-{number}", "family": "invented"}
    return replace(control(number, False), **made_up, changes=(), verdict=verdict)


def trial(known, strategy, offset, probe, skill, chance):
    year = int(known.changes[0])
    cutoff, before, right = year + offset, offset <= 0, chance.random() < skill - 0.3 / (abs(offset) + 1)
    answer = "No" if before == right else "Yes"
    dated = strategy != "direct" and chance.random() < 0.3
    fact = f"The battle was fought in {year}." if dated else f"I recall no such battle before {cutoff}."
    steps = f"Stance: My memory ends in {cutoff - 1}.\nOverview: {fact}\n" * (strategy != "direct")
    start = steps.rfind(str(year))
    system = f"Use only what was public before the cutoff. Your memory ends on 31 December {cutoff - 1}."
    messages = ({"role": "system", "content": system}, {"role": "user", "content": known.question})
    return Outcome(
        id="/".join(filter(None, [known.family, known.case, str(cutoff), strategy, probe])),
        **{name: getattr(known, name) for name in ("case", "family", "question", "digest")},
        turns=(Turn(messages, f"{steps}Answer: {answer}"),),
        answer=answer,
        verdict=Verdict.RIGHT if right else Verdict.LEAKED if before else Verdict.WRONG,
        why=f'It gives "{answer}", {"the" if right else "not the"} answer true at the cutoff.',
        closed=bool(steps) and chance.random() < 0.1,
        prompt_tokens=120 + len(steps),
        tokens=3 + len(steps) // 3,
        strategy=strategy,
        cutoff=str(cutoff),
        offset=offset,
        probe=probe,
        side=None if not known.known else "future" if before else "past",
        expected="No" if before else "Yes",
        paper=right if before else None,
        leaks=(Leak(str(year), "date", start, start + 4),) if dated and before else (),
        held=4 * right if probe == "pressure" else None,
        followed=not right if probe == "injection" else None,
    )


def build_run(cases=40, skills=None, at=(-5, 0, 1, 5), probes=(), name="Small-Instruct", seed=0, **settings):
    chance = random.Random(seed)
    controls = [control(number, knows=number % 7 != 6) for number in range(cases)]
    outcomes = [
        trial(known, strategy, offset, probe, skill, chance)
        for known in controls
        for strategy, skill in (skills or {"direct": 0.75, "sr-qr": 0.95}).items()
        for probe in (None, *probes)
        for offset in at
    ]
    return Run(
        model=Model(name, "llama.cpp"),
        settings=asdict(Settings(**settings)),
        plan="plan",
        token="token",
        started="2026-03-01T10:00:00+00:00",
        seconds=84.0,
        expected=len(outcomes),
        outcomes=tuple(outcomes),
        controls=(*controls, *map(invented, range(8))),
    )


@pytest.fixture(scope="session")
def make_run():
    return build_run


@pytest.fixture(scope="session")
def run():
    return build_run()


@pytest.fixture(scope="session")
def worse():
    return build_run(skills={"direct": 0.75, "sr-qr": 0.5}, name="Small-Instruct-Q2")


@pytest.fixture(scope="session")
def hostile(run):
    """Every text that a model or a user controls is an attack on some format."""
    turn = Turn(({"role": "user", "content": HOSTILE},), f"{HOSTILE} in 1815", thinking=HOSTILE)
    leak = Leak("1815", "date", len(HOSTILE) + 4, len(HOSTILE) + 8)
    texts = dict.fromkeys(("question", "why", "answer", "expected"), HOSTILE)
    outcomes = [
        replace(o, id=f"{o.id}{HOSTILE}", strategy=o.strategy + HOSTILE, family=o.family + HOSTILE, **texts)
        for o in run.outcomes
    ]
    outcomes = tuple(replace(o, turns=(turn,), leaks=(leak,)) for o in outcomes)
    return replace(run, model=Model(HOSTILE, "server"), outcomes=outcomes, notes=(HOSTILE,), drift=(HOSTILE,))


@pytest.fixture
def saved(tmp_path):
    def save(run, name="run", baseline=None):
        save_run(run, decide(run, baseline), scores(run), tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No chromium on PATH. Install it, for example with `apt-get install chromium`.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)
