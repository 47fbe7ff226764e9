// A reporter for node --test that records each test for tau-run.
"use strict";
const path = require("node:path");
const { Recorder } = require("./events.cjs");

const didNotLoad = /^\w*(SyntaxError|ReferenceError|TypeError)\b|MODULE_NOT_FOUND/m;

function statusOf(type, data) {
  if (data.todo !== undefined && data.todo !== false) {
    return "expected_failure";
  }
  if (type === "test:fail") {
    return "failed";
  }
  return data.skip !== undefined && data.skip !== false ? "skipped" : "passed";
}

/** Node reports a file as a test only if it failed outside its tests, or has none and so is a test itself. */
function recordFile(recorder, suite, status, printed) {
  if (status !== "failed") {
    recorder.result({ suite, name: suite, status, apart: true });
    return;
  }
  const assertion = /^AssertionError.*/m.exec(printed);
  if (assertion) {
    recorder.result({ suite, name: suite, status, error: assertion[0], message: printed });
  }
  recorder.result({ suite, status: didNotLoad.test(printed) ? "unbuilt" : "unfinished", message: printed });
}

// oxlint-disable-next-line require-yield -- It writes its own file, and prints nothing.
module.exports = async function* report(source) {
  const { root, file } = JSON.parse(process.env.TAU_TEST_EVENTS);
  const recorder = new Recorder({ root }, file);
  const printed = new Map();
  // Tests are reported in order, so the last start at each depth is an ancestor.
  const ancestors = [];
  // Node queues a file as a test if it starts a process for it.
  const started = new Set();
  for await (const { type, data } of source) {
    if (type === "test:enqueue" && data.nesting === 0) {
      started.add(recorder.relative(path.resolve(data.name)));
    } else if (type === "test:stderr") {
      const suite = recorder.relative(path.resolve(data.file));
      printed.set(suite, ((printed.get(suite) ?? "") + data.message).slice(-8000));
    } else if (type === "test:start") {
      ancestors.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const suite = recorder.relative(data.file?.replace(/^file:\/\//, ""));
      const status = statusOf(type, data);
      const error = data.details?.error;
      const parent = ancestors.slice(0, data.nesting).join(" > ");
      const name = parent ? `${parent} > ${data.name}` : data.name;
      if (data.nesting === 0 && recorder.relative(path.resolve(data.name)) === suite) {
        recordFile(recorder, suite, status, printed.get(suite) ?? "");
      } else if (data.details?.type !== "suite") {
        recorder.result({ suite, name, parent, status, apart: started.has(suite) }, error?.cause ?? error);
      } else if (status === "failed" && error?.failureType !== "subtestsFailed") {
        recorder.result({ suite, status }, error?.cause ?? error);
      }
    }
  }
  recorder.write({ event: "end" });
};
