package backlog

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
)

// Request is a command that asks for a plan to be worked through.
type Request struct {
	Plan  *Plan
	Terms Terms
	// Inbox is where its rows go, or "" if the command runs them.
	Inbox string
	// Afresh starts a new batch although the same command has left one unfinished.
	Afresh bool
}

// key is the same whenever a command is given again with the same files.
func (r Request) key() string {
	return digest.Of(contract.JSON([]any{r.Plan, r.Inbox})).Short(8)
}

// Hold is a batch that one command has in hand.
type Hold struct {
	*Batch
	// Continues is set if an earlier command began it.
	Continues bool
	lock      *flock.Flock
}

// Release lets the same command be given again.
func (h Hold) Release() { _ = h.lock.Close() }

// Take returns the batch that the same command has left unfinished, or else a new one.
func Take(ctx context.Context, h home.Home, request Request) (Hold, error) {
	dir, err := h.Make("batches")
	if err != nil {
		return Hold{}, err
	}
	key := request.key()
	hold := Hold{lock: flock.New(filepath.Join(dir, key+".lock"))}
	isFree, err := hold.lock.TryLock()
	if err != nil {
		return Hold{}, err
	}
	if !isFree && !request.Afresh {
		const next = "tau-run status --batch %s, or pass --no-resume to run its rows a second time"
		return Hold{}, problem.New(problem.NotReady, "batch_active", fmt.Sprintf(next, key), "another process is running this batch")
	}
	earlier, _ := Find(h, key) // Mostly there is none.
	hold.Continues = earlier != nil && !request.Afresh && earlier.isUnfinished(request.Plan)
	if hold.Continues {
		hold.Batch = earlier
		err = earlier.takeUp(request.Terms)
	} else {
		hold.Batch, err = Create(ctx, h, request.Plan, request.Terms, key, time.Now())
	}
	if err != nil {
		hold.Release()
	}
	return hold, err
}

// takeUp keeps the deadline of a batch that was cut short. One that had stopped by itself gets its time again. What was spent stays spent.
func (b *Batch) takeUp(terms Terms) error {
	unlock, err := b.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if b.Reported || terms.Until != "" && terms.Until != b.Terms.Until {
		b.Submitted = time.Now()
	}
	b.Reported = false
	terms.Until = cmp.Or(terms.Until, b.Terms.Until)
	terms.BudgetUSD = cmp.Or(terms.BudgetUSD, b.Terms.BudgetUSD)
	return b.setTerms(terms)
}

// isUnfinished reports whether some row could still go on, or the digest is still owed.
func (b *Batch) isUnfinished(p *Plan) bool {
	if !b.Reported {
		return true
	}
	hasFailed := map[int]bool{}
	order := newOrder(p.Rows)
	for row, found := order.next(); found; row, found = order.next() {
		outcome := b.Outcome(row.Number)
		switch {
		case outcome.isOver():
			hasFailed[row.Number] = outcome.Exit() != problem.Passed
		case outcome.Receipt == nil && slices.ContainsFunc(row.After, func(number int) bool { return hasFailed[number] }):
			hasFailed[row.Number] = true
		default:
			return true
		}
		order.finish(row)
	}
	return false
}
