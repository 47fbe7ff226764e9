// Package taurun holds the files that `tau-run plugin new` copies, because the module is not published.
package taurun

import "embed"

// Files has the example plugins, and the source that they build on.
//
//go:embed go.mod go.sum pkg/executor/*.go pkg/executor/confiner/*.go pkg/executor/wire/*.go pkg/executor/wire/*.proto internal/base/process/*.go
//go:embed examples/plugin-go/*.go examples/plugin-python/*.py examples/plugin-python/build.sh examples/plugin-python/requirements.txt
var Files embed.FS
