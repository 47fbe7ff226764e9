package progress

import (
	"fmt"
	"os"
	"sync"
)

// mostPendingBytes is how much waits for a terminal that has stalled. What comes after that is left out.
const mostPendingBytes = 1 << 20

// stream writes to stderr without ever making its caller wait. Ctrl-S or a stalled ssh would otherwise hold up the loop that checks a run's limits.
type stream struct {
	mu      sync.Mutex
	pending []byte
	leftOut int
	// drained is closed once all has been written. It is nil while nothing is being.
	drained chan struct{}
}

func (s *stream) write(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) > mostPendingBytes {
		s.leftOut++
		return
	}
	s.pending = append(s.pending, text...)
	if s.drained == nil {
		s.drained = make(chan struct{})
		go s.drain()
	}
}

func (s *stream) drain() {
	for text := s.take(); len(text) > 0; text = s.take() {
		_, _ = os.Stderr.Write(text) // A run goes on whether or not its progress is seen.
	}
}

func (s *stream) take() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := s.pending
	if s.leftOut > 0 {
		text = fmt.Appendf(text, "[%d lines were left out while nothing was read]\n", s.leftOut)
	}
	s.pending = nil
	s.leftOut = 0
	if len(text) == 0 {
		close(s.drained)
		s.drained = nil
	}
	return text
}

// isBehind reports whether something has not been written yet.
func (s *stream) isBehind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pending) > 0
}

// flush returns once all has been written.
func (s *stream) flush() {
	s.mu.Lock()
	drained := s.drained
	s.mu.Unlock()
	if drained != nil {
		<-drained
	}
}
