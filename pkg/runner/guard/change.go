package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// PathViolation is the code of a change that goes where it may not.
const PathViolation engine.Code = "patch_path_violation"

// AllowedPaths refuses the paths that the target does not allow.
func AllowedPaths(target contract.Target, paths []string) *Refusal {
	if target.AllowedPaths == nil {
		return nil
	}
	outside := slices.DeleteFunc(slices.Clone(paths), target.AllowedPaths.Match)
	if len(outside) == 0 {
		return nil
	}
	return Refuse(PathViolation, "it changed %s, outside allowed_paths (%s)", Some(outside), strings.Join(target.AllowedPaths, ", "))
}

// Some names the first few of many paths.
func Some(paths []string) string {
	const most = 5
	if len(paths) > most {
		return strings.Join(paths[:most], ", ") + " and more"
	}
	return strings.Join(paths, ", ")
}

// Entry refuses what would let a commit reach outside itself. link is a symbolic link's target.
func Entry(e git.Entry, link string) *Refusal {
	// A ".." after a name could climb out through another link.
	climbsLate := strings.Contains("/"+leadingDots.ReplaceAllString(link, "")+"/", "/../")
	switch {
	case e.NewMode == git.Submodule:
		return Refuse(PathViolation, "it left a git repository at %s, whose files no commit of the target would hold", e.Path)
	case e.NewMode == git.Symlink && (path.IsAbs(link) || climbsLate || !contract.Patterns{"**"}.Match(path.Join(path.Dir(e.Path), link))):
		return Refuse(PathViolation, "it made %s a link to %.200q, outside the repository", e.Path, link)
	}
	return nil
}

var leadingDots = lazy.Regexp(`^(\.\.?(/+|$))*`)

// Pins reports whether a change to path must be undone. isNew is set if the file was not there at the node's first visit.
func Pins(checks []*contract.Check, path string, isNew bool) bool {
	return slices.ContainsFunc(checks, func(c *contract.Check) bool { return c.Pinned.Covers(path) }) &&
		(!isNew || !slices.ContainsFunc(checks, func(c *contract.Check) bool { return c.NewTests.Match(path) }))
}
