// Package proof says, from receipts alone, what has been exercised and what has not.
package proof

import (
	"crypto/ed25519"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const entrySchema = "tau.proof_index_entry.v1"

var receiptSchema = lazy.Regexp(`^tau\.\w*receipt\.v\d+$`)

// Entry is a tau.proof_index_entry.v1. Unless it is Verified, all but its path and digest is only what the file says.
type Entry struct {
	Schema        string     `json:"schema"`
	Path          string     `json:"receipt_path"`
	SHA256        digest.Sum `json:"receipt_sha256"`
	ReceiptSchema string     `json:"receipt_schema"`
	Verified      bool       `json:"verified"`
	Problem       string     `json:"problem,omitempty"`
	// Code says what kind of problem it is.
	Code string `json:"code,omitempty"`
	said
}

type said struct {
	RunID        string              `json:"run_id,omitempty"`
	Status       engine.Status       `json:"status,omitempty"`
	UpdatedAt    time.Time           `json:"updated_at,omitzero"`
	Mocked       *bool               `json:"mocked"`
	Live         *bool               `json:"live"`
	ProviderLive *bool               `json:"provider_live"`
	Scope        *receipt.ProofScope `json:"proof_scope,omitempty"`
}

// Read indexes one file, and returns nil if it is no receipt.
func Read(path string, key ed25519.PublicKey) *Entry {
	text, _ := document.ReadFile(path) // A run's receipt may be too large for this, and Verify reads it.
	var kind struct{ Schema string }
	_ = json.Unmarshal(text, &kind)
	hash, err := digest.OfFile(path)
	isRun := filepath.Base(path) == receipt.Name
	if err != nil || !isRun && !receiptSchema.MatchString(kind.Schema) {
		return nil
	}
	e := &Entry{Schema: entrySchema, Path: path, SHA256: hash, ReceiptSchema: kind.Schema}
	_ = json.Unmarshal(text, &e.said) // A field of another type is left out.
	if isRun {
		err = e.readRun(key)
	} else {
		_, err = lane.Verify(path, key)
	}
	e.Verified = err == nil
	if err != nil {
		e.Problem = err.Error()
		e.Code = problem.Of(err).Code
	}
	return e
}

// readRun replaces what the file says with what its journal bears out.
func (e *Entry) readRun(key ed25519.PublicKey) error {
	r, _, err := store.VerifyWith(filepath.Dir(e.Path), key)
	if err != nil {
		return err
	}
	e.ReceiptSchema = r.Schema
	e.said = said{
		RunID:        r.RunID,
		Status:       r.Status,
		UpdatedAt:    r.UpdatedAt,
		Mocked:       &r.Mocked,
		Live:         &r.Live,
		ProviderLive: &r.ProviderLive,
		Scope:        &r.ProofScope,
	}
	return nil
}

// OfRun is Read for a run's receipt. It returns nil only if the run is not due one.
func OfRun(dir string, key ed25519.PublicKey) *Entry {
	path := filepath.Join(dir, receipt.Name)
	if e := Read(path, key); e != nil {
		return e
	} else if _, run, err := store.Read(dir); err == nil && !run.Stopped() || store.Alive(dir) {
		return nil
	}
	return &Entry{
		Schema:  entrySchema,
		Path:    path,
		Problem: "the run has stopped, and its receipt is missing",
		Code:    "receipt_missing",
	}
}

// Index lists the receipts under some folders.
func Index(roots []string, key ed25519.PublicKey) ([]*Entry, error) {
	var paths []string
	for _, root := range roots {
		err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && strings.HasSuffix(path, ".json") {
				paths = append(paths, filepath.Clean(path))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	entries := make([]*Entry, len(paths))
	parallel.Each(len(paths), runtime.NumCPU(), func(i int) { entries[i] = Read(paths[i], key) })
	return slices.DeleteFunc(entries, func(e *Entry) bool { return e == nil }), nil
}

// Use counts an executor's accepted attempts.
type Use struct {
	Live int `json:"live"`
	// ProviderLive is those of Live in which it says that a provider answered.
	ProviderLive int `json:"provider_live"`
	Mocked       int `json:"mocked"`
}

// Status is what some runs show together.
type Status struct {
	Verified   int             `json:"verified_runs"`
	Passed     int             `json:"passed_runs"`
	Unverified []*Entry        `json:"unverified"`
	Exercised  map[string]*Use `json:"exercised"`
	NotClaimed []string        `json:"not_claimed"`
}

// StatusOf counts only the accepted attempts of runs that verify.
func StatusOf(entries []*Entry, executors []string) Status {
	s := Status{Unverified: []*Entry{}, Exercised: map[string]*Use{}}
	for _, e := range entries {
		_, run, err := store.Read(filepath.Dir(e.Path))
		if !e.Verified || err != nil {
			s.Unverified = append(s.Unverified, e)
			continue
		}
		s.Verified++
		if e.Status == engine.Pass {
			s.Passed++
		}
		for _, a := range run.History {
			if !a.Void && a.Result != nil && a.Result.Status == engine.Pass {
				s.count(a.Task.Node.Executor, a.Result)
			}
		}
	}
	if idle := slices.DeleteFunc(executors, func(name string) bool {
		return s.Exercised[name] != nil && s.Exercised[name].Live > 0
	}); len(idle) > 0 {
		s.NotClaimed = []string{"that these work here, as no receipt shows them live: " + strings.Join(idle, ", ")}
	}
	s.NotClaimed = append(
		s.NotClaimed,
		"that a provider which an executor reports was the real one, or answered well",
		"that any goal is met beyond what its contract's checks test",
	)
	return s
}

func (s *Status) count(executor string, result *engine.Result) {
	if s.Exercised[executor] == nil {
		s.Exercised[executor] = &Use{}
	}
	switch use := s.Exercised[executor]; {
	case result.Mocked:
		use.Mocked++
	case result.ProviderLive:
		use.Live = use.Live + 1
		use.ProviderLive = use.ProviderLive + 1
	default:
		use.Live++
	}
}
