// Vitest's JSON leaves out the errors that no test has caught, and an excused failure would then hide them. This reporter passes them on.
"use strict";

module.exports = class {
  onInit(vitest) {
    this.vitest = vitest;
  }

  // Vitest 4 calls only this, and Vitest 2 only onFinished.
  onTestRunEnd(_modules, errors) {
    if (!this.vitest.config.dangerouslyIgnoreUnhandledErrors) {
      globalThis[Symbol.for("tau-run unhandled errors")] = errors;
    }
  }

  onFinished(files, errors) {
    this.onTestRunEnd(files, errors);
  }
};
