// Package pane shows an attempt's output in tmux or Herdr, and closes only what it has opened. A pane is for watching, and decides nothing.
package pane

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

// The modes of a cleanup.
const Audit, DryRun, Apply = "audit", "dry-run", "apply"

const recordsDir = "panes"

// Pane is the record of one, kept in its run's folder from before it is opened.
type Pane struct {
	Backend string `json:"backend"`
	Name    string `json:"agent_name"`
	// Owner marks the pane itself. An id could come to mean someone else's.
	Owner  string `json:"owner"`
	ID     string `json:"pane_id,omitempty"`
	Socket string `json:"socket,omitempty"`
}

type backend interface {
	open(argv []string) error
	// find returns what to close, which is nothing if the pane is certain to be gone.
	find() (ids []string, err error)
	closing(id string) []string
}

// terminal runs a backend's program for one pane.
type terminal struct {
	*Pane
	ctx context.Context
	env []string
}

func (t terminal) backend() backend {
	return map[string]backend{"tmux": tmux{t}, "herdr": herdr{t}}[t.Backend]
}

func (t terminal) run(argv ...string) (string, error) {
	ctx, stop := context.WithTimeout(t.ctx, 20*time.Second)
	defer stop()
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(slices.Clone(t.env), "LC_MESSAGES=C")
	cmd.Stderr = &complaint
	cmd.WaitDelay = time.Second
	if t.Backend == "herdr" && t.Socket != "" {
		cmd.Env = append(cmd.Env, "HERDR_SOCKET_PATH="+t.Socket)
	}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", argv[0], err, strings.TrimSpace(complaint.String()+string(out)))
	}
	return strings.TrimSpace(string(out)), nil
}

var notInName = lazy.Regexp(`[^a-z0-9]+`)

// Name joins the parts of a node's address, leaving out one that repeats the part before it.
func Name(attempt int, parts ...string) string {
	var slugs []string
	for _, part := range parts {
		if slug := fmt.Sprintf("%.80s", strings.Trim(notInName.ReplaceAllString(strings.ToLower(part), "-"), "-")); slug != "" {
			slugs = append(slugs, slug)
		}
	}
	return fmt.Sprintf("%s-attempt-%02d", strings.Join(slices.Compact(slugs), "-"), attempt)
}

// Open runs argv in the pane, which then stays until it is cleaned up.
func (p *Pane) Open(ctx context.Context, runDir string, env, argv []string) error {
	p.Owner = strings.ToLower(rand.Text()[:10])
	record := filepath.Join(runDir, recordsDir, p.Owner+".json")
	if err := durable.PutJSON(record, p); err != nil {
		return err
	}
	err := terminal{p, ctx, env}.backend().open(append([]string{"/bin/sh", "-c", `"$@"; exec tail -f /dev/null`, "sh"}, argv...))
	if errors.Is(err, exec.ErrNotFound) {
		return errors.Join(err, os.Remove(record))
	}
	return errors.Join(err, durable.WriteJSON(record, p))
}

// Recorded lists the panes that a run has opened.
func Recorded(runDir string) (panes []*Pane, err error) {
	entries, _ := os.ReadDir(filepath.Join(runDir, recordsDir))
	for _, entry := range entries {
		p := &Pane{}
		path := filepath.Join(runDir, recordsDir, entry.Name())
		if !strings.HasSuffix(path, ".json") {
			continue
		}
		if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, p) != nil || len(p.Owner) < 10 || (terminal{Pane: p}).backend() == nil {
			return nil, fmt.Errorf("%s is not the record of a pane", path)
		}
		panes = append(panes, p)
	}
	return panes, nil
}

// Outcome is how a pane stands after a cleanup: present, absent, or unknown with the reason.
type Outcome struct {
	*Pane
	State    string     `json:"state"`
	Commands [][]string `json:"commands,omitempty"`
	Error    string     `json:"error,omitempty"`
}

// Clean closes the pane if the mode is Apply, and then looks for it again.
func (p *Pane) Clean(ctx context.Context, mode string, env []string) Outcome {
	t := terminal{p, ctx, env}
	o := Outcome{Pane: p}
	ids, err := t.backend().find()
	for i := 0; i < len(ids) && mode != Audit; i++ {
		o.Commands = append(o.Commands, t.backend().closing(ids[i]))
		if mode == Apply {
			_, _ = t.run(o.Commands[i]...) // Only looking again proves anything.
		}
	}
	if mode == Apply && len(ids) > 0 {
		ids, err = t.backend().find()
	}
	o.State = "absent"
	if err != nil {
		o.State = "unknown"
		o.Error = err.Error()
	} else if len(ids) > 0 {
		o.State = "present"
	}
	return o
}
