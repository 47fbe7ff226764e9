package view

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/said"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Reviewing is a change with all that a person needs to judge it.
type Reviewing struct {
	Kind   ChangeKind `json:"kind"`
	Reason string     `json:"reason"`
	Files  []DiffFile `json:"files"`
	// Tests is nil if no check has passed on it. Proof says the same in words, and what was put back.
	Tests    *engine.Tests `json:"tests"`
	Proof    []string      `json:"proof"`
	Opinions []Opinion     `json:"opinions"`
	Notes    []Note        `json:"notes"`
}

// Opinion is what a reviewer has said of exactly this change.
type Opinion struct {
	Node   string        `json:"node"`
	Status engine.Status `json:"status"`
	Text   string        `json:"text"`
}

// Note is a finding or a surviving mutant. Path is "" if it is about no file of the change.
type Note struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	// Kind is a severity, or mutant.
	Kind string `json:"kind"`
	By   string `json:"by"`
	Text string `json:"text"`
}

// Choice is a change that a run has, by the query that gives it.
type Choice struct {
	Label   string `json:"label"`
	Node    string `json:"node,omitempty"`
	Item    *int   `json:"item,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
}

// place matches a file and a line as people and models write them.
var place = lazy.Regexp(`([^\s:()\[\]"'*` + "`" + `]+):(\d+)`)

// Choices lists the run's whole change, if it has one, and then that of each attempt, the latest first.
func (r *Run) Choices() []Choice {
	const most = 200
	choices := []Choice{}
	if r.Receipt.HasChange() {
		choices = append(choices, Choice{Label: "The whole change"})
	}
	for _, a := range slices.Backward(r.State.History) {
		if len(choices) < most && r.hasPatch(a) {
			kind, _ := fateOf(a)
			label := fmt.Sprintf("%s, attempt %d: %s", a.Task.Name(), a.Number, kind)
			choices = append(choices, Choice{label, a.Task.Node.ID, a.Task.Item, a.Number})
		}
	}
	return choices
}

// Reviewing returns one of the run's changes.
func (r *Run) Reviewing(ctx context.Context, q ChangeQuery, unfolded []string) (*Reviewing, error) {
	change, err := r.Change(ctx, q)
	if err != nil {
		return nil, err
	}
	v := &Reviewing{Kind: change.Kind, Reason: change.Reason, Proof: change.Proof, Opinions: []Opinion{}, Notes: []Note{}}
	if v.Files, err = r.Diff(ctx, change, unfolded); err != nil {
		return nil, err
	}
	commit := r.State.Tip
	v.Tests = r.Receipt.Tests
	if a := change.made; a != nil {
		commit = a.Commit()
		v.Tests = nil
		if a.Result != nil && a.Result.Status == engine.Pass {
			v.Tests = receipt.TestsOf(a.Result.Checks)
		}
	}
	v.addSurvivors()
	for _, a := range r.State.History {
		if a.Tip == commit && commit != "" && givesOpinion(a) {
			v.addOpinion(a)
		}
	}
	return v, nil
}

func givesOpinion(a *engine.Attempt) bool {
	n := a.Task.Node
	if a.Result == nil || a.Void || a.Result.Refused || a.Result.RetryAfterSeconds > 0 {
		return false
	}
	return !n.Mutates && (n.Oversees() || n.Traits.Model)
}

func (v *Reviewing) addSurvivors() {
	if v.Tests == nil || v.Tests.Mutants == nil {
		return
	}
	for _, survivor := range v.Tests.Mutants.Survivors {
		v.addNote(Note{Kind: "mutant", Text: survivor}, place.FindStringSubmatch(survivor))
	}
}

func (v *Reviewing) addOpinion(a *engine.Attempt) {
	by := a.Task.Name()
	text := guard.ReplyOf(a.Result)
	v.Opinions = append(v.Opinions, Opinion{by, a.Result.Status, text})
	var output struct {
		Findings []struct {
			File, Severity, Message string
			Line                    int
		}
	}
	_ = json.Unmarshal(contract.JSON(a.Result.Output), &output) // Most outputs have none.
	for _, f := range output.Findings {
		v.addNote(Note{Kind: f.Severity, By: by, Text: f.Message}, []string{"", f.File, strconv.Itoa(f.Line)})
	}
	if output.Findings != nil {
		return
	}
	for _, line := range said.OwnLines(text) {
		if at := place.FindStringSubmatch(line); at != nil && v.pathOf(at[1]) != "" {
			v.addNote(Note{Kind: "info", By: by, Text: strings.TrimLeft(line, "-* \t")}, at)
		}
	}
}

// addNote takes a match of place, or nil.
func (v *Reviewing) addNote(note Note, at []string) {
	if at != nil {
		note.Path = v.pathOf(at[1])
		note.Line, _ = strconv.Atoi(at[2])
	}
	v.Notes = append(v.Notes, note)
}

// pathOf returns the one changed file that a name can mean, or "". A reviewer may start at the target's folder, or at the root of the disk.
func (v *Reviewing) pathOf(name string) string {
	var alike []string
	for _, file := range v.Files {
		if file.Path == name {
			return name
		}
		if strings.HasSuffix(file.Path, "/"+name) || path.IsAbs(name) && strings.HasSuffix(name, "/"+file.Path) {
			alike = append(alike, file.Path)
		}
	}
	if len(alike) != 1 {
		return ""
	}
	return alike[0]
}
