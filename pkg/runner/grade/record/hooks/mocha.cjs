// The hook of Mocha.
"use strict";
const { Recorder, newFile, onlyExcusedFailed } = require("./events.cjs");
const { claimPlan, excuseAtExit, wantedFiles } = require("./runner.cjs");

function recordMocha(folder) {
  const { Runner } = require(folder);
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...args) {
    if (process.env.TAU_TEST_PLAN) {
      const plan = claimPlan();
      const file = newFile(plan, ".jsonl");
      const recorder = new Recorder(plan, file);
      keepMochaGoing(this.suite);
      selectMochaFiles(this.suite, wantedFiles(plan));
      excuseAtExit(() => onlyExcusedFailed(plan, file));
      const identify = (test) => ({ suite: recorder.relative(test.file), name: test.type === "hook" ? "" : test.titlePath().join(" > ") });
      this.on("test", (test) => recorder.write({ event: "start", ...identify(test) }));
      this.on("pass", (test) => recorder.result({ ...identify(test), status: "passed" }));
      this.on("pending", (test) => recorder.result({ ...identify(test), status: "skipped" }));
      this.on("fail", (test, error) => {
        recorder.result({ ...identify(test), status: "failed" }, error);
        if (test.type === "hook" && test.ctx?.currentTest) {
          recorder.write({ event: "pause", ...identify(test.ctx.currentTest) });
        }
      });
      this.on("end", () => recorder.write({ event: "end" }));
    }
    return run.apply(this, args);
  };
}

function keepMochaGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepMochaGoing);
}

function selectMochaFiles(root, wanted) {
  if (wanted.length > 0) {
    root.suites = root.suites.filter((suite) => wanted.includes(suite.file));
    root.tests = root.tests.filter((test) => wanted.includes(test.file));
  }
}

module.exports = { recordMocha };
