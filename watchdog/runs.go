package watchdog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Each sweep also verifies this many unchanged runs, or as many as it can in this time.
const rotationShare, rotationTime = 100, 250 * time.Millisecond

func (s *sweep) scanRuns() error {
	entries, err := os.ReadDir(s.Home.Path("runs"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	known := s.readIndex()
	finished := index{}
	unfinished := index{}
	rotated := 0
	spent := time.Duration(0)
	cursor := s.receipt.Cursor
	changed := false
	s.receipt.Cursor = ""
	for _, entry := range entries {
		name := entry.Name()
		dir, current := s.Store.Dir(name)
		if !current {
			continue
		}
		v := known[name]
		same := v != nil && fingerprint(dir, v.Files) == v.Fingerprint
		if turn := same && name > cursor && rotated < rotationShare && spent < rotationTime; !same || turn {
			started := time.Now()
			fresh, over := s.scanRun(name, dir, v)
			if turn {
				rotated = rotated + 1
				spent = spent + time.Since(started)
				s.receipt.Cursor = name
			}
			if !over {
				unfinished[name] = fresh
				continue
			}
			changed = changed || !reflect.DeepEqual(v, fresh)
			v = fresh
		}
		finished[name] = v
	}
	if rotated < rotationShare && spent < rotationTime {
		s.receipt.Cursor = "" // The list is gone through from its start again.
	}
	maps.DeleteFunc(unfinished, func(_ string, v *verified) bool { return v == nil })
	s.receipt.Runs = len(finished) + len(unfinished)
	s.raiseForFinished(finished)
	s.scanPlugins(finished, unfinished)
	if changed || len(finished) != len(known) {
		return s.writeIndex(finished)
	}
	return nil
}

// scanRun reads one run. v is nil if there is none, and over says whether it is finished.
func (s *sweep) scanRun(name, dir string, was *verified) (v *verified, over bool) {
	v = &verified{Files: []string{journal.Name, receipt.Name}}
	tampered := func(err error) {
		v.Alerts = []Alert{{
			Code:     "evidence_tampered",
			RunID:    name,
			Expected: "the run verifies",
			Seen:     err.Error(),
			Next:     shellword.Join("tau-run", "verify", dir),
		}}
	}
	v.Fingerprint = fingerprint(dir, v.Files)
	r, run, err := store.Read(dir)
	if err != nil {
		code := problem.Of(err).Code
		if _, gone := os.Stat(dir); errors.Is(gone, os.ErrNotExist) {
			return nil, false
		} else if missing := errors.Is(err, os.ErrNotExist) || code == store.NotFound; missing && (was == nil && store.NeverStarted(dir) || store.Alive(dir)) {
			return nil, false // It has not started yet.
		} else if !missing && code != store.Damaged {
			s.check("the run", name, err)
			return nil, false
		}
		tampered(err)
		return v, true
	}
	c := run.Contract
	v.Started = run.Started
	v.Passed = r.OK
	v.Job = jobOf(c)
	for _, n := range c.Nodes {
		if !n.Traits.SHA256.IsZero() {
			if v.Plugins == nil {
				v.Plugins = map[string]digest.Sum{}
			}
			v.Plugins[n.Executor] = n.Traits.SHA256
		}
	}
	standing := queue.StandingOf(r, run)
	// A receipt that its runner never came to is no receipt that was taken away.
	awaitsReceipt := standing == queue.Unsealed && store.IsUnsealed(dir)
	if awaitsReceipt || standing != queue.Unsealed && standing.GoesOn(queue.Mend) {
		s.receipt.Mendable = append(s.receipt.Mendable, dir)
	}
	if awaitsReceipt || standing == queue.Abandoned {
		s.unseen[name] = true
		return v, false
	}
	if !run.Over() {
		s.scanUnfinished(name, dir, r, run)
		return v, false
	}
	for _, file := range receipt.Files(run) {
		if len(v.Files) < mostWatched {
			v.Files = append(v.Files, file.Path)
		}
	}
	// Taken before verifying, so that a change meanwhile is seen by the next sweep.
	v.Fingerprint = fingerprint(dir, v.Files)
	s.receipt.Verified++
	if _, _, err := s.Store.Verify(dir); err != nil && (store.Alive(dir) || store.IsUnsealed(dir) || fingerprint(dir, v.Files) != v.Fingerprint) {
		s.unseen[name] = true // It is being sealed or repaired.
		return v, false
	} else if err != nil {
		tampered(err)
	} else if r.Status == engine.Blocked && !wasAskedByHand(run, dir) {
		v.Alerts = []Alert{blocked(name, r)}
	}
	return v, true
}

func jobOf(c *contract.Contract) string {
	return digest.Of(fmt.Appendln(nil, c.ID, c.Goal.Hash, c.Bound.Source, c.Target.Path, c.Bound.Vars)).Short(16)
}

// wasAskedByHand reports a question from the command line, whose answer its asker has seen.
func wasAskedByHand(run *engine.Run, dir string) bool {
	c := run.Contract
	return (c.Target.BranchPrefix == "colleague" || c.Extensions[contract.AskedByHand] == true) && c.Bound.Source == "" && !store.IsFromInbox(dir)
}

func describe(a receipt.Alert) string {
	if a.Node != "" {
		a.Message = a.Node + ": " + a.Message
	}
	return fmt.Sprintf("%s [%s]", a.Message, a.Code)
}

func blocked(name string, r *receipt.Receipt) Alert {
	if i := slices.IndexFunc(r.Alerts, func(a receipt.Alert) bool { return a.Code == engine.TestChurn }); i >= 0 {
		return Alert{
			Code:     engine.TestChurn,
			RunID:    name,
			Expected: "work on the task",
			Seen:     describe(r.Alerts[i]),
			Next:     r.Alerts[i].Next,
		}
	}
	return Alert{
		Code:     runBlocked,
		RunID:    name,
		Expected: string(engine.Pass),
		Seen:     describe(r.Alerts[0]),
		Next:     r.Alerts[0].Next,
	}
}

const runBlocked = "run_blocked"

// raiseForFinished leaves out a blocked run once a later run of the same job has passed.
func (s *sweep) raiseForFinished(finished index) {
	lastPass := map[string]time.Time{}
	for _, v := range finished {
		if v.Passed && v.Alerts == nil && v.Started.After(lastPass[v.Job]) {
			lastPass[v.Job] = v.Started
		}
	}
	for _, v := range finished {
		for _, a := range v.Alerts {
			if a.Code == "evidence_tampered" || !lastPass[v.Job].After(v.Started) {
				s.raise(a)
			}
		}
	}
}

// scanPlugins compares each plugin with what the unfinished runs, and the last run to use it, were admitted with.
func (s *sweep) scanPlugins(finished, unfinished index) {
	users := map[string][]string{}
	latest := map[string]string{}
	all := maps.Clone(finished)
	maps.Copy(all, unfinished)
	for name, v := range all {
		for plugin := range v.Plugins {
			if latest[plugin] == "" || v.Started.After(all[latest[plugin]].Started) {
				latest[plugin] = name
			}
			if unfinished[name] != nil {
				users[plugin] = append(users[plugin], name)
			}
		}
	}
	for plugin, last := range latest {
		now, _ := digest.OfFile(s.Home.Path("plugins", "tau-executor-"+plugin))
		slices.Sort(users[plugin])
		if !now.IsZero() { // One that was removed matters only to runs that still need it.
			users[plugin] = append(users[plugin], last)
		}
		if i := slices.IndexFunc(users[plugin], func(name string) bool { return all[name].Plugins[plugin] != now }); i >= 0 {
			name := users[plugin][i]
			s.raise(Alert{
				Code:     "plugin_changed",
				RunID:    name,
				Subject:  plugin,
				Expected: plugin + " has the sha256 " + all[name].Plugins[plugin].String(),
				Seen:     fmt.Sprintf("it has %q", now),
				Next:     "tau-run watchdog ack plugin_changed",
			})
		}
	}
}
