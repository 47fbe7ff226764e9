// Package journal keeps a run's events in an append-only file of JSON lines.
// Each line holds the digest of the one before it, and ends with its own.
package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Name is the journal's file in a run's folder.
const Name = "events.jsonl"

const (
	hashKey   = `,"hash":"`
	hashBytes = len(hashKey) + 64 + len("\"}\n")
)

// Head identifies a journal up to some event.
type Head struct {
	Hash   digest.Sum `json:"head"`
	Length int        `json:"length"`
	Bytes  int64      `json:"bytes"`
}

type record struct {
	Seq int `json:"seq"`
	engine.Event
	Prev digest.Sum `json:"prev"`
}

// DamageError is an event that cannot be trusted. Nothing after it is read.
type DamageError struct {
	Line   int
	Reason string
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s line %d: %s", Name, e.Line, e.Reason) }

// Read checks the chain and gives each event to visit, with the head that it
// makes. A last line without its line end was never synced, and is left out.
func Read(path string, visit func(engine.Event, Head) error) (head Head, err error) {
	f, err := os.Open(path)
	if err != nil {
		return head, err
	}
	defer f.Close()
	for lines := bufio.NewReaderSize(f, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return head, nil
		} else if err != nil {
			return head, err
		}
		event, next, err := parse(line, head)
		if err == nil {
			err = visit(event, next)
		}
		if err != nil {
			return head, &DamageError{head.Length + 1, err.Error()}
		}
		head = next
	}
}

func parse(line []byte, head Head) (engine.Event, Head, error) {
	var r record
	end := max(len(line)-hashBytes, 0)
	hash := digest.Of(line[:end])
	if string(line[end:]) != ending(hash) {
		return r.Event, head, errors.New("the event has been changed: it does not match its hash")
	}
	if err := document.UnmarshalJSON(line, &r); err != nil {
		return r.Event, head, err
	}
	if r.Seq != head.Length+1 || r.Prev != head.Hash {
		return r.Event, head, fmt.Errorf("event %d does not follow event %d: one was removed, moved or rewritten", r.Seq, head.Length)
	}
	return r.Event, Head{hash, r.Seq, head.Bytes + int64(len(line))}, nil
}

func ending(hash digest.Sum) string { return hashKey + hash.String() + "\"}\n" }

// Writer appends events. Only the holder of the run's lock may have one.
type Writer struct {
	file     *os.File
	head     Head
	unsynced bytes.Buffer
	failure  error
}

// Open continues a journal after the head that Read returned, dropping a torn tail.
func Open(path string, head Head) (*Writer, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := f.Truncate(head.Bytes); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Writer{file: f, head: head}, nil
}

// Append adds an event if accept takes it; it is not durable until Sync. accept
// gets the event as a reader will see it, so a live run and its replay cannot differ.
func (w *Writer) Append(e engine.Event, accept func(engine.Event) error) error {
	line, err := json.Marshal(record{w.head.Length + 1, e, w.head.Hash})
	if err != nil {
		return err
	}
	var stored record
	if err := document.UnmarshalJSON(line, &stored); err != nil {
		return err
	}
	if err := accept(stored.Event); err != nil {
		return err
	}
	line = line[:len(line)-1]
	w.head = Head{digest.Of(line), stored.Seq, w.head.Bytes + int64(len(line)+hashBytes)}
	w.unsynced.Write(line)
	w.unsynced.WriteString(ending(w.head.Hash))
	return nil
}

// Sync makes the appended events durable. After one failure it writes nothing more.
func (w *Writer) Sync() error {
	if w.failure == nil && w.unsynced.Len() > 0 {
		if _, w.failure = w.unsynced.WriteTo(w.file); w.failure == nil {
			w.failure = w.file.Sync()
		}
	}
	return w.failure
}

// Head is the journal's head once everything is synced.
func (w *Writer) Head() Head { return w.head }

// Close closes the file without syncing.
func (w *Writer) Close() error { return w.file.Close() }
