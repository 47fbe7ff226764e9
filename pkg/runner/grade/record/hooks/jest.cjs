// The hooks of Jest and Vitest.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { newFile, onlyExcusedFailedInJSON } = require("./events.cjs");
const { claimPlan, excuseAtExit, has, statOf, wantedFiles } = require("./runner.cjs");

function recordJest() {
  const given = [...process.argv];
  const asPattern = (file) => file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  process.argv.splice(0, Infinity, ...withoutBail(given, ["--bail", "-b"]));
  recordJSON((file) => ["--bail=0", "--json", `--outputFile=${file}`], asPattern);
  // Jest has read its flags by then. Tests that run in its process may parse the command line too.
  setImmediate(() => process.argv.splice(0, Infinity, ...given));
}

function recordVitest(folder) {
  const usual = has("--reporter") ? [] : ["--reporter=default"];
  // Early versions refuse the option.
  const keepGoing = require(`${folder}/package.json`).version.startsWith("0.") ? [] : ["--bail=0"];
  process.argv.splice(0, Infinity, ...withoutBail(process.argv, ["--bail"]));
  const reporters = [...usual, "--reporter=json", `--reporter=${path.join(__dirname, "vitest-reporter.cjs")}`];
  recordJSON((file) => [...keepGoing, ...reporters, `--outputFile.json=${file}`], String);
}

/** Adds a failed test to the report for each file in which Vitest has met an error that no test caught. */
function addUnhandledErrors(file) {
  const errors = globalThis[Symbol.for("tau-run unhandled errors")] ?? [];
  const text = errors.length > 0 ? fs.readFileSync(file, "utf8") : "";
  if (!text) {
    return;
  }
  const report = JSON.parse(text);
  const byFile = new Map(errors.map((error) => [error?.VITEST_TEST_PATH ?? process.cwd(), error]));
  for (const [name, error] of byFile) {
    const failureMessages = [String(error?.stack ?? error?.message ?? error)];
    const test = { ancestorTitles: [], title: "(an unhandled error)", status: "failed", failureMessages };
    report.testResults.push({ name, status: "failed", assertionResults: [test] });
  }
  fs.writeFileSync(file, JSON.stringify(report));
}

/** Jest and Vitest write the same JSON. The file starts empty, so that a crash is not taken for a run without tests. */
function recordJSON(flagsFor, filterFor) {
  const plan = claimPlan();
  // A folder that the command names is run whole, whichever files are added to it.
  const selects = !process.argv.slice(2).some((arg) => statOf(arg)?.isDirectory());
  const file = newFile(plan, selects ? ".selects.jest.json" : ".jest.json");
  fs.writeFileSync(file, "");
  excuseAtExit(() => {
    addUnhandledErrors(file);
    return onlyExcusedFailedInJSON(plan, file);
  });
  const filters = wantedFiles(plan).map(filterFor);
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flagsFor(file), ...filters);
}

/** A runner that stops at a failure would leave the tests after an excused one unrun. flags has the names of that option. */
function withoutBail(args, flags) {
  const isValue = (arg, i) => /^(\d+|true|false)$/.test(arg) && flags.includes(args[i - 1]);
  return args.filter((arg, i) => !flags.includes(arg.split("=")[0]) && !isValue(arg, i));
}

module.exports = { recordJest, recordVitest };
