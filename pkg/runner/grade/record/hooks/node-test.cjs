// The hook of node --test.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { newFile, onlyExcusedFailed } = require("./events.cjs");
const { claimPlan, excuseAtExit, statOf, wantedFiles } = require("./runner.cjs");

function recordNodeTest(usualReporter, ownReporter) {
  if (!process.execArgv.includes(ownReporter)) {
    restartWithReporter(usualReporter, ownReporter);
  }
  const plan = claimPlan();
  selectNodeFiles(wantedFiles(plan));
  const file = newFile(plan, ".jsonl");
  fs.writeFileSync(file, "");
  process.env.TAU_TEST_EVENTS = JSON.stringify({ root: plan.root, file });
  excuseAtExit(() => onlyExcusedFailed(plan, file));
}

/** Node's runner reads the files to run from its arguments, after this. */
function selectNodeFiles(wanted) {
  const given = process.argv.slice(1);
  const isNamed = (file) => given.some((arg) => path.resolve(arg) === file);
  // A folder or a pattern may hold any of them.
  const namesOnlyFiles = given.length > 0 && given.every((arg) => statOf(arg)?.isFile());
  const selected = namesOnlyFiles ? wanted.filter(isNamed) : wanted;
  if (selected.length > 0) {
    process.argv.splice(1, Infinity, ...selected);
  }
}

/** Node takes reporters only on its command line. Unless the shim has put ours there, the runner must be started again. */
function restartWithReporter(usualReporter, ownReporter) {
  const given = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(/\s+/)];
  const count = (flag) => given.filter((arg) => arg.split("=")[0] === flag).length;
  const flags = [];
  if (count("--test-reporter") === 0) {
    flags.push(`--test-reporter=${usualReporter}`);
  }
  if (count("--test-reporter-destination") === 0) {
    flags.push("--test-reporter-destination=stdout");
  }
  flags.push(ownReporter, "--test-reporter-destination=stderr");
  const args = [...process.execArgv, ...flags, ...process.argv.slice(1)];
  const { status } = require("node:child_process").spawnSync(process.execPath, args, { stdio: "inherit" });
  process.exit(status ?? 1);
}

module.exports = { recordNodeTest };
