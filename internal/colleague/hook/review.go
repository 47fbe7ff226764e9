package hook

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/plugins/colleague"
)

// DefaultLimit is how long a hook may hold git up.
const DefaultLimit = 90 * time.Second

// Reviewer reviews ranges, paying for each diff once.
type Reviewer struct {
	Runner  *runner.Runner
	Repo    *git.Repo
	Request opinion.Request
}

// request names the review after its diff and its model, so that the runs themselves are the cache. ok is false for an empty diff.
func (r Reviewer) request(ctx context.Context, change Range) (q opinion.Request, ok bool, err error) {
	q = r.Request
	seat, err := q.Seat(r.Runner)
	if err != nil {
		return q, false, err
	}
	id, err := r.Repo.DiffID(ctx, change.Base, change.Head)
	config := r.Runner.Settings.Resolve("colleague", seat).Config
	maps.Copy(config, q.Config(seat))
	delete(config, "api_key")
	key, _ := json.Marshal([]any{id, config, q.Task})
	q.Verb = colleague.Review
	q.Base = change.Base
	q.Head = change.Head
	q.Name = "review-" + digest.Of(key).Short(24)
	return q, id != "", err
}

// earlier finds a complete review of that name whose receipt verifies.
func (r Reviewer) earlier(name string) *opinion.Answer {
	runs, _ := r.Runner.Store.List(name + "-")
	for _, run := range runs {
		if _, _, err := r.Runner.Store.Verify(run.Dir); err != nil {
			continue
		}
		if a, err := opinion.Read(run.Dir); err == nil && a.Complete {
			return a
		}
	}
	return nil
}

// Review returns the review of a range, or nil if it changes nothing. reused is set if it was paid for before.
func (r Reviewer) Review(ctx context.Context, change Range, deadline time.Time) (a *opinion.Answer, reused bool, err error) {
	q, changes, err := r.request(ctx, change)
	if err != nil || !changes {
		return nil, false, err
	}
	if a := r.earlier(q.Name); a != nil {
		return a, true, nil
	}
	q.Limit = time.Until(deadline).Round(time.Millisecond)
	if q.Limit <= 0 {
		return nil, false, errors.New("the time limit has passed")
	}
	a, err = q.Ask(ctx, r.Runner, r.Repo)
	if err != nil {
		return nil, false, err
	}
	if records, err := opinion.RecordsOf(r.Repo.Top); err == nil {
		_ = records.Keep(*a, false) // The review stands without its record.
	}
	return a, false, nil
}

// Submit puts the review of a range in the inbox, unless it is there, running or done already.
func (r Reviewer) Submit(ctx context.Context, change Range, in inbox.Inbox) (submitted bool, err error) {
	q, changes, err := r.request(ctx, change)
	if err != nil || !changes || in.Holds(q.Name+".json") || r.earlier(q.Name) != nil {
		return false, err
	}
	runs, _ := r.Runner.Store.List(q.Name + "-")
	for _, run := range runs {
		if store.Alive(run.Dir) {
			return false, nil
		}
	}
	c, err := q.Contract(r.Runner, r.Repo)
	if err == nil {
		_, err = in.Submit(c)
	}
	return err == nil, err
}

// Stops reports whether a gate at that severity stops git. A review that is not complete never gets through.
func Stops(a *opinion.Answer, severity string) bool {
	if a.Blocker != nil && a.Blocker.Code == colleague.NothingToReview {
		return false
	}
	return !a.Complete || slices.ContainsFunc(a.Findings, func(f colleague.Finding) bool { return f.Reaches(severity) })
}
