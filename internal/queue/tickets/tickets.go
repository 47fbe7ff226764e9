// Package tickets leases a repository's labelled issues one at a time, repairs each, and closes it only with proof.
package tickets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/plugins/github"
)

// State is what is remembered about one repository.
type State struct {
	// LastWork is when a lease was last held, or the repository was first looked at.
	LastWork time.Time `json:"last_work"`
	// Fault is why the last tick could not do its part, and Skipped why it left issues alone.
	Fault   string           `json:"fault,omitempty"`
	Skipped map[int]string   `json:"skipped,omitempty"`
	Issues  map[int]*history `json:"issues,omitempty"`
	Lease   *lease           `json:"lease,omitempty"`
}

type history struct {
	Failures int       `json:"failures,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
	// Vouched is the digest of the text that a trusted person labelled.
	Vouched string `json:"vouched,omitempty"`
}

func (s *State) issue(number int) *history {
	if s.Issues == nil {
		s.Issues = map[int]*history{}
	}
	if s.Issues[number] == nil {
		s.Issues[number] = &history{}
	}
	return s.Issues[number]
}

func statePath(h home.Home, repo string) string {
	return h.Path("watchdog", "tickets", strings.ToLower(strings.ReplaceAll(repo, "/", "+"))+".json")
}

// Read returns a repository's state, which is empty before its first tick.
func Read(h home.Home, repo string) (s State, err error) {
	text, err := os.ReadFile(statePath(h, repo))
	if errors.Is(err, os.ErrNotExist) {
		return s, nil
	} else if err == nil {
		err = document.UnmarshalJSON(text, &s)
	}
	return s, err
}

// Desk works on one repository's tickets.
type Desk struct {
	config.Tickets
	Runner *runner.Runner
	// Tell hears of what happens.
	Tell func(string)

	ctx   context.Context
	api   *githubapi.Client
	state State
}

func (d *Desk) tell(format string, args ...any) { d.Tell(d.Repo + ": " + fmt.Sprintf(format, args...)) }

func (d *Desk) save() error { return durable.WriteJSON(statePath(d.Runner.Home, d.Repo), d.state) }

// Work takes one ticket as far as it can go. What stops it is kept as the state's Fault.
func (d *Desk) Work(ctx context.Context) (err error) {
	if _, err := d.Runner.Home.Make("watchdog", "tickets"); err != nil {
		return err
	}
	lock := flock.New(statePath(d.Runner.Home, d.Repo) + ".lock")
	defer lock.Close()
	if held, err := lock.TryLock(); !held {
		return err
	}
	if d.state, err = Read(d.Runner.Home, d.Repo); err != nil {
		return err
	}
	d.ctx = ctx
	if d.state.LastWork.IsZero() || d.state.Lease != nil {
		d.state.LastWork = time.Now().UTC()
	}
	d.state.Fault, err = "", d.work()
	if err != nil && ctx.Err() == nil {
		d.state.Fault = err.Error()
	}
	return d.save()
}

func (d *Desk) work() error {
	account, err := gate.Account(d.Runner)
	d.api = account.Client(d.Repo)
	if err == nil && d.Apply {
		err = gate.Allowed(d.Runner, d.Repo, github.Label, github.Comment, github.CloseIssue)
	}
	if err != nil || d.state.Lease != nil && !d.Apply {
		return err
	} else if d.state.Lease != nil {
		return d.carryOn()
	}
	issue, abandoned, err := d.choose()
	if err != nil || issue == nil {
		return err
	}
	l := &lease{Issue: *issue, Since: time.Now().UTC(), Runs: map[string]string{}}
	if abandoned {
		l.Failure = "an earlier lease has expired"
	} else if _, err := d.load(*issue); err != nil {
		d.state.issue(issue.Number).FailedAt = l.Since // It must not hold up the others.
		return fmt.Errorf("#%d: %w", issue.Number, err)
	}
	if !d.Apply {
		d.tell("dry run: #%d is next; set apply = true", issue.Number)
		return nil
	}
	d.state.Lease = l
	d.state.LastWork = l.Since
	return d.carryOn()
}
