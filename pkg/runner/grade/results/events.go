package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Event is one line of what our own recorders write while a runner works, so that a hang or a crash leaves a trace.
type Event struct {
	Type EventType `json:"event"`
	Test
	// Excuses and Selects, on Begin, say what the recorder can do. See Report.
	Excuses bool `json:"excuses,omitempty"`
	Selects bool `json:"selects,omitempty"`
}

// EventType says what an event is about.
type EventType string

// The types of event.
const (
	Begin EventType = "begin"
	Start EventType = "start"
	// Pause takes back a Start, for a test that waits for its turn.
	Pause  EventType = "pause"
	Result EventType = "result"
	End    EventType = "end"
)

// ReadEvents adds what one recorder wrote.
func (r *Report) ReadEvents(text []byte) error {
	running := map[string]Test{}
	ended := false
	for line := range bytes.Lines(text) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // The recorder was killed as it wrote.
		}
		var e Event
		if err := json.Unmarshal(line, &e); err != nil {
			return fmt.Errorf("a test runner's events cannot be read: %w", err)
		}
		switch e.Type {
		case Begin:
			r.Excuses = r.Excuses && e.Excuses
			r.Selects = r.Selects || e.Selects
		case Start:
			running[e.Key()] = e.Test
		case Pause:
			delete(running, e.Key())
		case Result:
			delete(running, e.Key())
			r.Add(e.Test)
		case End:
			ended = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(running)) {
		t := running[key]
		t.Status = Unfinished
		r.Add(t)
	}
	if !ended {
		r.Cut = "the test runner stopped half way"
	}
	return nil
}
