package grading

import (
	"bytes"
	"slices"

	"github.com/tau-run/tau-run/pkg/contract"
)

// Ways is how a project says that it is set up and tested, in one commit. It has at least one check.
type Ways struct {
	Terms
	// Kind is that of the project if the terms were detected, and "" if its task file has them.
	Kind string
}

func (w *Ways) isWritten() bool { return w.Kind == "" }

// Follow replaces what the terms have from a project's former ways with its present ones. What was chosen for the run stays.
func (t Terms) Follow(then, now *Ways) Terms {
	if then == nil || now == nil || isSame(then, now) {
		return t
	}
	// A detected command stands only for one of its kind. Another may not run the tests that proved the change.
	if !now.isWritten() && then.Kind != now.Kind {
		return t
	}
	t.Setting = t.followSetting(then, now)
	t.Checks = followChecks(t.Checks, then, now)
	return t
}

func (s Setting) followSetting(then, now *Ways) Setting {
	former := then.Setting
	former.Bound = s.Bound // It only says where the contract was read from.
	if now.isWritten() && isSame(s, former) {
		return now.Setting
	}
	if s.Setup == then.Setup {
		s.Setup = now.Setup
	}
	return s
}

func followChecks(checks []contract.Check, then, now *Ways) (followed []contract.Check) {
	usesTheProjects := false
	for _, check := range checks {
		i := slices.IndexFunc(then.Checks, func(former contract.Check) bool { return former.Run == check.Run })
		if i < 0 {
			followed = append(followed, check)
			continue
		}
		usesTheProjects = true
		followed = append(followed, now.follow(check, then.Checks[i]))
	}
	if !usesTheProjects || !now.isWritten() {
		return followed
	}
	for _, check := range now.Checks {
		isThere := func(other contract.Check) bool {
			return other.Name == check.Name || other.Run == check.Run && other.HeldOut == check.HeldOut
		}
		if !slices.ContainsFunc(followed, isThere) {
			followed = append(followed, check)
		}
	}
	return followed
}

// follow gives a check what has taken the place of the former one whose command it has. Without such an heir the check stays as it is.
func (w *Ways) follow(check, former contract.Check) contract.Check {
	i := slices.IndexFunc(w.Checks, func(other contract.Check) bool { return other.Name == former.Name })
	if i < 0 {
		return check
	}
	heir := w.Checks[i]
	if w.isWritten() && isSame(forRegressions(check), forRegressions(former)) {
		heir.MustPass = slices.Concat(heir.MustPass, check.MustPass)
		return heir
	}
	check.Run = heir.Run
	return check
}

func isSame(a, b any) bool { return bytes.Equal(contract.JSON(a), contract.JSON(b)) }
