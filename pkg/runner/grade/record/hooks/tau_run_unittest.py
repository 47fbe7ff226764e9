"""Records each test that unittest's own runner runs, for tau-run."""

import os
import sys
import traceback

import tau_run_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, Tuple


def install(runner_class: "Any") -> None:
    run = runner_class.run

    def recorded_run(runner: "Any", tests: "Any") -> "Any":
        plan_file = tau_run_events.claim_plan()
        if not plan_file:
            return run(runner, tests)
        listener = Listener(tau_run_events.Recorder(plan_file, selects=False))
        make_result = runner._makeResult
        runner._makeResult = lambda: listener.attach(make_result())
        runner.failfast = False
        result = run(runner, tests)
        listener.finish(result)
        os.environ[tau_run_events.PLAN_VARIABLE] = plan_file
        return result

    runner_class.run = recorded_run


class Listener:
    """Hears what is told to a TestResult. Its methods have that class's names."""

    def __init__(self, recorder: tau_run_events.Recorder) -> None:
        self.recorder = recorder
        self.running: Any = None
        self.outcome: Dict[str, Any] = {}

    def attach(self, result: "Any") -> "Any":
        def both(ours: "Callable[..., None]", theirs: "Callable[..., Any]") -> "Callable[..., Any]":
            def call(*args: "Any") -> "Any":
                ours(*args)
                return theirs(*args)

            return call

        for name in dir(self):
            if name.startswith(("add", "start", "stop")):
                setattr(result, name, both(getattr(self, name), getattr(result, name)))
        return result

    def finish(self, result: "Any") -> None:
        if not result.shouldStop:
            self.recorder.write("end")
        if self.recorder.only_excused_failed():
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []

    def file_of(self, test: "Any") -> str:
        if hasattr(test, "_dt_test"):
            return str(test._dt_test.filename)
        module = type(test).__module__
        return getattr(sys.modules.get(module), "__file__", None) or module

    def identify(self, test: "Any") -> "Tuple[str, str]":
        # The loader stands in for a module that it cannot import with a test of that module's name.
        if type(test).__module__ == "unittest.loader":
            return self.suite_of_module(test._testMethodName), ""
        prefix = type(test).__module__ + "."
        name = test.id()
        return self.recorder.relative(self.file_of(test)), name[len(prefix) :] if name.startswith(prefix) else name

    def suite_of_module(self, module: str) -> str:
        name = module.replace(".", os.sep) + ".py"
        for folder in sys.path:
            if os.path.exists(os.path.join(folder, name)):
                return self.recorder.relative(os.path.join(folder, name))
        return name

    def startTest(self, test: "Any") -> None:
        self.running, self.outcome = test, {"status": "passed"}
        suite, name = self.identify(test)
        self.recorder.write("start", suite=suite, name=name, file=suite)

    def stopTest(self, test: "Any") -> None:
        suite, name = self.identify(test)
        if not name and self.outcome["status"] == "failed":
            self.outcome["status"] = "unbuilt"
        self.recorder.result(suite, name, **self.outcome)
        self.running, self.outcome = None, {"status": "passed"}

    def addError(self, test: "Any", error: "Any") -> None:
        message = "".join(traceback.format_exception(*error))
        if self.running is None:
            # A class's or a module's own set-up has failed.
            self.recorder.result(test.id(), "", "failed", message)
        elif self.outcome["status"] != "failed":
            self.outcome = dict(tau_run_events.describe(error[1], error[2], self.file_of(self.running)), status="failed", message=message)

    addFailure = addError

    def addSubTest(self, test: "Any", subtest: "Any", error: "Any") -> None:
        suite, name = self.identify(test)
        outcome: Dict[str, Any] = {"status": "passed"}
        if error is not None:
            message = "".join(traceback.format_exception(*error))
            outcome = dict(tau_run_events.describe(error[1], error[2], self.file_of(test)), status="failed", message=message)
            self.addError(test, error)
        self.recorder.result(suite, name + subtest.id()[len(test.id()) :], parent=name, **outcome)

    def addSkip(self, test: "Any", reason: str) -> None:
        if self.running in (test, None):
            self.outcome = {"status": "skipped"}

    def addExpectedFailure(self, test: "Any", error: "Any") -> None:
        self.outcome = {"status": "expected_failure"}

    def addUnexpectedSuccess(self, test: "Any") -> None:
        self.outcome = {"status": "failed", "message": "it is marked as an expected failure, and passed"}
