package colleague

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const (
	commandTimeout = 300 * time.Second
	// fewestLines is shown of a file whatever was asked for. A small model would read one line a step.
	fewestLines = 60
)

type tool struct {
	chat.Tool
	run func(ctx context.Context, arguments string) (string, error)
}

// newTool describes a tool to the model by the struct that its arguments are decoded into.
func newTool[T any](name, description string, run func(context.Context, T) (string, error)) tool {
	return tool{chat.Tool{
		Name:        name,
		Description: description,
		Parameters:  document.SchemaOf[T](),
	}, func(ctx context.Context, arguments string) (string, error) {
		var decoded T
		d := document.Parse("arguments.json", []byte(arguments))
		if d.Root != nil {
			d.Decode(d.Root, &decoded)
		}
		if d.Diagnostics.HasErrors() {
			return "", fmt.Errorf("bad arguments: %s. %s", d.Diagnostics[0].Message, d.Diagnostics[0].Suggestion)
		}
		return run(ctx, decoded)
	}}
}

// readingTools is all that explore and review get: nothing that writes or runs.
func (w *work) readingTools() []tool {
	return []tool{
		newTool("read_file", "Read a text file, with line numbers.", w.readFile),
		newTool("list_dir", "List a folder.", w.listDir),
		newTool("search", "Find the lines that match an extended regular expression.", w.search),
	}
}

func (w *work) writingTools() []tool {
	return []tool{
		newTool("edit_file", "Replace text that occurs exactly once in a file.", w.editFile),
		newTool("write_file", "Create or replace a file.", w.writeFile),
		newTool("run_command", "Run a shell command in the repository.", w.runCommand),
	}
}

// local turns a path from the model into one under the root. os.Root stops links that lead out.
func (w *work) local(path string) (string, error) {
	path = filepath.Clean(strings.TrimPrefix(path, w.order.Paths.Work+"/"))
	if !filepath.IsLocal(path) || strings.HasPrefix(path+"/", "~/") ||
		slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return strings.EqualFold(part, ".git") }) {
		return "", fmt.Errorf("%s is outside the repository's files", path)
	}
	return path, nil
}

func (w *work) content(path string) (string, error) {
	path, err := w.local(path)
	if err != nil {
		return "", err
	}
	content, err := executor.ReadWithin(w.order.Paths.Work, path, document.MaxBytes)
	if bytes.IndexByte(content, 0) >= 0 {
		return "", fmt.Errorf("%s is not text", path)
	}
	return string(content), err
}

func (w *work) readFile(_ context.Context, a struct {
	Path   string `json:"path" is:"required"`
	Offset int    `json:"offset" is:"min=0" doc:"The first line."`
	Limit  int    `json:"limit" is:"min=0"`
}) (string, error) {
	content, err := w.content(a.Path)
	if err != nil {
		return "", err
	}
	return w.numbered(content, max(a.Offset, 1), a.Limit), nil
}

// numbered says where the file ends. A small model otherwise reads on for ever.
func (w *work) numbered(content string, first, limit int) string {
	var out strings.Builder
	number := 0
	for line := range strings.Lines(content) {
		number++
		if number < first {
			continue
		}
		if limit > 0 && number >= first+max(limit, fewestLines) || number > first && out.Len()+len(line) > w.resultBytes()-100 {
			return out.String() + fmt.Sprintf("[more from offset %d]", number)
		}
		fmt.Fprintf(&out, "%d\t%s\n", number, strings.TrimSuffix(line, "\n"))
	}
	return out.String() + fmt.Sprintf("[end of the file, which has %d lines]", number)
}

func (w *work) listDir(_ context.Context, a struct {
	Path string `json:"path"`
}) (string, error) {
	path, err := w.local(a.Path)
	if err != nil {
		return "", err
	}
	if info, err := w.root.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	entries, err := fs.ReadDir(w.root.FS(), path)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() {
			names = append(names, name+"/")
		} else if name != ".git" {
			names = append(names, name)
		}
	}
	return cmp.Or(strings.Join(names, "\n"), "(empty)"), err
}

func (w *work) search(ctx context.Context, a struct {
	Pattern string `json:"pattern" is:"required"`
	Path    string `json:"path"`
}) (string, error) {
	path, err := w.local(a.Path)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	found, err := w.git(ctx, "grep", "--untracked", "--no-color", "-InE", "-e", a.Pattern, "--", "./"+path)
	return cmp.Or(found, "(no match)"), err
}

func (w *work) save(path, content string) error {
	path, err := w.local(path)
	if err == nil {
		err = w.root.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return err
	}
	f, err := w.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	n, err := io.WriteString(f, content)
	w.report.Stats.BytesWritten += n
	return errors.Join(err, f.Close())
}

func (w *work) writeFile(_ context.Context, a struct {
	Path    string  `json:"path" is:"required"`
	Content *string `json:"content"`
}) (string, error) {
	if a.Content == nil {
		return "", errors.New("content is missing")
	}
	return "wrote " + a.Path, w.save(a.Path, *a.Content)
}

func (w *work) editFile(_ context.Context, a struct {
	Path       string  `json:"path" is:"required"`
	Old        string  `json:"old_string" is:"required"`
	New        *string `json:"new_string"`
	ReplaceAll bool    `json:"replace_all"`
}) (string, error) {
	content, err := w.content(a.Path)
	if err != nil || a.New == nil {
		return "", cmp.Or(err, errors.New("new_string is missing"))
	}
	from := a.Old
	to := *a.New
	if strings.Contains(content, "\r\n") && !strings.Contains(from+to, "\r") { // Models write LF, whatever the file has.
		from = strings.ReplaceAll(from, "\n", "\r\n")
		to = strings.ReplaceAll(to, "\n", "\r\n")
	}
	switch n := strings.Count(content, from); {
	case n == 0:
		return "", fmt.Errorf("old_string occurs 0 times: quote the file as it is now, which starts\n%s", w.numbered(content, 1, fewestLines))
	case n > 1 && !a.ReplaceAll:
		return "", fmt.Errorf("old_string occurs %d times: read the file, and quote enough of it to match once", n)
	case from == to:
		return "", errors.New("new_string is the same as old_string")
	}
	return fmt.Sprintf("replaced %.60q in %s", a.Old, a.Path), w.save(a.Path, strings.ReplaceAll(content, from, to))
}

func (w *work) runCommand(ctx context.Context, a struct {
	Command string `json:"command" is:"required"`
}) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var output logs.Tail
	cmd := executor.Command(w.order, w.reporter, "/bin/sh", "-c", a.Command)
	cmd.Stdout = &output
	cmd.Stderr = &output
	exit, err := cmd.Run(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return "", fmt.Errorf("it was stopped after %s\n%s", commandTimeout, output.String())
	}
	return fmt.Sprintf("exit %d\n%s", exit, output.String()), err
}
