// Package app is the one service that every front end calls. Its requests and replies are plain data,
// and what is read of runs comes from the package view.
package app

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Service is tau-run on this machine.
type Service struct {
	Runner *runner.Runner
	// Inbox is where contracts are submitted by default.
	Inbox inbox.Inbox
}

// Open reads the environment. If only the settings are refused, the error comes with a service that has the defaults.
func Open(observe func(runner.Update)) (*Service, error) {
	r, err := machine.OpenObserved(observe)
	if r == nil {
		return nil, err
	}
	return &Service{Runner: r, Inbox: inbox.Inbox(r.Home.Path("inbox"))}, err
}

// WithInbox returns the service with another inbox, or with its own for "".
func (s *Service) WithInbox(dir string) (*Service, error) {
	dir, err := filepath.Abs(cmp.Or(dir, string(s.Inbox)))
	return &Service{Runner: s.Runner, Inbox: inbox.Inbox(dir)}, err
}

// reloaded has the settings as they are now, and all else as it was.
func (s *Service) reloaded() *Service {
	options := s.Runner.Options
	options.Settings, _ = config.Load() // A sweep reports their Fault.
	return &Service{Runner: runner.New(options), Inbox: s.Inbox}
}

// Find returns the folder of a run's id, a unique start or last part of one, "last" or a run's folder.
// Of the runs that end in one row's id, it names the one that still needs a person.
func (s *Service) Find(ref string) (string, error) {
	dir, err := s.Runner.Store.Find(ref)
	if err == nil || problem.Of(err).Code != store.Ambiguous {
		return dir, err
	}
	if current := view.CurrentOfRow(context.Background(), s.Runner.Store, ref); current != "" {
		return current, nil
	}
	return "", err
}

// Open reads a run.
func (s *Service) Open(ref string) (*view.Run, error) {
	dir, err := s.Find(ref)
	if err != nil {
		return nil, err
	}
	return view.Open(dir)
}

// Verify checks a run against a key, given as a file or in base64, or against this machine's for "".
func (s *Service) Verify(ref, key string) (*receipt.Receipt, error) {
	dir, err := s.Find(ref)
	if err != nil {
		return nil, err
	}
	trusted, err := s.TrustedKey(key)
	if err != nil {
		return nil, err
	}
	r, _, err := store.VerifyWith(dir, trusted)
	return r, err
}

// TrustedKey reads a public key, or returns this machine's for "". A machine without one trusts none.
func (s *Service) TrustedKey(named string) (ed25519.PublicKey, error) {
	if named == "" {
		return s.Runner.Store.PublicKey(), nil
	}
	key, err := receipt.ReadPublicKey(named)
	if err != nil {
		next := "pass keys/" + receipt.PublicKeyName + " from the machine that ran it"
		return nil, problem.New(problem.Invalid, "usage", next, "cannot use --key: %v", err)
	}
	return key, nil
}
