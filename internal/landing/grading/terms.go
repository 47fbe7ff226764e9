// Package grading takes the checks out of runs that have passed, so that another commit can be held to them.
package grading

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Terms is some checks, and all that they run under.
type Terms struct {
	Setting
	Checks []contract.Check `json:"checks"`
}

// Setting is what checks must have in common to share a run.
type Setting struct {
	Path        string            `json:"path"`
	Setup       document.Script   `json:"setup,omitempty"`
	SetupInputs contract.Patterns `json:"setup_inputs,omitempty"`
	Include     contract.Patterns `json:"include,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Sandbox     *bool             `json:"sandbox,omitempty"`
	Network     *bool             `json:"network,omitempty"`
	Readable    []string          `json:"readable,omitempty"`
	Writable    []string          `json:"writable,omitempty"`
	PassEnv     []string          `json:"pass_env,omitempty"`
	Secrets     []string          `json:"secrets,omitempty"`
	// Inputs is set only for checks that name one, and Bound then has what it is evaluated with.
	Inputs *contract.Inputs `json:"inputs,omitempty"`
	Bound  contract.Bound   `json:"bound,omitzero"`
}

// TermsOf returns a copy of a node's terms.
func TermsOf(c *contract.Contract, n *contract.Node) *Terms {
	terms := &Terms{Setting: settingOf(c, n)}
	for _, check := range n.Checks {
		terms.Checks = append(terms.Checks, *check)
	}
	return terms
}

// Of returns the terms of each node whose checks have held in a run. Each check names the tests that the run has gained by it.
func Of(run *engine.Run, dir string) (all []Terms, err error) {
	for _, n := range run.Nodes {
		if len(n.Checks) == 0 || n.Result == nil || n.Result.Status != engine.Pass {
			continue
		}
		terms := TermsOf(run.Contract, n.Node)
		for i, check := range terms.Checks {
			// Without fails_before, a gained test is any new name, and some tests have another name each time.
			if !check.FailsBefore {
				continue
			}
			gained, err := listed(n, check.Name, dir, engine.Gained)
			if err != nil {
				return nil, err
			}
			terms.Checks[i].MustPass = slices.Concat(check.MustPass, gained)
		}
		all = append(all, *terms)
	}
	return all, nil
}

// Retired has the tests that need no longer pass as they were written.
type Retired struct {
	// Changed were allowed to expect something else. Removed still passed, and nobody was asked about them.
	Changed, Removed []string
	// Waived has those of both kinds that need not pass at all. A changed test that proved its run must.
	Waived []string
}

// RetiredBy returns those of all the checks that have held in a run.
func RetiredBy(run *engine.Run, dir string) (retired Retired, err error) {
	for _, n := range run.Nodes {
		for _, check := range n.Checks {
			changed, changedErr := listed(n, check.Name, dir, engine.Changed)
			removed, removedErr := listed(n, check.Name, dir, engine.Removed)
			gained, gainedErr := listed(n, check.Name, dir, engine.Gained)
			if err := cmp.Or(changedErr, removedErr, gainedErr); err != nil {
				return retired, err
			}
			retired.Add(Retired{changed, removed, without(slices.Concat(changed, removed), gained)})
		}
	}
	return retired, nil
}

// Add joins the tests of another.
func (r *Retired) Add(more Retired) {
	r.Changed = append(r.Changed, more.Changed...)
	r.Removed = append(r.Removed, more.Removed...)
	r.Waived = append(r.Waived, more.Waived...)
}

func without(ids, others []string) []string {
	isOther := setOf(others)
	return slices.DeleteFunc(ids, func(id string) bool { return isOther[id] })
}

func setOf(ids []string) map[string]bool {
	set := map[string]bool{}
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// listed returns the whole of one list of tests, from a node's accepted runs of a check.
func listed(n *engine.Node, check, dir, key string) (ids []string, err error) {
	for _, t := range n.Tasks() {
		if t.Accepted == nil {
			continue
		}
		for _, ran := range t.Accepted.Result.Checks {
			if ran.Name != check || ran.Tests == nil {
				continue
			}
			lists, err := wholeLists(ran.Tests, dir)
			if err != nil {
				return nil, err
			}
			ids = append(ids, *cmp.Or(lists[key], &[]string{})...)
		}
	}
	return ids, nil
}

func wholeLists(tests *engine.Tests, dir string) (lists map[string]*[]string, err error) {
	if tests.Lists == nil {
		return tests.ByKey(), nil
	}
	text, err := os.ReadFile(filepath.Join(dir, tests.Lists.Path))
	if err != nil {
		return nil, err
	}
	return lists, json.Unmarshal(text, &lists)
}

func settingOf(c *contract.Contract, n *contract.Node) Setting {
	s := Setting{
		Path:        c.Target.Path,
		Setup:       c.Target.Setup,
		SetupInputs: c.Target.SetupInputs,
		Include:     c.Target.Include,
		Env:         n.Env,
		Sandbox:     n.Sandbox,
		Network:     n.Network,
		Readable:    n.Readable,
		Writable:    n.Writable,
		PassEnv:     n.PassEnv,
		Secrets:     c.Secrets,
		Bound:       contract.Bound{EnvNames: c.Bound.EnvNames, Dir: c.Bound.Dir},
	}
	if bytes.Contains(contract.JSON([]any{n.Checks, n.Env}), []byte("TAU_IN")) {
		s.Inputs = n.Inputs
		s.Bound.Vars = c.Bound.Vars
		s.Bound.Files = c.Bound.Files
		s.Bound.Globs = c.Bound.Globs
	}
	return s
}

// Together returns what the sum of several changes is held to: each distinct check once, with all the tests that any has gained.
// Each change has been proved by itself, so nothing has to fail before, and only the changed tests may expect something else.
func Together(all []Terms, retired Retired) (sum []Terms) {
	isWaived := setOf(retired.Waived)
	settings := map[string]int{}
	checks := map[string]int{}
	for _, terms := range all {
		setting := string(contract.JSON(terms.Setting))
		if _, isKnown := settings[setting]; !isKnown {
			settings[setting] = len(sum)
			sum = append(sum, Terms{Setting: terms.Setting})
		}
		into := &sum[settings[setting]]
		for _, check := range terms.Checks {
			plain := forRegressions(check)
			key := setting + string(contract.JSON(plain))
			if _, isKnown := checks[key]; !isKnown {
				checks[key] = len(into.Checks)
				plain.Name = into.freeName(plain.Name)
				plain.MayChange = slices.Compact(slices.Sorted(slices.Values(retired.Changed)))
				into.Checks = append(into.Checks, plain)
			}
			kept := &into.Checks[checks[key]]
			kept.MustPass = append(kept.MustPass, slices.DeleteFunc(slices.Clone(check.MustPass), func(id string) bool { return isWaived[id] })...)
		}
	}
	return sum
}

func forRegressions(check contract.Check) contract.Check {
	check.FailsBefore = false
	check.RunsOnBase = false
	check.Mutants = 0
	check.MustPass = nil
	check.Pinned = nil
	check.NewTests = nil
	check.MayChange = nil
	check.ChangedExpectations = contract.Refuse
	return check
}

func (t Terms) freeName(name string) string {
	if slices.ContainsFunc(t.Checks, func(check contract.Check) bool { return strings.EqualFold(check.Name, name) }) {
		return fmt.Sprintf("%.50s-%d", name, len(t.Checks)+1)
	}
	return name
}
