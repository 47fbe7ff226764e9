package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Role is what a node is there for. It is decided once, when the contract is read, and is stored with the run.
type Role string

// The roles.
const (
	Worker Role = "worker"
	// A Critic reviews the work of other nodes, and a Guardian holds it to the goal.
	Critic    Role = "reviewer"
	Guardian  Role = "guardian"
	Validator Role = "validator"
	// A Tester writes tests, so a change that only has tests is no churn.
	Tester Role = "tester"
)

// roleWords has the words that give a role, in order of precedence.
var roleWords = []struct {
	role  Role
	words []string
}{
	{Critic, []string{"review", "reviews", "reviewer", "reviewers"}},
	{Guardian, []string{"guardian"}},
	{Validator, []string{"validate", "validator", "validation"}},
	{Tester, []string{"test", "tests", "tester", "testing", "verify", "verifier", "verification", "qa"}},
}

var (
	// nameWord matches each word of a name such as code-review, review2 or codeReviewer.
	nameWord = lazy.Regexp(`\p{Lu}?\p{Ll}+|\p{Lu}+`)
	// capitalised starts a word even after other capitals, as in PRReview.
	capitalised = lazy.Regexp(`\p{Lu}\p{Ll}`)
)

// decideRole gives a node that declares no role the one that a whole word of its agent, or else of its id, names.
func (n *Node) decideRole() {
	if n.Role != "" || !n.Works() {
		return
	}
	n.Role = Worker
	if n.Reviewer != nil {
		n.Role = Critic
		return
	}
	words := nameWord.FindAllString(capitalised.ReplaceAllString(cmp.Or(n.Agent, n.ID), " $0"), -1)
	for _, known := range roleWords {
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(known.words, strings.ToLower(word)) }) {
			n.Role = known.role
			return
		}
	}
}

// Oversees reports whether the node is a reviewer or a goal guardian.
func (n *Node) Oversees() bool { return n.Works() && (n.Role == Critic || n.Role == Guardian) }

// Judges reports whether the node's role is to review, validate or guard.
func (n *Node) Judges() bool { return n.Oversees() || n.Works() && n.Role == Validator }
