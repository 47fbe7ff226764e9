version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, unconvert, unparam]
  settings:
    # The import graph of docs/architecture.md.
    depguard:
      rules:
        engine:
          list-mode: strict
          files: ["**/pkg/runner/engine/*.go", "!$test"]
          allow: [cmp, container/heap, encoding/json, errors, fmt, maps, math, path$, slices, strconv, strings, time,
                  github.com/tau-run/tau-run/internal/base/digest, github.com/tau-run/tau-run/pkg/contract]
        below-the-runner:
          files: ["**/plugins/*/*.go", "**/pkg/contract/*.go"]
          deny:
            - {pkg: github.com/tau-run/tau-run/pkg/runner, desc: it must not reach what checks its claims}
            - {pkg: github.com/tau-run/tau-run/pkg/machine, desc: that imports the runner}
            - {pkg: github.com/tau-run/tau-run/internal/base/config, desc: a plugin gets its settings in the order}
            - {pkg: github.com/tau-run/tau-run/plugins, desc: plugins share code through internal/}
            - {pkg: github.com/tau-run/tau-run/watchdog, desc: that imports the runner}
        without-a-run:
          list-mode: lax
          files: ["**/pkg/runner/grade/**", "**/pkg/runner/workspace/**"]
          deny:
            - {pkg: github.com/tau-run/tau-run/pkg/runner$, desc: it must be callable with no running contract}
            - {pkg: github.com/tau-run/tau-run/pkg/runner/journal, desc: it must be callable with no running contract}
            - {pkg: github.com/tau-run/tau-run/pkg/runner/host, desc: its commands go through the shell that it is given}
        sdk:
          list-mode: lax
          files: ["**/pkg/executor/*.go", "**/examples/*/*.go"]
          allow: [github.com/tau-run/tau-run/pkg/executor, github.com/tau-run/tau-run/internal/base/process]
          deny: [{pkg: github.com/tau-run/tau-run, desc: a scaffolded plugin has a copy of nothing else}]
        carrier:
          files: ["**/cmd/tau-executor-temporal/*.go"]
          deny: [{pkg: github.com/tau-run/tau-run/internal, desc: the public packages must be enough}]
        temporal:
          files: ["$all", "!**/cmd/tau-executor-temporal/*.go"]
          deny: [{pkg: go.temporal.io, desc: it stays out of tau-run}]
    errcheck:
      # Deferred closes of what was only read, and removals of what is only scratch.
      exclude-functions:
        - (*os.File).Close
        - (*os.Root).Close
        - (io.Closer).Close
        - (io/fs.File).Close
        - (*archive/zip.ReadCloser).Close
        - (*github.com/gofrs/flock.Flock).Close
        - (*github.com/fsnotify/fsnotify.Watcher).Close
        - golang.org/x/sys/unix.Close
        - os.Remove
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
