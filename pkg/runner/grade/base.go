package grade

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/shelltext"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

const (
	mostBasesKept = 32
	// A watcher lives long, and meanwhile the machine's toolchains and services change.
	baseLifetime = 12 * time.Hour
	// notFound is the shell's exit code for a program that it cannot find.
	notFound = 127
)

// Bases remembers runs on bases, so that a batch makes each once. The zero value is ready, and safe for concurrent use.
type Bases struct {
	mu      sync.Mutex
	entries []*baseEntry
}

type baseEntry struct {
	key  digest.Sum
	made time.Time
	// turn is held while the run is being made.
	turn chan struct{}
	run  *run
	// asked and answered can be read without the turn.
	asked, answered atomic.Bool
}

func (b *Bases) entry(key digest.Sum) *baseEntry {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries = slices.DeleteFunc(b.entries, func(e *baseEntry) bool { return time.Since(e.made) > baseLifetime })
	entry := &baseEntry{key: key, made: time.Now(), turn: make(chan struct{}, 1)}
	if i := slices.IndexFunc(b.entries, func(e *baseEntry) bool { return e.key == key }); i >= 0 {
		entry = b.entries[i]
		b.entries = slices.Delete(b.entries, i, i+1)
	}
	b.entries = append(b.entries[max(len(b.entries)+1-mostBasesKept, 0):], entry)
	return entry
}

// get returns the run for a key. The first caller makes it, and the others call meanwhile before they wait.
func (b *Bases) get(ctx context.Context, key digest.Sum, execute func() (*run, error), meanwhile func()) (*run, error) {
	entry := b.entry(key)
	if entry.asked.Swap(true) && !entry.answered.Load() {
		meanwhile()
	}
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if entry.run != nil {
		return entry.run, nil
	}
	r, err := execute()
	entry.answered.Store(true)
	// A set-up that failed, or a program that was missing or was killed, may fare better when the next run asks.
	if err == nil && r.notSetUp == nil && (r.ExitCode == nil || !slices.Contains(provesNothing, *r.ExitCode)) {
		entry.run = r
	}
	return r, err
}

type baseName struct{ check, commit string }

func (t *trial) runBase() error {
	name := baseName{t.check.Name, t.change.Base}
	if t.own[name] == nil {
		shared, err := t.sharedBase()
		if err != nil {
			return err
		}
		if t.own == nil {
			t.own = map[baseName]*run{}
		}
		t.own[name] = shared
	}
	t.base = t.borrow(t.own[name], engine.Base)
	return nil
}

// borrow adds a copy of a run to the trial, for a tree that is the same.
func (t *trial) borrow(r *run, phase string) *run {
	borrowed := *r
	borrowed.Node = t.Node
	borrowed.Name = t.check.Name
	borrowed.Phase = phase
	borrowed.order.phase = phase
	t.runs = append(t.runs, &borrowed)
	return &borrowed
}

func (t *trial) sharedBase() (*run, error) {
	o := order{
		phase:  engine.Base,
		commit: t.change.Base,
		plan:   record.Plan{ExcusesAll: t.check.AlreadyFailing == contract.Excuse},
	}
	source := t.Workspaces
	c := t.check
	reach := t.reach()
	own, withoutInputs, err := source.OwnTerms(t.ctx, reach, o.commit)
	if err != nil {
		return nil, err
	}
	o.withoutInputs = withoutInputs
	_, heldOut, err := t.heldOutFiles()
	if err != nil {
		return nil, err
	}
	terms := []any{
		source.Identity(), o.commit, c.Run, c.Report, c.Pinned, heldOut, c.TimeoutSeconds, o.plan.ExcusesAll,
		source.Terms, own, source.Isolation(t.purpose()), slices.Sorted(slices.Values(reach.Env)), reach.Programs(),
	}
	key := digest.Of(fmt.Appendf(nil, "%#v", terms))
	execute := func() (*run, error) {
		t.Progress("running the check " + c.Name + " on the base")
		return t.execute(o)
	}
	return t.Bases.get(t.ctx, key, execute, func() { source.MakeReady(t.ctx, t.purpose()) })
}

// readsAttempt reports whether the check may read what the node has made, which the base was run without.
func (t *trial) readsAttempt() (bool, error) {
	return t.Workspaces.MayRead(t.ctx, t.reach(), t.change.Base, workspace.AttemptVariables)
}

// cannotStart refuses a check whose program the shell did not find on the base, and which no change could bring.
func (t *trial) cannotStart() *guard.Refusal {
	reach := t.reach()
	search := filepath.SplitList(environ.Get(reach.Env, "PATH"))
	setsPath := reach.Says(func(text string) bool { return strings.Contains(" "+text, " PATH=") })
	if t.base.ExitCode == nil || *t.base.ExitCode != notFound || setsPath || slices.ContainsFunc(search, filepath.IsLocal) {
		return nil
	}
	for _, argv := range reach.Commands() {
		if program := argv[0]; !strings.Contains(program, "/") && !shelltext.IsBuiltIn(program) && reach.LookPath(program) == "" {
			refusal := guard.Refuse(
				CannotStart,
				"the check %s runs %.80s, which is not on PATH: install it, or correct the check",
				t.check.Name,
				program,
			)
			refusal.Final = true
			refusal.Unspent = true
			return refusal
		}
	}
	return nil
}
