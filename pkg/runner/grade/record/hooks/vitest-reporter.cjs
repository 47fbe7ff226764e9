// Vitest's JSON leaves out the errors that no test has caught, and an excused failure would then hide them. This reporter passes them on.
"use strict";

function passOn(errors) {
  globalThis[Symbol.for("tau-run unhandled errors")] = errors;
}

module.exports = class {
  // Vitest 4 calls only the first of these, and Vitest 2 only the second.
  onTestRunEnd(_modules, errors) {
    passOn(errors);
  }

  onFinished(_files, errors) {
    passOn(errors);
  }
};
