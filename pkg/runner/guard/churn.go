package guard

import (
	"slices"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// onlyTestsKey is the key of its output with which a node says that it only ran or edited tests.
const onlyTestsKey = "only_tests"

// IsChurn reports whether an agent's failed attempt only worked on tests: as its change shows or, without one, as it says itself.
func IsChurn(c *contract.Contract, n *contract.Node, result *engine.Result, changed []string) bool {
	failed := result.Status == engine.Fail && result.RetryAfterSeconds == 0
	testsAreTheJob := n.Role != contract.Worker || areAllTests(c.Target.AllowedPaths)
	gaveEvidence := slices.ContainsFunc(n.RequiredEvidence, func(requirement string) bool { return Shows(result, requirement) })
	if !failed || !n.IsAgent() || testsAreTheJob || gaveEvidence {
		return false
	}
	if len(changed) > 0 {
		return areAllTests(changed)
	}
	return lookUp(result, onlyTestsKey) == true
}

func areAllTests(paths []string) bool {
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool { return !source.IsTestSide(path) })
}
