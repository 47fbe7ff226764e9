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
  constructor(plan, file, excuses) {
    this.plan = plan;
    this.file = fs.openSync(file, "a");
    // Tests may mock the file system.
    this.writeSync = fs.writeSync;
    this.write({ event: "begin", excuses });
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

/** Reports whether a finished run had failures, all of which the plan excuses. */
function onlyExcusedFailed(plan, file) {
  const events = fs.readFileSync(file, "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line));
  const failed = events.filter((event) => failures.includes(event.status));
  const excused = new Set(plan.excused);
  const isExcused = (event) => plan.excuses_all || excused.has(`${event.suite}::${event.name ?? ""}`);
  return events.at(-1)?.event === "end" && failed.length > 0 && failed.every(isExcused);
}

module.exports = { Recorder, newFile, onlyExcusedFailed };
