// Every Node process of a check loads this. If the process is a test runner, it makes it report to tau-run.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

/** Returns the plan, and keeps it from any runner that a test starts. */
function claimPlan() {
  const plan = JSON.parse(fs.readFileSync(process.env.TAU_TEST_PLAN, "utf8"));
  delete process.env.TAU_TEST_PLAN;
  return plan;
}

const nodeVersion = parseInt(process.versions.node, 10);
const usualReporter = nodeVersion >= 23 ? "spec" : "tap";
const ownReporter = `--test-reporter=${path.join(__dirname, "reporter.cjs")}`;

function recordNodeTest() {
  if (!process.execArgv.includes(ownReporter)) {
    restartWithReporter();
  }
  const { newFile, onlyExcusedFailed, wantedFiles } = require("./events.cjs");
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
  const namesOnlyFiles = given.length > 0 && given.every((arg) => fs.statSync(arg, { throwIfNoEntry: false })?.isFile());
  const selected = namesOnlyFiles ? wanted.filter(isNamed) : wanted;
  if (selected.length > 0) {
    process.argv.splice(1, Infinity, ...selected);
  }
}

/** Node takes reporters only on its command line. Unless the shim has put ours there, the runner must be started again. */
function restartWithReporter() {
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

/** Jest and Vitest write the same JSON. The file starts empty, so that a crash is not taken for a run without tests. */
function recordJSON(flagsFor, filterFor) {
  const { newFile, onlyExcusedFailedInJSON, wantedFiles } = require("./events.cjs");
  const plan = claimPlan();
  const file = newFile(plan, ".jest.json");
  fs.writeFileSync(file, "");
  excuseAtExit(() => onlyExcusedFailedInJSON(plan, file));
  // Files that the command names itself are run as well.
  const filters = wantedFiles(plan).map(filterFor);
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flagsFor(file), ...filters);
}

function selectMochaFiles(root, wanted) {
  if (wanted.length > 0) {
    root.suites = root.suites.filter((suite) => wanted.includes(suite.file));
    root.tests = root.tests.filter((test) => wanted.includes(test.file));
  }
}

function recordMocha(folder) {
  const { Recorder, newFile, onlyExcusedFailed, wantedFiles } = require("./events.cjs");
  const { Runner } = require(folder);
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...args) {
    if (process.env.TAU_TEST_PLAN) {
      const plan = claimPlan();
      const file = newFile(plan, ".jsonl");
      const recorder = new Recorder(plan, file);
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
    return nodeVersion >= 20 ? recordNodeTest() : undefined;
  }
  const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
  const [, folder, name] = /^(.*\/node_modules\/([^/]+))\//.exec(script) ?? [];
  const has = (...flags) => process.argv.slice(2).some((arg) => flags.includes(arg.split("=")[0]));
  if (has("--version", "--help", "--listTests", "--showConfig", "--clearCache", "--outputFile", "--outputFile.json")) {
    return;
  }
  if (name === "jest" || name === "jest-cli") {
    const given = [...process.argv];
    const asPattern = (file) => file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    recordJSON((file) => ["--json", `--outputFile=${file}`], asPattern);
    // Jest has read its flags by then. Tests that run in its process may parse the command line too.
    setImmediate(() => process.argv.splice(0, Infinity, ...given));
  } else if (name === "vitest" && !has("bench", "list", "init")) {
    const usual = has("--reporter") ? [] : ["--reporter=default"];
    recordJSON((file) => [...usual, "--reporter=json", `--outputFile.json=${file}`], String);
  } else if (name === "mocha") {
    recordMocha(folder);
  } else {
    restoreShim();
  }
}

if (process.env.TAU_TEST_PLAN && require("node:worker_threads").isMainThread) {
  record();
}
