package view

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const shownBytes = 200 << 10

// File is as much of a file as is shown, with nothing in it that could drive a terminal.
type File struct {
	Text    string `json:"text"`
	LeftOut int64  `json:"left_out"`
}

// File gives the end of a log, or the start of a file that the journal names. It gives no other file.
func (r *Run) File(name string) (*File, error) {
	f, err := r.openFile(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	leftOut := max(size-shownBytes, 0)
	from := int64(0)
	if strings.HasSuffix(name, ".log") {
		from = leftOut
	}
	text, err := io.ReadAll(io.NewSectionReader(f, from, shownBytes))
	return &File{logs.Printable(logs.WithoutColours(string(text))), leftOut}, err
}

func (r *Run) openFile(name string) (*os.File, error) {
	missing := problem.New(problem.Invalid, "file_missing", r.command("status"), "the run has no file %q", name)
	files := receipt.Files(r.State)
	named := slices.IndexFunc(files, func(f receipt.File) bool { return f.Path == name })
	if named < 0 && !r.isLog(name) {
		return nil, missing
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, missing
	}
	f, err := executor.OpenRegular(root, name)
	if err != nil {
		return nil, missing
	}
	if named < 0 {
		return f, nil
	}
	if hash, _ := digest.OfReader(f); hash != files[named].SHA256 {
		_ = f.Close()
		return nil, problem.New(problem.Blocked, "evidence_changed", r.command("verify"), "%s has been changed since the runner hashed it", name)
	}
	return f, nil
}

func (r *Run) isLog(name string) bool {
	base := path.Base(name)
	return slices.Contains(attempt.LogNames, base) && slices.ContainsFunc(r.State.History, func(a *engine.Attempt) bool {
		return a.Dir()+"/"+base == name
	})
}
