package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// mostEvidenceShown bounds the items of one attempt, each of which is hashed.
const mostEvidenceShown = 200

// Changed is the state of evidence that no longer has its digest.
const Changed = "changed"

// Node is all about one node, or about one item of its for_each.
type Node struct {
	Attempts    []Attempt         `json:"attempts"`
	Summary     string            `json:"summary"`
	Usage       *engine.Usage     `json:"usage"`
	FinalChecks []engine.CheckRun `json:"final_checks"`
	// Items has those of a for_each, the failures first, or only the one that was asked for.
	Items []Item `json:"items"`
}

// Item is one item of a for_each.
type Item struct {
	Index  int           `json:"index"`
	Value  string        `json:"value"`
	Status engine.Status `json:"status"`
}

// Attempt is one start of a node.
type Attempt struct {
	Number int `json:"number"`
	// Status is what it counts for now, which may be less than what it gave.
	Status  engine.Status `json:"status"`
	Started time.Time     `json:"started"`
	Ended   time.Time     `json:"ended,omitzero"`
	Usage   engine.Usage  `json:"usage"`
	// Result lacks its output and its evidence, which are below.
	Result   *engine.Result   `json:"result"`
	Decision *engine.Decision `json:"decision,omitempty"`
	Fallback string           `json:"fallback_seat,omitempty"`
	// Answer is a model's. Output is JSON as text, which keeps every digit.
	Answer       string            `json:"answer"`
	Output       string            `json:"output"`
	Evidence     []engine.Evidence `json:"evidence"`
	MoreEvidence int               `json:"more_evidence"`
	// Logs has paths from the run's folder.
	Logs []string `json:"logs"`
}

// Node describes a node. item is -1 for the whole of one with a for_each.
func (r *Run) Node(id string, item int) (*Node, error) {
	if err := r.checkNode(cmp.Or(id, " ")); err != nil {
		return nil, err
	}
	n := r.State.Node(id)
	stands := r.Receipt.Nodes[n.Index]
	node := &Node{
		Attempts:    []Attempt{},
		Summary:     stands.Summary,
		Usage:       stands.Usage,
		FinalChecks: []engine.CheckRun{},
		Items:       r.itemsOf(n, item),
	}
	if item >= 0 && len(node.Items) == 0 && !r.IsPast() {
		return nil, problem.New(problem.Invalid, "unknown_item", r.command("status"), "%s has no item %d", id, item)
	}
	for _, a := range r.State.History {
		if a.Task.Node == n && (a.Task.Item == nil || *a.Task.Item == item) {
			node.Attempts = append(node.Attempts, r.attempt(a))
		}
	}
	if item >= 0 {
		node.Summary = ""
		node.Usage = totalUsage(node.Attempts)
	}
	for _, check := range r.State.FinalChecks {
		if check.Node == id {
			node.FinalChecks = append(node.FinalChecks, check)
		}
	}
	return node, nil
}

func (r *Run) itemsOf(n *engine.Node, only int) []Item {
	items := []Item{}
	for _, t := range n.Tasks() {
		if t.Item != nil && (only < 0 || only == *t.Item) {
			items = append(items, Item{*t.Item, fmt.Sprintf("%.200s", asText(t.Value, "")), r.unlessDead(t.Status())})
		}
	}
	// Any other status is a failure, and has the place -1.
	order := []engine.Status{engine.Waiting, engine.Running, engine.Pending, engine.Pass}
	slices.SortStableFunc(items, func(a, b Item) int { return slices.Index(order, a.Status) - slices.Index(order, b.Status) })
	return items
}

// totalUsage has a cost only if all of it is known.
func totalUsage(attempts []Attempt) *engine.Usage {
	var total engine.Usage
	isPriced := true
	for _, a := range attempts {
		total.InputTokens += a.Usage.InputTokens
		total.OutputTokens += a.Usage.OutputTokens
		if a.Usage.CostUSD != nil {
			total.CostUSD = new(total.Cost() + a.Usage.Cost())
		}
		isPriced = isPriced && (a.Usage.CostUSD != nil || a.Usage == engine.Usage{})
	}
	if !isPriced {
		total.CostUSD = nil
	}
	return &total
}

// asText gives a string as it is, and anything else as JSON.
func asText(value any, indent string) string {
	if text, isText := value.(string); isText {
		return text
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // It has come from JSON.
	return strings.TrimSpace(text.String())
}

func (r *Run) attempt(a *engine.Attempt) Attempt {
	shown := Attempt{
		Number:   a.Number,
		Status:   r.standing(a),
		Started:  a.Started,
		Ended:    a.Ended,
		Usage:    a.Usage,
		Decision: a.Decision,
		Fallback: a.Fallback,
		Evidence: []engine.Evidence{},
		Logs:     r.logsOf(a),
	}
	if a.Result == nil {
		return shown
	}
	if a.Task.Node.Traits.Model && !a.Result.Refused {
		shown.Answer = guard.ReplyOf(a.Result)
	}
	if a.Result.Output != nil {
		shown.Output = logs.Clip(asText(a.Result.Output, "  "), pageBytes)
	}
	shown.MoreEvidence = max(len(a.Result.Evidence)-mostEvidenceShown, 0)
	for _, item := range a.Result.Evidence[:len(a.Result.Evidence)-shown.MoreEvidence] {
		if item.State == engine.Verified && r.digestOf(item.Path) != item.SHA256 {
			item.State = Changed
		}
		shown.Evidence = append(shown.Evidence, item)
	}
	result := *a.Result
	result.Output = nil
	result.Evidence = nil
	result.Checkpoint = nil
	result.Reply = nil
	shown.Result = &result
	return shown
}

func (r *Run) standing(a *engine.Attempt) engine.Status {
	t := a.Task
	switch {
	case a.Void:
		return engine.Cancelled
	case a.Result == nil && a.Ended.IsZero():
		return r.unlessDead(engine.Running)
	case a.Result == nil:
		return engine.Interrupted
	case a == t.Latest && len(t.Questions()) > 0:
		return engine.Waiting
	case a.Decision != nil && !a.Decision.Approved:
		return engine.Fail
	case a.Result.Status == engine.Pass && (t.Accepted != a || !t.Passed() || t.Node.Superseded()):
		return Superseded
	}
	return a.Result.Status
}

// logsOf gives none for an attempt that was still running at an earlier moment. Lines have no times, so they could be later ones.
func (r *Run) logsOf(a *engine.Attempt) []string {
	paths := []string{}
	if r.IsPast() && a.Ended.IsZero() {
		return paths
	}
	for _, name := range attempt.LogNames {
		if _, err := os.Lstat(filepath.Join(r.Dir, a.Dir(), name)); err == nil {
			paths = append(paths, path.Join(a.Dir(), name))
		}
	}
	return paths
}
