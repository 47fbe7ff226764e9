// What the hooks of all test runners do to the process that they are in.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

/** Returns the plan, and keeps it from any runner that a test starts. */
function claimPlan() {
  const plan = JSON.parse(fs.readFileSync(process.env.TAU_TEST_PLAN, "utf8"));
  delete process.env.TAU_TEST_PLAN;
  return plan;
}

/** Returns the files of the wanted tests that lie under the runner's folder. With none, all tests are run. */
function wantedFiles(plan) {
  const files = new Set(plan.only?.map((test) => path.resolve(plan.root, test.suite)));
  return [...files].filter((file) => file.startsWith(process.cwd() + path.sep));
}

function has(...flags) {
  return process.argv.slice(2).some((arg) => flags.includes(arg.split("=")[0]));
}

/** An argument may be anything, such as a pattern that is too long for a file's name. */
function statOf(arg) {
  return fs.existsSync(arg) ? fs.statSync(arg) : undefined;
}

/** Makes the process exit 0 if isExcused, so that the rest of the command runs. The runner's own listeners set the code too, and go first. */
function excuseAtExit(isExcused) {
  const emit = process.emit;
  process.emit = function (event, ...args) {
    const hadListeners = emit.call(this, event, ...args);
    if (event === "exit" && isExcused()) {
      process.exitCode = 0;
    }
    return hadListeners;
  };
}

module.exports = { claimPlan, excuseAtExit, has, statOf, wantedFiles };
