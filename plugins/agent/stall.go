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

// Stall is how a CLI shows that it has started to sleep off an error, which its events do not say.
type Stall struct {
	Stderr  string  `json:"stderr" is:"required" doc:"A regular expression for the line that it logs. Its first group is the reason."`
	Seconds float64 `json:"seconds" is:"required,positive" doc:"How long it may then print no event."`
}

// stallWatch stops a CLI that has stalled.
type stallWatch struct {
	pattern  *regexp.Regexp
	patience time.Duration
	stop     func()

	mu     sync.Mutex
	timer  *time.Timer
	line   logs.Tail
	reason string
}

// watch may be called on nil, for a CLI that never stalls.
func (s *Stall) watch(stop func()) (*stallWatch, error) {
	if s == nil {
		return &stallWatch{}, nil
	}
	pattern, err := regexp.Compile(s.Stderr)
	if err != nil {
		return nil, executor.Errorf("invalid_config", "the preset's stall: %v", err)
	}
	return &stallWatch{pattern: pattern, patience: contract.Seconds(s.Seconds), stop: stop}, nil
}

type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func (w *stallWatch) stdout() io.Writer { return writerFunc(func([]byte) { w.end() }) }

func (w *stallWatch) stderr() io.Writer { return writerFunc(w.read) }

func (w *stallWatch) read(p []byte) {
	if w.pattern == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range bytes.Lines(p) {
		_, _ = w.line.Write(piece)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			return
		}
		if match := w.pattern.FindStringSubmatch(w.line.String()); match != nil && w.timer == nil {
			w.reason = match[min(1, len(match)-1)]
			w.timer = time.AfterFunc(w.patience, w.stop)
		}
		w.line = logs.Tail{}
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
