"""The side of the plugin that runs tests: the only process, or each of xdist's workers.

What it learns travels on the test reports, as JSON under `cutoff`, to the `Recorder`.
"""

import json
from collections import Counter
from collections.abc import Generator
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, TypeGuard

import pytest
from xdist.scheduler import EachScheduling

from cutoff_tests.backends.opening import OpenModel
from cutoff_tests.core.case import Case
from cutoff_tests.core.errors import BackendError, DamagedCache, InputError, describe
from cutoff_tests.core.records import Control, Outcome
from cutoff_tests.plugin.project import users_strategies
from cutoff_tests.results.files import to_plain
from cutoff_tests.running.plan import Plan, Trial
from cutoff_tests.running.progress import counter
from cutoff_tests.running.runner import Runner
from cutoff_tests.running.setup import Setup
from cutoff_tests.running.stages import Stages
from cutoff_tests.strategies.loading import fixture_name
from cutoff_tests.strategies.strategy import Strategy

IN_SUITE = "cutoff_tests/suite/"
TRIAL_TEST = "test_trial"


class Benchmark:
    def __init__(self, config: pytest.Config, setup: Setup, opened: OpenModel | None, scratch: Path) -> None:
        """`opened` is None when tests are only collected."""
        self._config, self.setup, self.opened, self._scratch = config, setup, opened, scratch
        self._worker = getattr(config, "workerinput", {"workerid": "gw0", "workercount": 1})
        self._runner: Runner
        self._payload: dict[str, Any] = {}
        self._reported: set[str] = set()
        number = int(self._worker["workerid"].removeprefix("gw")) + 1
        self._share = Share(setup.plan, setup.settings.shard or (1, 1), (number, self._worker["workercount"]))
        # pytest must find any id that it is given, and must list every trial when it only collects.
        by_id = any("::" in argument for argument in config.args)
        own = [trial for trial in setup.plan.trials if by_id or self._share.has_case(trial.case)]
        self.stages = Stages(setup, own)
        self._later = self.stages.each() if opened and not by_id else iter([own])
        self._stage = next(self._later, [])
        self._module: pytest.Module

    def ask(self, trial: Trial, strategy: Strategy) -> Outcome:
        outcome = self._runner.outcome(trial, strategy)
        self._payload["outcome"] = to_plain(outcome)
        self.stages.record(outcome, self.control(trial.case))
        return outcome

    def control(self, case: Case) -> Control:
        control = self._runner.controls[case.id]
        if case.id not in self._reported:
            self._reported.add(case.id)
            self._payload["control"] = to_plain(control)
        return control

    def report_drift(self, name: str, diff: str, fails: bool) -> None:
        self._payload["drift"] = {"name": name, "diff": diff, "fails": fails}

    def report_snapshot(self, state: Literal["recorded", "unrecorded"]) -> None:
        self._payload["snapshot"] = state

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        plan, name = self.setup.plan, metafunc.function.__name__
        if metafunc.module.__name__.rpartition(".")[0] != "cutoff_tests.suite":
            return
        if "invented" in metafunc.fixturenames:
            metafunc.parametrize("invented", plan.invented, ids=[case.id for case in plan.invented])
        elif name == TRIAL_TEST:
            marks = {True: pytest.mark.compliance, False: pytest.mark.retention}
            self._module = metafunc.definition.getparent(pytest.Module) or self._module
            metafunc.parametrize(
                "trial", [pytest.param(t, id=t.id, marks=marks[t.before_change]) for t in self._stage]
            )
        elif "trial" in metafunc.fixturenames:
            metafunc.parametrize("trial", plan.snapshots, ids=[trial.id for trial in plan.snapshots])
        else:
            used = dict.fromkeys(trial.strategy for trial in plan.snapshots)
            metafunc.parametrize("wording", list(used))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # pytest makes one skipped test for an empty list of parameters, which would hide exit code 5.
        items[:] = [item for item in items if self._share.has_test(item) and not _is_placeholder(item)]

    def plan_hash(self) -> str:
        option = self._config.option
        named = [argument.rpartition("suite")[2] for argument in self._config.args]
        wording = [self._wording(name) for name in self.setup.strategies]
        selection = option.keyword, option.markexpr, option.deselect, named
        return self.setup.plan.hash((wording, selection))

    def _wording(self, name: str) -> str:
        """The strategy's text for the plan's hash. A fixture has no value yet, so its file is used."""
        path = None if self.setup.strategies[name] else users_strategies(self._config).get(fixture_name(name))
        return path.read_text("utf-8", errors="replace") if path else repr(self.setup.strategy(name))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.opened:
            trials = [trial for item in session.items if (trial := trial_of(item))]
            cases = [case for item in session.items if (case := invented_of(item))]
            path, counts = self._scratch / f"{self._worker['workerid']}.count", self.opened.cache.counts
            count = counter(path, lambda: counts["replies"], lambda: self.stages.note)
            self._runner = Runner(
                self.opened, trials, cases, lambda done, total: count(done, total + self.stages.waiting)
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """A test costs kilobytes, so a later stage's tests are made only when their turn comes."""
        result = yield
        if self._config.pluginmanager.has_plugin("dsession"):  # xdist's workers run the tests
            return result
        while not (session.shouldfail or session.shouldstop) and (stage := next(self._later, None)):
            self._stage, session.items = stage, []
            session.items = [item for item in self._module.collect() if _is_trial_test(item)]
            self._config.hook.pytest_collection_modifyitems(
                session=session, config=self._config, items=session.items
            )
            # syrupy would keep every test, to look for unused snapshots. That search is switched off.
            for kept in ("_collected_items", "_selected_items"):
                getattr(vars(self._config).get("_syrupy"), kept, {}).clear()
            self._runner.start([trial for item in session.items if (trial := trial_of(item))])
            self._payload["stage"] = len(session.items)
            _run_stage(session)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, InputError):
            self._payload["damaged cache" if isinstance(error, DamagedCache) else "refusal"] = str(error)
        elif isinstance(error, Exception) and item.nodeid.startswith(IN_SUITE):  # a skip is no Exception
            self._payload["fault"] = str(error) if isinstance(error, BackendError) else describe(error)
            item.session.shouldfail = "the run cannot go on"
        if item.nodeid.startswith(IN_SUITE):
            _lighten(report)
        if self._payload:
            vars(report)["cutoff"], self._payload = json.dumps(self._payload), {}
        return report

    def totals(self) -> dict[str, Any]:
        assert self.opened
        return {"generated": dict(self.opened.cache.counts), "adjustments": sorted(self.opened.adjustments)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self.opened and hasattr(self._config, "workeroutput"):
            self._config.workeroutput["cutoff"] = self.totals()


def _run_stage(session: pytest.Session) -> None:
    """Runs the tests as pytest's loop does. It sets `item_index`, which xdist checks each report against."""
    workers = [plugin for plugin in session.config.pluginmanager.get_plugins() if hasattr(plugin, "torun")]
    session.testscollected += len(session.items)
    for place, (item, following) in enumerate(zip_longest(session.items, session.items[1:])):
        for worker in workers:
            vars(worker)["item_index"] = place
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail or session.shouldstop:
            if workers:
                return
            raise session.Failed(session.shouldfail or session.shouldstop)


def _is_trial_test(item: pytest.Item | pytest.Collector) -> TypeGuard[pytest.Item]:
    return isinstance(item, pytest.Function) and item.originalname == TRIAL_TEST


def _lighten(report: pytest.TestReport) -> None:
    """Saves memory, as pytest keeps every report. An xfail's reason says all that its traceback would."""
    report.keywords = {}
    if hasattr(report, "wasxfail"):
        report.longrepr = None


def _is_placeholder(item: pytest.Item) -> bool:
    return item.nodeid.startswith(IN_SUITE) and item.name.endswith("[NOTSET]")


def _parameter(item: pytest.Item, name: str) -> Any:
    return (
        item.callspec.params.get(name)
        if isinstance(item, pytest.Function) and hasattr(item, "callspec")
        else None
    )


def trial_of(item: pytest.Item) -> Trial | None:
    trial = _parameter(item, "trial")
    return trial if isinstance(trial, Trial) else None


def invented_of(item: pytest.Item) -> Case | None:
    case = _parameter(item, "invented")
    return case if isinstance(case, Case) else None


class Share:
    """One shard's or worker's part of a plan. Whole questions are dealt out in turn, the largest first.

    A case's trials then sit beside its control, and no two processes generate the same prompt.
    """

    def __init__(self, plan: Plan, shard: tuple[int, int], worker: tuple[int, int]) -> None:
        """Both are (I, N), with I from 1."""
        sizes = Counter(case.question for case in (*(trial.case for trial in plan.trials), *plan.invented))
        ranked = sorted(sizes, key=lambda question: (-sizes[question], question))
        self._questions = set(ranked[shard[0] - 1 :: shard[1]][worker[0] - 1 :: worker[1]])
        self._first = shard[0] == worker[0] == 1

    def has_case(self, case: Case) -> bool:
        return case.question in self._questions

    def has_test(self, item: pytest.Item) -> bool:
        """A test that belongs to no case goes to the first process."""
        case = trial.case if (trial := trial_of(item)) else invented_of(item)
        return self.has_case(case) if case else self._first


class OwnShares(EachScheduling):  # type: ignore[misc]
    """Each worker runs what it kept at collection. A crashed worker's share is left undone."""

    def remove_node(self, node: Any) -> str | None:
        pending = self.node2pending.pop(node)
        return self.node2collection[node][pending[0]] if pending else None
