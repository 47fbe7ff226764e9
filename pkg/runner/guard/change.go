package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// PathViolation is the code of a change that goes where it may not.
const PathViolation = "patch_path_violation"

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

var leadingDots = regexp.MustCompile(`^(\.\.?(/+|$))*`)

// Pins reports whether a change to path must be undone. isNew is set if the file was not there at the node's first visit.
func Pins(checks []*contract.Check, path string, isNew bool) bool {
	return slices.ContainsFunc(checks, func(c *contract.Check) bool { return c.Pinned.Covers(path) }) &&
		(!isNew || !slices.ContainsFunc(checks, func(c *contract.Check) bool { return c.NewTests.Match(path) }))
}

var (
	testPath   = regexp.MustCompile(`(?i)(^|/)(tests?|__tests__|specs?|testdata)(/|$)|(^|/)(test_|conftest\.)|[_.-](test|spec)s?\.\w+$`)
	testRun    = regexp.MustCompile(`pytest|unittest|test session starts|collected \d+ item| tests/| test_|ruff check|mypy|--- FAIL: Test|go test|npm test|cargo test`)
	taskMarker = regexp.MustCompile(`creator_artifact|reviewer_verdict|tau\.agent_handoff\.v1|wrote_receipt|changed_files|implementation|\bpatch\b`)
	testRole   = regexp.MustCompile(`(?i)test|valid|verif|qa`)
)

// IsChurn reports whether an agent's failed attempt only ran or edited tests.
// changed is what it changed in its worktree, and printed the end of its own output.
func IsChurn(c *contract.Contract, n *contract.Node, result *engine.Result, changed []string, printed string) bool {
	onlyTests := func(paths []string) bool {
		return len(paths) > 0 && !slices.ContainsFunc(paths, func(p string) bool { return !testPath.MatchString(p) })
	}
	testsAreTheJob := n.Oversees() || testRole.MatchString(n.Agent) || onlyTests(c.Target.AllowedPaths)
	failed := result.Status == engine.Fail && result.RetryAfterSeconds == 0
	if !failed || !n.IsAgent() || testsAreTheJob ||
		slices.ContainsFunc(n.RequiredEvidence, func(requirement string) bool { return Shows(result, requirement) }) {
		return false
	}
	if len(changed) > 0 {
		return onlyTests(changed)
	}
	return testRun.MatchString(printed) && !taskMarker.MatchString(printed)
}
