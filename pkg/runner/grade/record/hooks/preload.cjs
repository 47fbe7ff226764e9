// Every Node process of a check loads this. If the process is a test runner, it makes it report to tau-run.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const nodeVersion = parseInt(process.versions.node, 10);
const usualReporter = nodeVersion >= 23 ? "spec" : "tap";
const ownReporter = `--test-reporter=${path.join(__dirname, "reporter.cjs")}`;

/** The shim leaves PATH as it runs. It is put back, for the scripts that npm starts. */
function restoreShim() {
  const shims = path.join(__dirname, "..", "bin", "node");
  if (process.env.PATH && !process.env.PATH.split(":").includes(shims)) {
    process.env.PATH = `${shims}:${process.env.PATH}`;
  }
  // The shim cannot tell a version, so it is told which program has reporters.
  if (nodeVersion >= 20) {
    process.env.TAU_TEST_NODE = process.execPath;
    process.env.TAU_TEST_NODE_REPORTER = usualReporter;
    process.env.TAU_TEST_OWN_REPORTER = ownReporter;
  }
}

function record() {
  if (process.execArgv.includes("--test")) {
    // Earlier versions have no reporters.
    return nodeVersion >= 20 ? require("./node-test.cjs").recordNodeTest(usualReporter, ownReporter) : undefined;
  }
  const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
  const [, folder, name] = /^(.*\/node_modules\/([^/]+))\//.exec(script) ?? [];
  const { has } = require("./runner.cjs");
  if (has("--version", "--help", "--listTests", "--showConfig", "--clearCache", "--outputFile", "--outputFile.json")) {
    return;
  }
  if (name === "jest" || name === "jest-cli") {
    require("./jest.cjs").recordJest();
  } else if (name === "vitest" && !has("bench", "list", "init")) {
    require("./jest.cjs").recordVitest(folder);
  } else if (name === "mocha") {
    require("./mocha.cjs").recordMocha(folder);
  } else {
    restoreShim();
  }
}

if (process.env.TAU_TEST_PLAN && require("node:worker_threads").isMainThread) {
  record();
}
