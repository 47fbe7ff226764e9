package runner

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// noDeps is the empty folder, in the run's temporary one, for nodes whose predecessors left no files.
const noDeps = "no-deps"

// dependencies is what the nodes before a node have produced. The items of a for_each share one.
type dependencies struct {
	// inputs ends with the feedback, if there is any.
	inputs      []*engine.Input
	hasFeedback bool
	visit       int
	shared      bool

	once     sync.Once
	dir      string
	accepted []executor.Accepted
	err      error
}

func (s *session) dependenciesOf(t *engine.Task) *dependencies {
	n := t.Node
	if d := s.shared[n]; d != nil && d.visit == n.Visits {
		return d
	}
	d := &dependencies{inputs: s.run.Inputs(n), hasFeedback: n.Feedback != nil, visit: n.Visits, shared: t.Item != nil}
	if d.hasFeedback {
		d.inputs = append(d.inputs, n.Feedback)
	}
	if d.shared {
		s.shared[n] = d
	}
	return d
}

// lay gives a job copies of the files, so that nothing it does can touch the evidence itself.
func (d *dependencies) lay(j *job) error {
	d.once.Do(func() {
		d.dir = j.temp(noDeps)
		for _, in := range d.inputs {
			d.err = errors.Join(d.err, d.add(j, in))
		}
	})
	j.order.Paths.Deps, j.order.Predecessors = d.dir, d.accepted
	if last := len(d.accepted) - 1; d.hasFeedback {
		j.order.Predecessors, j.order.Feedback = d.accepted[:last], &d.accepted[last]
	}
	return d.err
}

func (d *dependencies) add(j *job, in *engine.Input) (err error) {
	result := in.Result
	accepted := executor.Accepted{NodeID: in.Node.ID, Status: result.Status, Code: result.Code, Summary: result.Summary, Output: result.Output, Reply: result.Reply}
	if tests := receipt.TestsOf(result.Checks); tests != nil && result.Status == engine.Pass {
		accepted.Proof = append([]string{receipt.Summarise(tests)}, receipt.Survivors(tests)...)
	}
	copied := map[string]bool{}
	for _, a := range in.Attempts {
		for _, item := range a.Result.Evidence {
			given := executor.Evidence{Kind: item.Kind, SHA256: item.SHA256}
			if item.State == engine.Verified && err == nil {
				given.Path = d.pathOf(j, a, item)
				if !copied[given.Path] {
					copied[given.Path], err = true, d.copy(filepath.Join(j.dir, item.Path), given.Path, item)
				}
			}
			accepted.Evidence = append(accepted.Evidence, given)
		}
	}
	// A copy of a long list in the order of each of its items would cost its length squared.
	if _, isList := result.Output.([]any); d.shared && (isList || j.node.ForEach.Reads(in.Node.ID)) {
		accepted.Output, accepted.Evidence, accepted.Reply = nil, slices.Clip(accepted.Evidence[:0]), nil
	}
	d.accepted = append(d.accepted, accepted)
	return err
}

func (d *dependencies) pathOf(j *job, a *engine.Attempt, item engine.Evidence) string {
	if d.dir = filepath.Join(j.root, "deps"); d.shared {
		d.dir = j.root + "-deps" // it outlives the first item's job
	}
	if a.Task.Item != nil {
		return filepath.Join(d.dir, a.Task.Node.ID, strconv.Itoa(*a.Task.Item), item.Name)
	}
	return filepath.Join(d.dir, a.Task.Node.ID, item.Name)
}

func (d *dependencies) copy(from, to string, item engine.Evidence) error {
	changed := &guard.Refusal{Code: "evidence_changed", Message: item.Path + " is missing, or has been changed since the runner hashed it", Final: true}
	info, err := os.Lstat(from)
	if err != nil || !info.Mode().IsRegular() {
		return changed
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	mode := info.Mode().Perm() | 0o200
	if d.shared {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	_ = os.Remove(to) // a node can be both a predecessor and the sender of feedback
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	hash, err := digest.OfReader(io.TeeReader(source, target))
	if err = errors.Join(err, target.Close()); err == nil && hash != item.SHA256 {
		return changed
	}
	return err
}
