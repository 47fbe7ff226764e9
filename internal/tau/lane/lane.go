// Package lane has Tau's governing steps. Each takes inputs, gives a verdict, and leaves a receipt that names its inputs by digest.
package lane

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Bound is a file as it was when it was used.
type Bound struct {
	Path   string     `json:"path"`
	SHA256 digest.Sum `json:"sha256"`
}

// Receipt is what a step found. A later step checks its signature, and again whatever it relies on.
type Receipt struct {
	Schema  string           `json:"schema"`
	OK      bool             `json:"ok"`
	Status  string           `json:"status"`
	Summary string           `json:"summary"`
	Errors  []string         `json:"errors"`
	Inputs  map[string]Bound `json:"inputs"`
	Details map[string]any   `json:"details"`
	// PublicKey and Signature are set once it has been saved. Signature must stay the last member.
	PublicKey string `json:"public_key,omitempty"`
	Signature string `json:"signature,omitempty"`

	// Path is where it is kept, if anywhere. Next is a command, to which NextTakesPath adds Path.
	Path          string   `json:"-"`
	Next          []string `json:"-"`
	NextTakesPath bool     `json:"-"`
}

func newReceipt(schema string) *Receipt {
	return &Receipt{
		Schema:  schema,
		OK:      true,
		Status:  "PASS",
		Errors:  []string{},
		Inputs:  map[string]Bound{},
		Details: map[string]any{},
	}
}

func (r *Receipt) refuse(when bool, format string, args ...any) {
	if when {
		r.OK = false
		r.Status = "BLOCKED"
		r.Errors = append(r.Errors, fmt.Sprintf(format, args...))
	}
}

func (r *Receipt) bind(name, path string) {
	path, _ = filepath.Abs(path)
	hash, _ := digest.OfFile(path)
	r.Inputs[name] = Bound{path, hash}
}

// Save signs the receipt with the home's key, and writes it to its Path.
func (r *Receipt) Save(runs store.Store) error {
	if r.Path == "" {
		return nil
	}
	key, err := runs.SigningKey()
	if err != nil {
		return err
	}
	r.PublicKey = receipt.PublicKeyOf(key)
	text, signature, err := receipt.SignJSON(r, key)
	if err != nil {
		return err
	}
	r.Signature = signature
	return durable.PutFile(r.Path, text)
}

// Verify reads a receipt, and refuses one that the key has not signed as it is.
func Verify(path string, key ed25519.PublicKey) (*Receipt, error) {
	r := &Receipt{}
	text, err := document.ReadFile(path)
	if err != nil || document.UnmarshalJSON(text, r) != nil || r.Schema == "" {
		return nil, problem.New(problem.Invalid, "usage", "tau-run lane --help", "%s is not the receipt of a lane", path)
	}
	if !receipt.IsSigned(text, r.Signature, key) {
		return r, problem.New(problem.Blocked, "signature_invalid", "run that step again", "%s is not as the trusted key signed it", path)
	}
	return r, nil
}

// predatesSigning reports whether the receipt is about a run of format 1, whose lanes' receipts had no signature.
func (r *Receipt) predatesSigning() bool {
	_, run, err := store.Read(r.runDir())
	return r.Signature == "" && err == nil && run.Format == 1
}

func inRun(dir, name string) string { return filepath.Join(dir, "lanes", name) }

// follow starts a receipt from the one before it, which must have passed on inputs that are still the same.
func follow(runs store.Store, schema, path, earlierSchema string) (r, earlier *Receipt, err error) {
	if _, err := os.Stat(path); err != nil {
		return nil, nil, problem.New(problem.Invalid, "file_unreadable", "check the path", "cannot read the receipt: %v", err)
	}
	earlier, err = Verify(path, runs.PublicKey())
	if earlier == nil || earlier.Schema != earlierSchema {
		return nil, nil, problem.New(problem.Invalid, "usage", "tau-run lane --help", "%s is not a %s", path, earlierSchema)
	}
	if err != nil && !earlier.predatesSigning() {
		return nil, nil, err
	}
	r = newReceipt(schema)
	r.bind("previous", path)
	r.refuse(!earlier.OK, "the step before did not pass")
	for name, input := range earlier.Inputs {
		hash, _ := digest.OfFile(input.Path)
		r.refuse(hash != input.SHA256, "%s has changed since the step before", input.Path)
		if name == "previous" {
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
