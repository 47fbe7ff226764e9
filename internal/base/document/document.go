// Package document reads HCL, JSON and YAML into one tree that remembers
// positions, and decodes that tree into structs, collecting every mistake.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on any file that is read.
const (
	MaxBytes = 16 << 20
	MaxDepth = 100
)

// ErrTooLarge is ReadFile's refusal of a file over MaxBytes.
var ErrTooLarge = errors.New("the file is larger than 16 MiB")

// Document is one parsed file and what has been found wrong with it so far.
type Document struct {
	Path string
	Raw  []byte
	// Root is nil when the file could not be parsed.
	Root        *Value
	Diagnostics Diagnostics
	// Scope holds the variables and functions that HCL expressions see.
	Scope *hcl.EvalContext
	// budget is what all the expressions of the document may take together.
	budget *Budget

	text       []byte
	lineStarts []int
	compared   int
}

// Known reports whether a file name has the extension of a supported syntax.
func Known(name string) bool { return parserFor(name) != nil }

func parserFor(name string) func(*Document) *Value {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".hcl":
		return parseHCL
	case ".json":
		return parseJSON
	case ".yaml", ".yml":
		return parseYAML
	}
	return nil
}

// Read parses the file at path. It evaluates nothing.
func Read(path string) *Document {
	raw, err := ReadFile(path)
	if err == nil {
		return Parse(path, raw)
	}
	d := &Document{Path: path}
	if errors.Is(err, ErrTooLarge) {
		d.Error(Pos{}, "file_too_large", err.Error(), "Keep large data in files of its own and name them here.")
		return d
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	d.Error(Pos{}, "file_unreadable", "cannot read the file: "+err.Error(), "Check the path and its permissions.")
	return d
}

// Parse reads raw in the syntax that the extension of path names.
func Parse(path string, raw []byte) *Document {
	d := &Document{Path: path, Raw: raw}
	text, err := Text(raw)
	d.setText(text)
	parse := parserFor(path)
	switch {
	case parse == nil:
		d.Error(Pos{}, "unknown_format", "the file name does not say which syntax this is",
			"Name it .hcl, .json, .yaml or .yml.")
	case err != nil:
		d.Error(Pos{}, "invalid_encoding", err.Error(), "Save the file as UTF-8.")
	case len(bytes.TrimSpace(text)) == 0:
		d.empty()
	default:
		d.Root = parse(d)
	}
	if d.Root != nil && d.Root.Kind != Object {
		d.Error(d.Root.Pos, "not_an_object", "the file holds "+d.Root.Kind.String()+", not keys and values", "")
		d.Root = nil
	}
	return d
}

func (d *Document) empty() {
	d.Error(Pos{Line: 1}, "empty_file", "the file is empty", "Check that it was saved or copied whole.")
}

// ReadFile reads a regular file of at most MaxBytes, and never blocks on a FIFO.
func ReadFile(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	case info.Size() > MaxBytes:
		return nil, ErrTooLarge
	}
	return io.ReadAll(io.LimitReader(f, info.Size()))
}

// Text turns a saved file into UTF-8 with LF line ends.
func Text(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	line := 0
	for content := range bytes.Lines(text) {
		line++
		if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text, and the file has no UTF-16 byte order mark", line)
		}
	}
	return text, nil
}

func (d *Document) setText(text []byte) {
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n') // An HCL heredoc cannot end the file.
	}
	d.text = text
	d.lineStarts = []int{0}
	for i, b := range text {
		if b == '\n' {
			d.lineStarts = append(d.lineStarts, i+1)
		}
	}
}

func (d *Document) posAt(offset int) Pos {
	line := sort.SearchInts(d.lineStarts, min(offset, len(d.text)-1)+1)
	return Pos{Line: line, Column: offset - d.lineStarts[line-1] + 1}
}

func (d *Document) line(n int) []byte {
	if n < 1 || n >= len(d.lineStarts) {
		return nil
	}
	return d.text[d.lineStarts[n-1] : d.lineStarts[n]-1]
}

func (d *Document) tooDeep(at Pos) {
	d.Error(at, "nesting_too_deep", fmt.Sprintf("values are nested more than %d deep", MaxDepth), "Flatten them.")
}
