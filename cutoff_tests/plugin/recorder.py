"""The side of the plugin that keeps the score: it gathers the reports, and hands the run to its folder."""

import json
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from cutoff_tests.backends.opening import OpenModel
from cutoff_tests.core.errors import DamagedCache, InputError
from cutoff_tests.core.records import Control, Run
from cutoff_tests.core.spool import Spool
from cutoff_tests.plugin.benchmark import IN_SUITE, TRIAL_TEST, Benchmark
from cutoff_tests.reports.blocks import counted, printable
from cutoff_tests.reports.terminal import print_run
from cutoff_tests.results.decision import INVALID, WORSE, Decision
from cutoff_tests.results.files import control_from_plain, outcome_from_plain
from cutoff_tests.results.scores import scores
from cutoff_tests.running.folder import Conclusion, RunFolder
from cutoff_tests.running.progress import showing

GATE_TEST = f"{IN_SUITE}test_cutoff.py::test_gate"
_STOPPED = "The run stopped before its last test. Finish it with --resume."


class Recorder:
    def __init__(
        self,
        benchmark: Benchmark,
        opened: OpenModel,
        judge: OpenModel | None,
        folder: RunFolder,
        scratch: Path,
    ) -> None:
        self._benchmark, self._setup, self._opened = benchmark, benchmark.setup, opened
        self._judge, self._folder, self._scratch = judge, folder, scratch
        self._totals: list[dict[str, Any]] = []
        self._outcomes = Spool()
        self._controls: list[Control] = []
        self._drift: list[dict[str, Any]] = []
        self._faults: list[str] = []
        self._snapshots: Counter[str] = Counter()
        self._bar: ExitStack | None = None
        self._tests = self._trials = self._finished = 0
        self._result: Conclusion | None = None

    def _count(self, ids: Sequence[str]) -> None:
        self._tests += len(ids)
        self._trials += sum(map(_is_trial, ids))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._count([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._count(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if totals := getattr(node, "workeroutput", {}).pop("cutoff", None):
            self._totals.append(totals)
        if error:
            self._faults.append(
                f"The worker {node.gateway.id} crashed: {str(error).strip().splitlines()[-1]}"
            )

    def pytest_runtest_logstart(self) -> None:
        """The bar waits for the first test, since xdist writes to the same line until then."""
        if stack := self._bar:
            self._bar = None
            stack.enter_context(showing(self._scratch))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._finished += report.when == "teardown"
        if "cutoff" not in vars(report):
            return
        payload = json.loads(vars(report).pop("cutoff"))
        self._tests += payload.get("stage", 0)
        self._trials += payload.get("stage", 0)
        if "refusal" in payload:
            raise InputError(payload["refusal"])
        if "damaged cache" in payload:
            raise DamagedCache(payload["damaged cache"])
        if "outcome" in payload and _is_trial(report.nodeid):
            self._outcomes.append(outcome_from_plain(payload["outcome"]))
        self._controls += [control_from_plain(payload["control"])] if "control" in payload else []
        self._drift += [payload["drift"]] if "drift" in payload else []
        self._faults += [payload["fault"]] if "fault" in payload else []
        self._snapshots.update([payload["snapshot"]] if "snapshot" in payload else [])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            with self._folder.running(), ExitStack() as stack:
                self._bar = None if session.config.get_verbosity() > 0 else stack
                result = yield
        except InputError as error:
            raise pytest.UsageError(printable(str(error))) from None
        except (session.Interrupted, session.Failed, KeyboardInterrupt, pytest.exit.Exception):
            if len(self._benchmark.stages) > 1:  # the later stages' trials were never counted
                self._faults.append(_STOPPED)
            self._conclude(session, keep=bool(self._tests or self._faults))
            raise
        # A shard may well have no tests, and `cutoff merge` still needs its folder.
        sound_shard = self._setup.settings.shard and not session.testsfailed
        self._conclude(session, keep=bool(self._tests or self._faults or sound_shard))
        return result

    def _conclude(self, session: pytest.Session, keep: bool) -> None:
        if not keep:
            self._folder.abandon()
            return
        run = self._run()
        try:
            self._result = self._folder.finish(run, self._judge)
        except (InputError, OSError) as error:
            self._result = Conclusion(
                run, Decision(INVALID, "The run could not be saved.", (str(error),)), scores(run)
            )
            self._folder.path = None
        if self._result.decision.code or self._setup.baseline or self._setup.settings.min_score is not None:
            _report_gate(session, self._result.decision)

    def _run(self) -> Run:
        totals = self._totals or [self._benchmark.totals()]
        if self._finished < self._tests and len(self._outcomes) == self._trials:
            self._faults.append(_STOPPED)
        return self._setup.run(
            self._opened,
            self._outcomes,
            self._controls,
            plan=self._benchmark.plan_hash(),
            expected=self._trials,
            adjustments=tuple(sorted({note for part in totals for note in part["adjustments"]})),
            drift=tuple(sorted(drift["name"] for drift in self._drift if drift["fails"])),
            faults=tuple(dict.fromkeys(self._faults)),
            generated=dict(sum((Counter(part["generated"]) for part in totals), Counter())),
        )

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        by_user = session.exitstatus == pytest.ExitCode.INTERRUPTED and not _stopped_by_pytest(session)
        if self._result and not by_user:
            session.exitstatus = self._result.decision.code or (WORSE if session.testsfailed else 0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> Generator[None, None, None]:
        yield
        for drift in sorted(self._drift, key=lambda drift: drift["name"]):
            terminalreporter.write_sep("-", printable(f"snapshot drift: {drift['name']}"))
            terminalreporter.write_line(printable(drift["diff"]))
        if recorded := self._snapshots["recorded"]:
            terminalreporter.write_line(f"Recorded {counted(recorded, 'snapshot')}.")
        if self._snapshots["unrecorded"]:
            terminalreporter.write_line(
                "Replies with no snapshot were not checked for drift. To record them: --snapshot-update"
            )
        if self._result:
            terminalreporter.ensure_newline()
            terminalreporter.flush()
            print_run(*self._result, self._folder.path)
        elif exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            terminalreporter.write_line(
                printable(" ".join(["Nothing was selected.", *self._setup.plan.notes]))
            )


def _is_trial(nodeid: str) -> bool:
    return nodeid.startswith(IN_SUITE) and nodeid.partition("::")[2].startswith(f"{TRIAL_TEST}[")


def _stopped_by_pytest(session: pytest.Session) -> bool:
    """xdist reports `-x` as an interruption, and that is an incomplete run, not a Ctrl-C."""
    return bool(getattr(session.config.pluginmanager.getplugin("dsession"), "shouldstop", False))


def _report_gate(session: pytest.Session, decision: Decision) -> None:
    """The verdict is known only after the last test, on the controller, so it cannot be a collected test."""
    hook, location = session.config.hook, (GATE_TEST.partition("::")[0], 0, "test_gate")
    failure = printable("\n".join([decision.headline, *decision.reasons])) if decision.code else None
    hook.pytest_runtest_logreport(
        report=pytest.TestReport(GATE_TEST, location, {}, "failed" if failure else "passed", failure, "call")
    )
    hook.pytest_runtest_logreport(
        report=pytest.TestReport(GATE_TEST, location, {}, "passed", None, "teardown")
    )
