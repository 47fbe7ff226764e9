package agent

import (
	"bytes"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
)

// Stall is how a CLI shows that it has started to wait out an error, which it may do for longer than the node has.
type Stall struct {
	Stderr  string  `json:"stderr" doc:"A regular expression for the line that it logs. Its first group is the reason."`
	Stdout  string  `json:"stdout" doc:"The same for a line among its events."`
	Seconds float64 `json:"seconds" is:"required,positive" doc:"How long it may then print no other event."`
}

// stallWatch stops a CLI that has stalled.
type stallWatch struct {
	stdout, stderr io.Writer
	patience       time.Duration
	stop           func()

	mu     sync.Mutex
	timer  *time.Timer
	reason string
}

// watch may be called on nil, for a CLI that never stalls.
func (s *Stall) watch(stop func()) (w *stallWatch, err error) {
	if s == nil {
		return &stallWatch{stdout: io.Discard, stderr: io.Discard}, nil
	}
	w = &stallWatch{patience: contract.Seconds(s.Seconds), stop: stop}
	if w.stdout, err = w.lookFor(s.Stdout, w.end); err != nil {
		return nil, err
	}
	w.stderr, err = w.lookFor(s.Stderr, func() {})
	return w, err
}

type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// lookFor returns a writer for one stream. A line that matches begins a stall, and any other calls otherwise.
func (w *stallWatch) lookFor(expression string, otherwise func()) (io.Writer, error) {
	if expression == "" {
		return writerFunc(func([]byte) { otherwise() }), nil
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return nil, executor.Errorf("invalid_config", "the preset's stall: %v", err)
	}
	line := &logs.Tail{}
	return writerFunc(func(p []byte) {
		for piece := range bytes.Lines(p) {
			_, _ = line.Write(piece)
			if !bytes.HasSuffix(piece, []byte("\n")) {
				return
			}
			if match := pattern.FindStringSubmatch(line.String()); match != nil {
				w.begin(match[min(1, len(match)-1)])
			} else {
				otherwise()
			}
			line = &logs.Tail{}
		}
	}), nil
}

// begin starts the clock, unless an earlier error has.
func (w *stallWatch) begin(reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.reason = reason
		w.timer = time.AfterFunc(w.patience, w.stop)
	}
}

// end forgets an error, as the CLI has got over it.
func (w *stallWatch) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *stallWatch) cause() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reason
}
