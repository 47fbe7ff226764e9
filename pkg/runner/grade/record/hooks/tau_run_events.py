"""Writes one test runner's events for tau-run. It runs in the user's Python, which may be old."""

import json
import os
import time

# Importing typing would cost each run of the tests a tenth of Python's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any, Dict, Optional

PLAN_VARIABLE = "TAU_TEST_PLAN"
FAILURES = ("failed", "unbuilt", "unfinished")
MOST_MESSAGE_CHARACTERS = 8000

# Tests may freeze or mock the clock and the file system, so these are taken early.
_now, _write, _dumps = time.time, os.write, json.dumps


class Recorder:
    def __init__(self, plan_file: str, selects: bool) -> None:
        with open(plan_file, encoding="utf-8") as file:
            self.plan: Dict[str, Any] = json.load(file)
        self.root: str = os.path.realpath(self.plan["root"])
        self.excused = set(self.plan.get("excused", []))
        self.failures = 0
        self.unexcused = 0
        self.process = os.getpid()
        name = "%d-%d.jsonl" % (_now() * 1000, self.process)
        self.file = os.open(os.path.join(self.plan["events"], name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.write("begin", excuses=True, selects=selects)

    def write(self, event: str, **fields: "Any") -> None:
        # A child that a test has forked must not speak for the runner.
        if os.getpid() == self.process:
            _write(self.file, (_dumps(dict(fields, event=event)) + "\n").encode("ascii"))

    def result(self, suite: str, name: str, status: str, message: str = "", **fields: "Any") -> None:
        self.write("result", suite=suite, name=name, file=suite, status=status, message=message[-MOST_MESSAGE_CHARACTERS:], **fields)
        if status not in FAILURES:
            return
        self.failures += 1
        if not self.plan.get("excuses_all") and suite + "::" + name not in self.excused:
            self.unexcused += 1

    def only_excused_failed(self) -> bool:
        return self.failures > 0 and self.unexcused == 0

    def relative(self, path: str) -> str:
        return os.path.relpath(path, self.root)


def claim_plan() -> "Optional[str]":
    """Returns the plan's file, and keeps it from any runner that a test starts."""
    return os.environ.pop(PLAN_VARIABLE, None)


def describe(error: BaseException, traceback: "Optional[TracebackType]", test_file: str) -> "Dict[str, Any]":
    """Says what was raised, and whether the project's code raised it while the test was calling that."""
    while traceback is not None and traceback.tb_next is not None:
        traceback = traceback.tb_next
    raised_in = traceback.tb_frame.f_code.co_filename if traceback else test_file
    is_library = raised_in.startswith(("<", os.path.dirname(os.__file__))) or "-packages" + os.sep in raised_in
    is_test = raised_in == test_file or os.path.basename(raised_in) == "conftest.py"
    # A module's __getattr__, or a stub, speaks for a name that is not there.
    is_stub = isinstance(error, NotImplementedError) or bool(traceback and traceback.tb_frame.f_code.co_name == "__getattr__")
    try:
        text = str(error).partition("\n")[0][:500]
    except Exception:
        text = ""
    return {"error": "%s: %s" % (type(error).__name__, text), "in_code": not (is_library or is_test or is_stub)}
