package web

import (
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const shownBytes = 200 << 10

var logNames = []string{runner.SetupName, runner.StdoutName, runner.StderrName}

type attempt struct {
	Number  int            `json:"number"`
	Status  string         `json:"status"`
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended,omitzero"`
	Usage   engine.Usage   `json:"usage"`
	Result  *engine.Result `json:"result"`
	Logs    []string       `json:"logs"`
}

// standing is what an attempt counts for now, which may be less than what it gave.
func (p *replay) standing(a *engine.Attempt) string {
	t := a.Task
	switch {
	case a.Void:
		return engine.Cancelled
	case a.Result == nil && a.Ended.IsZero():
		return p.unlessDead(engine.Running)
	case a.Result == nil:
		return engine.Interrupted
	case a.Result.Status == engine.Pass && (t.Accepted != a || !t.Passed() || t.Node.Superseded()):
		return superseded
	}
	return a.Result.Status
}

func (s *Server) node(r *http.Request) (any, error) {
	p, err := s.replay(r)
	if err != nil {
		return nil, err
	}
	n := p.run.Node(r.PathValue("node"))
	if n == nil {
		return nil, problem.New(problem.Invalid, "unknown_node", "", "the run has no node %q", r.PathValue("node"))
	}
	attempts := []attempt{}
	for _, a := range p.run.History {
		if a.Task.Node != n || a.Task.Item != nil && strconv.Itoa(*a.Task.Item) != r.FormValue("item") {
			continue
		}
		shown := attempt{a.Number, p.standing(a), a.Started, a.Ended, a.Usage, a.Result, []string{}}
		for _, name := range logNames {
			if _, err := os.Lstat(filepath.Join(p.dir, a.Dir(), name)); err == nil {
				shown.Logs = append(shown.Logs, path.Join(a.Dir(), name))
			}
		}
		attempts = append(attempts, shown)
	}
	stands := p.receipt.Nodes[n.Index]
	final := slices.DeleteFunc(append([]engine.CheckRun{}, p.run.FinalChecks...), func(c engine.CheckRun) bool { return c.Node != n.ID })
	return map[string]any{"attempts": attempts, "summary": stands.Summary, "usage": stands.Usage, "decision": stands.Decision, "final_checks": final}, nil
}

// file gives the end of a log, or the start of a file that the journal names. No other file is served.
func (s *Server) file(r *http.Request) (any, error) {
	p, err := s.replay(r)
	if err != nil {
		return nil, err
	}
	name, files := r.FormValue("path"), receipt.Files(p.run)
	named := slices.IndexFunc(files, func(f receipt.File) bool { return f.Path == name })
	isLog := slices.Contains(logNames, path.Base(name)) && slices.ContainsFunc(p.run.History, func(a *engine.Attempt) bool { return a.Dir()+"/"+path.Base(name) == name })
	missing := problem.New(problem.Invalid, "file_missing", "", "the run has no file %q", name)
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || named < 0 && !isLog {
		return nil, missing
	}
	f, err := executor.OpenRegular(root, name)
	if err != nil {
		return nil, missing
	}
	defer f.Close()
	if named >= 0 {
		if hash, _ := digest.OfReader(f); hash != files[named].SHA256 {
			return nil, problem.New(problem.Blocked, "evidence_changed", receipt.Command(p.run, p.dir, "verify"), "%s has been changed since the runner hashed it", name)
		}
	}
	size, err := f.Seek(0, io.SeekEnd)
	from := int64(0)
	if strings.HasSuffix(name, ".log") {
		from = max(size-shownBytes, 0)
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, from, shownBytes))
	return map[string]any{"text": logs.Printable(logs.WithoutColours(string(text))), "left_out": max(size-shownBytes, 0)}, err
}
