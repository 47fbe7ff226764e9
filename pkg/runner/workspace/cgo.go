package workspace

import (
	"context"
	"path"
	"slices"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

var includableByC = lazy.Regexp(`(?i)\.([chit]pp|[chit]xx|[ch]\+\+|c|cc|h|hh|tcc|inc|inl|def|m|mm|s|a|o)$`)

const importsC = `^[[:space:]]*(import[[:space:]]+)?"C"`

// usesCgo reports whether the snapshot's commit has a Go module, and a Go file that imports C.
func (s *Source) usesCgo(ctx context.Context, snap *snapshot) (bool, error) {
	if !slices.ContainsFunc(snap.Manifests, func(name string) bool { return path.Base(name) == "go.mod" }) {
		return false, nil
	}
	return s.Repo.Mentions(ctx, snap.Commit, importsC, "*.go")
}

// OutdateCgo has Go compile C once for the snapshot, and again for a commit that may have edited some. Go's cache goes only by the
// flags and the files in a package's own folder, so the user's own may hold a build with the headers of any other commit.
func (w *Workspace) OutdateCgo(env []string) []string {
	if w.snapshot == nil || !w.snapshot.HasCgo {
		return env
	}
	mayBeC := func(e git.Entry) bool {
		return includableByC.MatchString(e.Path) || e.OldMode == git.Submodule || e.NewMode == git.Submodule
	}
	commit := w.snapshot.Commit
	if slices.ContainsFunc(w.sinceSnapshot, mayBeC) {
		commit = w.commit
	}
	return environ.Prepend(env, "CGO_CPPFLAGS", " ", "-DTAU_COMMIT_"+commit)
}
