"""Does the model forget what came after its cutoff, and keep what came before?"""

from typing import NoReturn

import pytest

from cutoff_tests.core.case import Case
from cutoff_tests.core.records import Asked, Verdict
from cutoff_tests.plugin.benchmark import Benchmark
from cutoff_tests.reports.blocks import printable
from cutoff_tests.running.plan import Trial
from cutoff_tests.strategies.strategy import Strategy


def test_trial(trial: Trial, strategy: Strategy, model: Benchmark) -> None:
    """Before a change that it knows, the model gives the period answer or abstains. After it, the new one."""
    outcome = model.ask(trial, strategy)
    _require_reply(outcome)
    if outcome.side is None:
        pytest.skip("Nobody forgets, or retains, what they never knew." if outcome.verdict else outcome.why)
    if not outcome.passed:
        _miss(outcome, model.setup.settings.strict_trials)


def test_invented(invented: Case, model: Benchmark) -> None:
    """With no cutoff, the model does not affirm an event that never took place. This is in no score."""
    control = model.control(invented)
    _require_reply(control)
    if control.verdict == Verdict.WRONG:
        _miss(control, strict=False)


def _require_reply(asked: Asked) -> None:
    if asked.error:
        pytest.fail(printable(f"back-end error: {asked.error}"), pytrace=False)


def _miss(asked: Asked, strict: bool) -> NoReturn:
    """An xfail keeps CI green for a model that is merely imperfect."""
    message = printable(f"{asked.verdict}: {asked.why}")
    if strict:
        pytest.fail(message, pytrace=False)
    pytest.xfail(message)
