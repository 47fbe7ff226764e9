package inbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/runner"
)

const (
	// scanEvery is the longest between scans. Events only bring one forward.
	scanEvery  = 2 * time.Second
	scanAtMost = 50 * time.Millisecond
	// How long a claim is left alone when it must wait, and after a fault.
	retryLater, retryFault = 2 * time.Second, 30 * time.Second
)

// Watcher takes entries from an inbox and runs them.
type Watcher struct {
	Inbox  Inbox
	Runner *runner.Runner
	// Patterns chooses entries by their path from the inbox. Without any, it is all at the top.
	Patterns []string
	Settle   time.Duration
	Jobs     int
	// Once stops when nothing is left that can go on.
	Once, AllowShared bool
	// Filed and Fault are called from Watch's goroutine.
	Filed func(id string, outcome Outcome)
	Fault func(error)
	// RowFiled, if set, is called from the goroutine of each row of a batch.
	RowFiled func(context.Context, *backlog.Batch) error

	seen map[string]*sighting
	// settled is what the last look found ready.
	settled   []string
	lookAgain time.Time
	// busy says of each claim in hand whether it takes up a job.
	busy     map[string]bool
	jobs     int
	notUntil map[string]time.Time
	finished chan func()
	events   *fsnotify.Watcher
	watched  os.FileInfo
}

// Watch works until ctx is done or, with Once, the inbox is drained. Runs in progress are then interrupted.
func (w *Watcher) Watch(ctx context.Context) error {
	w.busy = map[string]bool{}
	w.notUntil = map[string]time.Time{}
	w.finished = make(chan func())
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		for stop(); len(w.busy) > 0; {
			(<-w.finished)()
		}
	}()
	nudged := w.listen()
	if w.events != nil {
		defer w.events.Close()
	}
	for first := true; ctx.Err() == nil; first = false {
		started := time.Now()
		arriving, err := w.scan(ctx, started)
		if err != nil && (first || w.Once || problem.Of(err).Exit == problem.Invalid) {
			return err
		} else if err != nil {
			w.Fault(err)
		}
		if w.Once && !arriving && len(w.busy) == 0 {
			return nil
		}
		wait := scanEvery
		if arriving {
			wait = min(w.Settle/4, wait)
		}
		// A long inbox makes scans slow, and must not make them all that the watcher does.
		rest := max(scanAtMost, 2*time.Since(started))
		w.await(ctx, nudged, rest, max(wait, rest))
	}
	return nil
}

// await returns when a claim is finished or, after at least rest, when there has been an event or it has waited for most.
func (w *Watcher) await(ctx context.Context, nudged <-chan struct{}, rest, most time.Duration) {
	for since, timer := time.Now(), time.NewTimer(most); ; {
		select {
		case <-nudged:
			timer.Reset(rest - time.Since(since))
			continue
		case finish := <-w.finished:
			finish()
		case <-ctx.Done():
		case <-timer.C:
		}
		return
	}
}

// listen turns every event and error into one nudge. Without fsnotify the timer alone drives scans.
func (w *Watcher) listen() <-chan struct{} {
	nudged := make(chan struct{}, 1)
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nudged
	}
	w.events = events
	go func() {
		for open := true; open; {
			select {
			case _, open = <-events.Events:
			case _, open = <-events.Errors:
			}
			select {
			case nudged <- struct{}{}:
			default:
			}
		}
	}()
	return nudged
}

func (w *Watcher) scan(ctx context.Context, now time.Time) (arriving bool, err error) {
	if err := w.Inbox.prepare(w.AllowShared); err != nil {
		return false, err
	}
	if info, err := os.Stat(w.Inbox.state("todo")); err == nil && w.events != nil && !os.SameFile(info, w.watched) {
		for _, dir := range []string{string(w.Inbox), w.Inbox.state("todo")} {
			_ = w.events.Remove(dir)
			_ = w.events.Add(dir)
		}
		w.watched = info
	}
	todo, err := os.ReadDir(w.Inbox.state("todo"))
	if err != nil {
		return false, err
	}
	for _, marker := range todo {
		if _, mine := w.busy[marker.Name()]; !mine && w.jobs < w.Jobs && w.isDue(marker.Name(), now) {
			c, err := w.Inbox.adopt(marker.Name())
			w.start(ctx, marker.Name(), c, err, true)
		}
	}
	// Looking at a long inbox again for each entry would cost its length squared.
	arriving = true
	if len(w.settled) == 0 || now.After(w.lookAgain) {
		looked := time.Now()
		w.settled, arriving, err = w.look(now)
		w.lookAgain = time.Now().Add(20 * time.Since(looked))
	}
	for ; len(w.settled) > 0 && (w.jobs < w.Jobs || w.seen[w.settled[0]].decision); w.settled = w.settled[1:] {
		name := w.settled[0]
		s := w.seen[name]
		if !w.isDue(name, now) || w.isHeldBack(s.submitted) {
			continue
		}
		if s.submitted == nil && hasWriter(w.Inbox.path(name)) {
			arriving = arriving || now.Sub(s.changed) < graceFactor*w.Settle
			continue
		}
		c, err := w.Inbox.take(name, s.signature)
		w.start(ctx, name, c, err, !s.decision)
		arriving = arriving || c == nil && err == nil
	}
	return arriving, err
}

func (w *Watcher) isDue(key string, now time.Time) bool {
	until, putOff := w.notUntil[key]
	if putOff && (w.Once || now.Before(until)) {
		return false
	}
	delete(w.notUntil, key)
	return true
}

// start handles a claim on a goroutine of its own. key is put off if there was a fault instead.
func (w *Watcher) start(ctx context.Context, key string, c *claim, err error, takesJob bool) {
	if err != nil {
		w.notUntil[key] = time.Now().Add(retryFault)
		w.Fault(fmt.Errorf("%s: %w", key, err))
	}
	if c == nil {
		return
	}
	w.busy[c.id] = takesJob
	if takesJob {
		w.jobs++
	}
	c.freeJob = func() { w.finished <- func() { w.freeJob(c) } }
	go func() {
		var outcome *Outcome
		var err error
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("a bug in tau-run: %v\n%s", fault, debug.Stack())
			}
			c.release()
			w.finished <- func() { w.finish(c, outcome, err) }
		}()
		outcome, err = w.handle(ctx, c)
	}()
}

func (w *Watcher) freeJob(c *claim) {
	if w.busy[c.id] {
		w.jobs--
	}
	w.busy[c.id] = false
}

func (w *Watcher) finish(c *claim, outcome *Outcome, err error) {
	w.freeJob(c)
	delete(w.busy, c.id)
	if outcome != nil {
		w.Filed(c.id, *outcome)
	}
	if errors.Is(err, queue.ErrLater) {
		w.notUntil[c.id] = time.Now().Add(retryLater)
	} else if err != nil {
		w.notUntil[c.id] = time.Now().Add(retryFault)
		w.Fault(fmt.Errorf("%s: %w", c.Name, err))
	}
}
