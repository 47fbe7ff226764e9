package grade

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/digest"
	"github.com/tau-run/tau-run/internal/environ"
	"github.com/tau-run/tau-run/internal/shelltext"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/guard"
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
	key  string
	made time.Time
	// turn is held while the run is being made.
	turn chan struct{}
	run  *run
}

func (b *Bases) entry(key string) *baseEntry {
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

// get returns the run for a key, which the first caller makes while the others wait.
func (b *Bases) get(ctx context.Context, key string, execute func() (*run, error)) (*run, error) {
	entry := b.entry(key)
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
	// A set-up that failed, or a program that was missing, may be mended before the next run asks.
	if err == nil && r.notSetUp == nil && (r.ExitCode == nil || *r.ExitCode != notFound) {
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
	borrowed.Node, borrowed.Name, borrowed.Phase, borrowed.order.phase = t.Node, t.check.Name, phase, phase
	t.runs = append(t.runs, &borrowed)
	return &borrowed
}

// The variables that differ from one node, row or attempt to the next. Only a text that names one can read it.
const (
	inputVariables   = `TAU_IN_`
	attemptVariables = `TAU_(INPUT|OUTPUT|ARTIFACT_DIR|DEPS_DIR|CONTRACT_DIR|RUN_ID|NODE_ID|ATTEMPT|IDEMPOTENCY_KEY)`
)

func (t *trial) sharedBase() (*run, error) {
	o := order{phase: engine.Base, commit: t.change.Base, plan: record.Plan{ExcusesAll: t.check.AlreadyFailing == contract.Excuse}}
	own := ""
	if t.commandMentions(attemptVariables) {
		own = t.Owner + t.Inputs
	} else if t.Inputs != "" {
		readsInputs, err := t.mayRead(inputVariables + "|TAU_INPUT")
		if err != nil {
			return nil, err
		}
		o.withoutInputs = !readsInputs
		if readsInputs {
			own = t.Inputs
		}
	}
	_, heldOut, err := t.heldOutFiles()
	if err != nil {
		return nil, err
	}
	source, c := t.Workspaces, t.check
	terms := []any{source.Repo.Dir, source.Repo.Prefix, o.commit, source.Setup, c.Run, c.Report, c.Pinned, heldOut, c.TimeoutSeconds, o.plan.ExcusesAll, t.Terms, own}
	key := digest.Of(fmt.Appendf(nil, "%#v %q", terms, slices.Sorted(slices.Values(t.Environment(t.purpose())))))
	return t.Bases.get(t.ctx, key, func() (*run, error) {
		t.Progress("running the check " + c.Name + " on the base")
		return t.execute(o)
	})
}

// mayRead reports whether the command, a script that it names or any file of the base names a variable.
func (t *trial) mayRead(pattern string) (bool, error) {
	if t.commandMentions(pattern) {
		return true, nil
	}
	return t.Workspaces.Repo.Mentions(t.ctx, t.change.Base, pattern)
}

// commandMentions looks at the command, and at the scripts outside the repository that it names.
func (t *trial) commandMentions(pattern string) bool {
	variable := regexp.MustCompile(pattern)
	if t.mentions(variable.MatchString) {
		return true
	}
	for _, argv := range t.commands() {
		for _, word := range append(argv[1:], argv[0], t.lookPath(argv[0])) {
			if filepath.IsAbs(word) && variable.Match(startOfScript(word)) {
				return true
			}
		}
	}
	return false
}

func startOfScript(path string) []byte {
	const mostBytes = 256 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > mostBytes {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(f) // What cannot be read here cannot be run either.
	return text
}

func (t *trial) commands() [][]string {
	env := t.Environment(t.purpose())
	return shelltext.Commands(string(t.check.Run), func(name string) string { return environ.Get(env, name) })
}

func (t *trial) lookPath(program string) string {
	return environ.LookPath(environ.Get(t.Environment(t.purpose()), "PATH"), "/", program)
}

// cannotStart refuses a check whose program the shell did not find on the base, and which no change could bring.
func (t *trial) cannotStart() *guard.Refusal {
	search := filepath.SplitList(environ.Get(t.Environment(t.purpose()), "PATH"))
	setsPath := t.mentions(func(text string) bool { return strings.Contains(" "+text, " PATH=") })
	if t.base.ExitCode == nil || *t.base.ExitCode != notFound || setsPath || slices.ContainsFunc(search, filepath.IsLocal) {
		return nil
	}
	for _, argv := range t.commands() {
		if program := argv[0]; !strings.Contains(program, "/") && t.lookPath(program) == "" {
			refusal := guard.Refuse(CannotStart, "the check %s runs %.80s, which is not on PATH: install it, or correct the check", t.check.Name, program)
			refusal.Final, refusal.Unspent = true, true
			return refusal
		}
	}
	return nil
}
