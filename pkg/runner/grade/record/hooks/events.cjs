// Writes one test runner's events for tau-run.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const failures = ["failed", "unbuilt", "unfinished"];

/** Names a new file in the plan's folder. The names sort by time. */
function newFile(plan, ending) {
  return path.join(plan.events, `${Date.now()}-${process.pid}${ending}`);
}

class Recorder {
  constructor(plan, file) {
    this.plan = plan;
    this.file = fs.openSync(file, "a");
    // Tests may mock the file system.
    this.writeSync = fs.writeSync;
    this.write({ event: "begin", excuses: true, selects: true });
  }

  write(event) {
    this.writeSync(this.file, JSON.stringify(event) + "\n");
  }

  relative(file) {
    return file ? path.relative(this.plan.root, file) : "";
  }

  result(test, error) {
    if (error) {
      test.error = `${error.name ?? "Error"}: ${String(error.message ?? error).split("\n")[0]}`;
      test.message = `${error.message ?? error}\n${error.stack ?? ""}`;
    }
    this.write({ event: "result", file: test.suite, ...test });
  }
}

function areAllExcused(plan, failed) {
  const excused = new Set(plan.excused);
  const isExcused = (test) => plan.excuses_all || excused.has(`${test.suite}::${test.name ?? ""}`);
  return failed.length > 0 && failed.every(isExcused);
}

/** Reports whether a finished run had failures, all of which the plan excuses. */
function onlyExcusedFailed(plan, file) {
  const events = fs.readFileSync(file, "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line));
  return events.at(-1)?.event === "end" && areAllExcused(plan, events.filter((event) => failures.includes(event.status)));
}

/** The same for the JSON report of Jest or Vitest. */
function onlyExcusedFailedInJSON(plan, file) {
  const text = fs.readFileSync(file, "utf8");
  const failed = JSON.parse(text || "{}").testResults?.flatMap((result) => {
    const suite = path.relative(plan.root, result.name);
    const tests = result.assertionResults.filter((test) => test.status === "failed");
    if (tests.length === 0 && result.status === "failed") {
      return [{ suite }];
    }
    return tests.map((test) => ({ suite, name: [...test.ancestorTitles, test.title].join(" > ") }));
  });
  return areAllExcused(plan, failed ?? []);
}

module.exports = { Recorder, newFile, onlyExcusedFailed, onlyExcusedFailedInJSON };
