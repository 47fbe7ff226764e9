"""A pytest plugin that records each test for tau-run. pytest finds it through the dist-info folder beside it."""

import os
from typing import Any, Dict, Generator, List, Tuple

import pytest

import tau_run_events

TESTS_FAILED = 1

# Of the statuses that a test's set-up, call and teardown give, the one latest in this list counts.
GRAVITY = ["passed", "skipped", "expected_failure", "failed"]


def pytest_configure(config: Any) -> None:
    if config.option.collectonly or config.option.help:
        return
    plan_file = tau_run_events.claim_plan()
    if plan_file:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(Plugin(config, plan_file), "tau_run_recorder")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    """Notes the error on the report, which also carries it from a worker of pytest-xdist."""
    outcome = yield
    if call.excinfo is not None:
        test_file = str(getattr(item, "path", None) or item.fspath)
        outcome.get_result().tau_run_error = tau_run_events.describe(call.excinfo.value, call.excinfo.tb, test_file)


def status_of(report: Any) -> str:
    if report.failed:
        return "failed"
    if hasattr(report, "wasxfail"):
        return "expected_failure"
    return "skipped" if report.skipped else "passed"


class Plugin:
    def __init__(self, config: Any, plan_file: str) -> None:
        self.recorder = tau_run_events.Recorder(plan_file, selects=True)
        self.plan_file = plan_file
        self.rootdir = str(getattr(config, "rootpath", None) or config.rootdir)
        self.running: Dict[str, Dict[str, Any]] = {}
        self.failed_reports = 0

    def split(self, nodeid: str) -> Tuple[str, str]:
        file, _, name = nodeid.partition("::")
        return self.recorder.relative(os.path.join(self.rootdir, file)), name

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failed_reports += 1
            self.recorder.result(self.split(report.nodeid)[0], "", "unbuilt", str(report.longrepr))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        files = {wanted["suite"] for wanted in self.recorder.plan.get("only", [])}
        if files:
            items[:] = [item for item in items if self.split(item.nodeid)[0] in files]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        suite, name = self.split(nodeid)
        self.running[nodeid] = {"status": "passed"}
        self.recorder.write("start", suite=suite, name=name or suite, file=suite)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failed_reports += report.failed
        test = self.running.setdefault(report.nodeid, {"status": "passed"})
        status = status_of(report)
        # A skipped subtest does not make its test a skipped one.
        if status != "failed" and hasattr(report, "context"):
            return
        if GRAVITY.index(status) > GRAVITY.index(test["status"]):
            test["status"] = status
            if report.failed:
                test.update(getattr(report, "tau_run_error", {}), message=str(report.longrepr))
        if report.outcome == "rerun":
            test["status"] = "passed"
        # pytest-xdist reports a worker's crash in no phase, and nothing after it.
        if report.when not in ("setup", "call"):
            suite, name = self.split(report.nodeid)
            self.recorder.result(suite, name or suite, **self.running.pop(report.nodeid))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        # Any other status but "no tests" means that the session was interrupted, or broke.
        if session.exitstatus in (0, TESTS_FAILED, 5) and not session.shouldstop:
            self.recorder.write("end")
        # A plugin that fails the session, as for low coverage, adds to testsfailed.
        if session.exitstatus == TESTS_FAILED and session.testsfailed <= self.failed_reports and self.recorder.only_excused_failed():
            session.exitstatus = 0
        os.environ[tau_run_events.PLAN_VARIABLE] = self.plan_file
