// Package lane has Tau's governing steps. Each takes inputs, gives a verdict, and leaves a receipt that names its inputs by digest.
package lane

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
)

// Bound is a file as it was when it was used.
type Bound struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Receipt is what a step found. It is not signed, so a later step checks again whatever it relies on.
type Receipt struct {
	Schema  string           `json:"schema"`
	OK      bool             `json:"ok"`
	Status  string           `json:"status"`
	Summary string           `json:"summary"`
	Errors  []string         `json:"errors"`
	Inputs  map[string]Bound `json:"inputs"`
	Details map[string]any   `json:"details"`

	// Path is where it is kept, if anywhere. Next is a command, to which NextTakesPath adds Path.
	Path          string   `json:"-"`
	Next          []string `json:"-"`
	NextTakesPath bool     `json:"-"`
}

func newReceipt(schema string) *Receipt {
	return &Receipt{Schema: schema, OK: true, Status: "PASS", Errors: []string{}, Inputs: map[string]Bound{}, Details: map[string]any{}}
}

func (r *Receipt) refuse(when bool, format string, args ...any) {
	if when {
		r.OK, r.Status, r.Errors = false, "BLOCKED", append(r.Errors, fmt.Sprintf(format, args...))
	}
}

func (r *Receipt) bind(name, path string) {
	path, _ = filepath.Abs(path)
	hash, _ := digest.OfFile(path)
	r.Inputs[name] = Bound{path, hash}
}

// Save writes the receipt to its Path.
func (r *Receipt) Save() error {
	if r.Path == "" {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(r.Path), 0o700), durable.WriteJSON(r.Path, r))
}

func inRun(dir, name string) string { return filepath.Join(dir, "lanes", name) }

// follow starts a receipt from the one before it, which must have passed on inputs that are still the same.
func follow(schema, path, earlierSchema string) (r, earlier *Receipt, err error) {
	text, err := document.ReadFile(path)
	if earlier = (&Receipt{}); err != nil || document.UnmarshalJSON(text, earlier) != nil || earlier.Schema != earlierSchema {
		return nil, nil, problem.New(problem.Invalid, "usage", "tau-run lane --help", "%s is not a %s", path, earlierSchema)
	}
	r = newReceipt(schema)
	r.bind("previous", path)
	r.refuse(!earlier.OK, "the step before did not pass")
	for name, input := range earlier.Inputs {
		hash, _ := digest.OfFile(input.Path)
		if r.refuse(hash != input.SHA256, "%s has changed since the step before", input.Path); name == "previous" {
			name = "earlier"
		}
		r.Inputs[name] = input
	}
	return r, earlier, nil
}

// decode reads an input strictly. Its error is document.Diagnostics.
func decode(d *document.Document, into any) error {
	if d.Root != nil {
		d.Decode(d.Root, into)
	}
	if d.Diagnostics.HasErrors() {
		return d.Diagnostics.Sorted(d.Path)
	}
	return nil
}
