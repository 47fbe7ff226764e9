package workspace

import (
	"context"
	"slices"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

var includableByC = lazy.Regexp(`(?i)\.([chit]pp|[chit]xx|[ch]\+\+|c|cc|h|hh|tcc|inc|inl|def|m|mm|s|a|o)$`)

const importsC = `^[[:space:]]*(import[[:space:]]+)?"C"`

// noteEditedC finds out whether the commit may have edited what the project's cgo includes.
func (w *Workspace) noteEditedC(ctx context.Context) (err error) {
	isC := func(e git.Entry) bool { return includableByC.MatchString(e.Path) }
	if slices.ContainsFunc(w.sinceSnapshot, isC) && len(w.Named([]string{"go.mod"})) > 0 {
		w.editsC, err = w.source.Repo.Mentions(ctx, w.snapshot.Commit, importsC)
	}
	return err
}

// OutdateCgo has Go compile C again if the commit edits some. Its cache goes only by the files in a package's own folder, and by the flags.
func (w *Workspace) OutdateCgo(env []string) []string {
	if !w.editsC {
		return env
	}
	return environ.Prepend(env, "CGO_CPPFLAGS", " ", "-DTAU_COMMIT_"+w.commit)
}
