version: 2
project_name: tau-run

builds:
  - &build
    id: tau-run
    main: ./cmd/tau-run
    binary: tau-run
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    # Go records the tag and the commit itself.
    ldflags: [-s -w]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: tau-executor-temporal
    main: ./cmd/tau-executor-temporal
    binary: tau-executor-temporal

archives:
  - formats: [tar.gz]
    files:
      - README.md
      - CHANGELOG.md
      - docs
      - skills
      # The docs link to these.
      - .pre-commit-hooks.yaml
      - contracts/*.hcl
      - contracts/workflows/*.hcl
      - examples
      - pkg/executor/{executor,order,remote}.go
      - pkg/executor/wire/executor.proto
      - plugins/agent/{presets.json,preset.go,rule.go}

release:
  github: {owner: tau-run, name: tau-run}

changelog:
  disable: true
