version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nilerr, nolintlint, unconvert, unparam]
  settings:
    # The import graph of docs/architecture.md.
    depguard:
      rules:
        engine:
          list-mode: strict
          files: ["**/pkg/runner/engine/*.go", "!$test"]
          allow: [cmp, container/heap, encoding/json, errors, fmt, maps, math, path$, slices, strconv, strings, time,
                  github.com/tau-run/tau-run/internal/base/digest, github.com/tau-run/tau-run/pkg/contract]
        plumbing:
          list-mode: lax
          files: ["**/internal/base/**"]
          allow: [github.com/tau-run/tau-run/internal/base, github.com/tau-run/tau-run/pkg/executor$]
          deny: [{pkg: github.com/tau-run/tau-run, desc: it knows nothing of runs}]
        below-the-runner:
          list-mode: lax
          files: ["**/plugins/**", "**/pkg/contract/**", "!$test"]
          allow:
            - github.com/tau-run/tau-run/internal/base
            - github.com/tau-run/tau-run/pkg/contract
            - github.com/tau-run/tau-run/pkg/executor
            - github.com/tau-run/tau-run/plugins/internal
          deny: [{pkg: github.com/tau-run/tau-run, desc: it must not reach what checks its claims or another plugin}]
        no-settings:
          files: ["**/plugins/**", "**/pkg/contract/**"]
          deny: [{pkg: github.com/tau-run/tau-run/internal/base/config, desc: a plugin gets its settings in the order}]
        runner:
          list-mode: lax
          files: ["**/pkg/runner/**", "!$test"]
          allow:
            - github.com/tau-run/tau-run/internal/base
            - github.com/tau-run/tau-run/pkg/contract
            - github.com/tau-run/tau-run/pkg/executor
            - github.com/tau-run/tau-run/pkg/runner
          deny: [{pkg: github.com/tau-run/tau-run, desc: the runner knows no executor and no feature}]
        attempt:
          files: ["**/pkg/runner/attempt/**"]
          deny:
            - {pkg: github.com/tau-run/tau-run/pkg/runner/journal, desc: an attempt only gives a result}
            - {pkg: github.com/tau-run/tau-run/pkg/runner/receipt, desc: an attempt only gives a result}
            - {pkg: github.com/tau-run/tau-run/pkg/runner/store, desc: an attempt only gives a result}
        watchdog:
          list-mode: lax
          files: ["**/watchdog/**"]
          deny: [{pkg: github.com/tau-run/tau-run/pkg/runner$, desc: it drives no run}]
        below-the-service:
          files: ["**/internal/**", "**/watchdog/**", "**/pkg/**", "!**/internal/app/**", "!**/internal/ui/**"]
          deny: [{pkg: github.com/tau-run/tau-run/internal/app, desc: only front ends call the service}]
        below-the-front-ends:
          files: ["$all", "!**/cmd/**", "!**/internal/ui/**"]
          deny: [{pkg: github.com/tau-run/tau-run/internal/ui, desc: only programs start a front end}]
        without-a-run:
          list-mode: lax
          files: ["**/pkg/runner/grade/**", "**/pkg/runner/workspace/**"]
          deny:
            - {pkg: github.com/tau-run/tau-run/pkg/runner$, desc: it must be callable with no running contract}
            - {pkg: github.com/tau-run/tau-run/pkg/runner/journal, desc: it must be callable with no running contract}
            - {pkg: github.com/tau-run/tau-run/pkg/runner/host, desc: its commands go through the shell that it is given}
        sdk:
          list-mode: lax
          files: ["**/pkg/executor/*.go", "**/pkg/executor/confiner/*.go", "**/examples/*/*.go"]
          allow: [github.com/tau-run/tau-run/pkg/executor, github.com/tau-run/tau-run/internal/base/process]
          deny: [{pkg: github.com/tau-run/tau-run, desc: a scaffolded plugin has a copy of nothing else}]
        carrier:
          files: ["**/cmd/tau-executor-temporal/*.go"]
          deny: [{pkg: github.com/tau-run/tau-run/internal, desc: the public packages must be enough}]
        temporal:
          files: ["$all", "!**/cmd/tau-executor-temporal/*.go"]
          deny: [{pkg: go.temporal.io, desc: it stays out of tau-run}]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.(Getenv|LookupEnv|Environ|ExpandEnv|UserHomeDir|Stdin|Stdout|Stderr)|fmt\.Print.*)$
          msg: the core is given its environment and its output
        - pattern: ^engine\.(Run|Task|Attempt)$
          msg: an attempt has only its spec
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
  exclusions:
    rules:
      - {linters: [forbidigo], text: the core is given, path-except: ^pkg/(runner|contract)/}
      # This is the helper that runs in the place of a test runner, in a process of its own.
      - {linters: [forbidigo], path: ^pkg/runner/grade/record/(helper|gotest|cargo)\.go}
      - {linters: [forbidigo], text: an attempt has only, path-except: ^pkg/runner/(attempt|grade|workspace)/}
      - {linters: [forbidigo], path: _test\.go}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, golines]
  settings:
    golines:
      max-len: 150
      reformat-tags: false
      chain-split-dots: false
