package agent

import (
	"bytes"
	"encoding/json"
	"strings"
)

// rawEvents keeps a CLI's events as it printed them, but for the pieces of a streamed message, which become one event.
// No mask would find a secret that lies across two pieces.
type rawEvents struct {
	kept bytes.Buffer

	// first is the latest message's first piece, as an event and as it was printed. It is nil once another event has come.
	first     any
	firstLine []byte
	// path leads to a piece's text, and text has that of all the pieces.
	path   string
	text   strings.Builder
	pieces int
}

// add keeps a line that is no piece of a message.
func (r *rawEvents) add(line []byte) {
	r.endMessage()
	r.write(line)
}

func (r *rawEvents) write(line []byte) {
	r.kept.Write(line[:min(len(line), maxEventBytes-r.kept.Len())])
}

// addPiece keeps an event that has part of a message at a path.
func (r *rawEvents) addPiece(line []byte, e event, path string) {
	if holder, _ := holderOf(e.value, path); holder == nil {
		r.add(line)
		return
	}
	if path != r.path {
		r.endMessage()
	}
	if r.first == nil {
		r.first = e.value
		r.firstLine = bytes.Clone(line)
		r.path = path
	}
	r.pieces++
	if r.text.Len() < maxEventBytes {
		r.text.WriteString(e.text(path))
	}
}

func (r *rawEvents) endMessage() {
	if r.pieces == 1 {
		r.write(r.firstLine)
	} else if r.pieces > 1 {
		holder, key := holderOf(r.first, r.path)
		holder[key] = r.text.String()
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(r.first) // It was read from JSON.
		r.write(line.Bytes())
	}
	r.first = nil
	r.pieces = 0
	r.text.Reset()
}

// holderOf returns the object that has a text at a path, and the text's key. The object is nil if there is no such text.
func holderOf(value any, path string) (holder map[string]any, key string) {
	for key = range strings.SplitSeq(path, ".") {
		holder, _ = value.(map[string]any)
		value = holder[key]
	}
	if _, isText := value.(string); !isText {
		return nil, ""
	}
	return holder, key
}

// Bytes returns all the events so far.
func (r *rawEvents) Bytes() []byte {
	r.endMessage()
	return r.kept.Bytes()
}
