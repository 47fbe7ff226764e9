package view

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/tau-run/tau-run/internal/base/logs"
)

const (
	pageBytes = 128 << 10
	mostHits  = 200
)

// Page is a part of a file, which starts and ends with a line. Its only escape codes are colours.
type Page struct {
	Text string `json:"text"`
	// From and To are offsets into a file of Size bytes.
	From   int64 `json:"from"`
	To     int64 `json:"to"`
	Size   int64 `json:"size"`
	Binary bool  `json:"binary,omitempty"`
}

// Hit is a line that a search has found.
type Hit struct {
	Line   int    `json:"line"`
	Offset int64  `json:"offset"`
	Text   string `json:"text"`
}

// Page reads from an offset on or, if that is negative, up to end. A negative end is that of the file.
func (r *Run) Page(name string, from, end int64) (*Page, error) {
	f, err := r.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if end < 0 || end > size {
		end = size
	}
	page := &Page{From: min(from, end), Size: size}
	if from < 0 {
		page.From = max(end-pageBytes, 0)
	}
	data, err := io.ReadAll(io.NewSectionReader(f, page.From, min(pageBytes, end-page.From)))
	if cut := bytes.IndexByte(data, '\n') + 1; from < 0 && page.From > 0 && cut < len(data) {
		data = data[cut:]
		page.From += int64(cut)
	}
	if cut := bytes.LastIndexByte(data, '\n') + 1; page.From+int64(len(data)) < end && cut > 0 {
		data = data[:cut]
	}
	page.To = page.From + int64(len(data))
	page.Binary = path.Ext(name) != ".log" && bytes.IndexByte(data, 0) >= 0
	if !page.Binary {
		page.Text = logs.OnScreen(string(data))
	}
	return page, err
}

// Search finds the first lines of a file that have some words, in any case.
func (r *Run) Search(ctx context.Context, name, words string) ([]Hit, error) {
	f, err := r.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hits := []Hit{}
	words = strings.ToLower(words)
	reader := bufio.NewReaderSize(f, pageBytes)
	for next := (Hit{Line: 1}); len(hits) < mostHits && ctx.Err() == nil; {
		// A line that is longer than the buffer is searched in pieces.
		piece, err := reader.ReadSlice('\n')
		text := string(piece)
		if strings.Contains(text, "\x1b") {
			text = logs.Plain(text)
		}
		if strings.Contains(strings.ToLower(text), words) {
			hits = append(hits, Hit{next.Line, next.Offset, fmt.Sprintf("%.200s", logs.Printable(strings.TrimSpace(text)))})
		}
		next.Offset += int64(len(piece))
		switch {
		case err == nil:
			next.Line++
		case errors.Is(err, io.EOF):
			return hits, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return hits, ctx.Err()
}
