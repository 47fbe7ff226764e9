// Package rows reads a backlog in each of its forms. It knows nothing of contracts.
package rows

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner/engine"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
)

// Most is how many rows a backlog may have.
const Most = 10_000

// The columns that mean something by themselves.
const (
	Task  = "task"
	ID    = "id"
	After = "after"
)

// Row is one piece of work.
type Row struct {
	// Where names its line or its file, for messages.
	Where string
	// Cells has decoded JSON values, or contract.Typed text.
	Cells map[string]any
	// Done is set for an item that has been ticked off.
	Done bool
	// Ticket is set for a row that is made of an issue.
	Ticket *engine.Ticket
}

func refuse(next, format string, args ...any) error {
	return problem.New(problem.Invalid, "invalid_rows", next, format, args...)
}

func lineOf(path string, line int) string { return fmt.Sprintf("line %d of %s", line, path) }

// Read reads the backlog at path, which is "-" for stdin. The extension says which form a file has.
func Read(path string, stdin io.Reader) ([]Row, error) {
	all, err := read(path, stdin)
	switch {
	case err != nil:
		return nil, err
	case len(all) > Most:
		return nil, refuse("split it", "%s has more than %d rows", path, Most)
	case !slices.ContainsFunc(all, func(row Row) bool { return !row.Done }):
		return nil, refuse("see the forms in docs/backlogs.md", "%s has no row to run", path)
	}
	return all, nil
}

func read(path string, stdin io.Reader) ([]Row, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fromFolder(path)
	}
	text, err := readText(path, stdin)
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md", ".markdown":
		return fromMarkdown(path, text)
	case ".csv":
		return fromTable(path, text, ",;\t")
	case ".tsv":
		return fromTable(path, text, "\t")
	}
	return fromJSON(path, text)
}

func readText(path string, stdin io.Reader) ([]byte, error) {
	raw, err := readAll(path, stdin)
	if err == nil {
		raw, err = document.Text(raw)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "file_unreadable", "check the path, and save the file as UTF-8", "cannot read %s: %v", path, err)
	}
	return raw, nil
}

func readAll(path string, source io.Reader) ([]byte, error) {
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		source = f
	}
	raw, err := io.ReadAll(io.LimitReader(source, document.MaxBytes+1))
	if len(raw) > document.MaxBytes {
		return nil, document.ErrTooLarge
	}
	return raw, err
}

// lines finds the line of each of a rising series of offsets.
type lines struct {
	text         []byte
	offset, past int
}

func (l *lines) at(offset int) int {
	l.past += bytes.Count(l.text[l.offset:offset], []byte("\n"))
	l.offset = offset
	return l.past + 1
}
