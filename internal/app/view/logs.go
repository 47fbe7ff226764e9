package view

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const followEvery = 200 * time.Millisecond

// Chunk is a piece of one log.
type Chunk struct {
	Node string `json:"node"`
	// Path starts at the run's folder.
	Path string `json:"path"`
	Text string `json:"text"`
}

// Logs reads what a run's nodes, set-up and checks have printed, each byte once.
type Logs struct {
	Dir string
	// Node, Item and Attempt, if set, choose among the logs.
	Node    string
	Item    *int
	Attempt int
	// All adds the checks on the base, with the old tests, on mutants and run again.
	All bool
	// Raw gives the events that a coding agent printed in the place of their transcript, once its attempt has ended.
	Raw bool

	read map[string]int64
}

// Poll returns what has been printed since the last call.
func (l *Logs) Poll() (chunks []Chunk, err error) {
	err = l.poll(func(c Chunk) error {
		chunks = append(chunks, c)
		return nil
	})
	return chunks, err
}

// Read gives each chunk to take. With follow, it goes on until the run has stopped or ctx is done.
func (l *Logs) Read(ctx context.Context, follow bool, take func(Chunk) error) error {
	for {
		started := time.Now()
		alive := store.Alive(l.Dir)
		if err := l.poll(take); err != nil || !follow || !alive {
			return err
		}
		select {
		case <-ctx.Done():
			follow = false
		case <-time.After(max(followEvery, 2*time.Since(started))):
		}
	}
}

func (l *Logs) poll(take func(Chunk) error) error {
	run, err := Open(l.Dir)
	if err != nil {
		return err
	}
	if err := run.checkNode(l.Node); err != nil {
		return err
	}
	for _, chunk := range l.list(run.State) {
		if l.Node != "" && l.Node != chunk.Node {
			continue
		}
		chunk.Text, err = l.added(chunk.Path)
		if err == nil && chunk.Text != "" {
			err = take(chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// list returns an empty chunk for each log that there may be.
func (l *Logs) list(run *engine.Run) (all []Chunk) {
	addChecks := func(checks []engine.CheckRun) {
		for _, check := range checks {
			all = append(all, Chunk{Node: check.Node, Path: check.Log.Path})
		}
	}
	for _, a := range run.History {
		if l.Attempt != 0 && l.Attempt != a.Number {
			continue
		}
		if l.Item != nil && (a.Task.Item == nil || *a.Task.Item != *l.Item) {
			continue
		}
		for _, name := range attempt.LogNames {
			log := path.Join(a.Dir(), name)
			if l.Raw && name == attempt.StdoutName {
				log = cmp.Or(rawEvents(a), log)
			}
			all = append(all, Chunk{Node: a.Task.Node.ID, Path: log})
		}
		if a.Result == nil {
			continue
		}
		addChecks(a.Result.Checks)
		// They are also shown if they are all that there is.
		if l.All || len(a.Result.Checks) == 0 {
			addChecks(a.Result.Supporting)
		}
	}
	if l.Item != nil {
		return all
	}
	addChecks(run.FinalChecks)
	if l.All {
		addChecks(run.FinalSupporting)
	}
	return all
}

// rawEvents returns the path of an attempt's events, or "". They are masked only as it ends.
func rawEvents(a *engine.Attempt) string {
	if a.Result == nil {
		return ""
	}
	for _, item := range a.Result.Evidence {
		if item.Name == "events.jsonl" {
			return item.Path
		}
	}
	return ""
}

func (l *Logs) added(name string) (string, error) {
	f, err := os.OpenInRoot(l.Dir, name)
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	added, err := io.ReadAll(io.NewSectionReader(f, l.read[name], 2*logs.HeadBytes))
	if l.read == nil {
		l.read = map[string]int64{}
	}
	l.read[name] += int64(len(added))
	return string(added), err
}
