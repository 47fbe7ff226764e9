package host

import (
	"slices"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/headstart"
)

// spareLife is how long a plugin waits for its next run.
const spareLife = 5 * time.Second

// Spares keeps built-in plugins between runs, as starting one costs more than a small run does.
// A plugin serves one run at a time. The zero value is ready, and it is safe for concurrent use.
type Spares struct {
	mu   sync.Mutex
	idle []*spare
}

type spare struct{ plugin *pluginProcess }

// take returns a plugin that was started with these arguments and variables, or nil. s may be nil.
func (s *Spares) take(argv, env []string) *pluginProcess {
	if s == nil {
		return nil
	}
	return s.remove(func(idle *spare) bool {
		p := idle.plugin
		return !p.isLost() && slices.Equal(p.entry.Argv, argv) && slices.Equal(p.inherited, env)
	})
}

func (s *Spares) put(p *pluginProcess) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := &spare{p}
	s.idle = append(s.idle, kept)
	time.AfterFunc(spareLife, func() {
		if s.remove(func(idle *spare) bool { return idle == kept }) != nil {
			p.stop()
		}
	})
}

func (s *Spares) remove(isWanted func(*spare) bool) *pluginProcess {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.idle, isWanted)
	if i < 0 {
		return nil
	}
	p := s.idle[i].plugin
	s.idle = slices.Delete(s.idle, i, i+1)
	return p
}

// Close ends the plugins that are waiting. s may be nil.
func (s *Spares) Close() {
	if s == nil {
		return
	}
	headstart.Dismiss()
	var stopping sync.WaitGroup
	for {
		p := s.remove(func(*spare) bool { return true })
		if p == nil {
			break
		}
		stopping.Go(p.stop)
	}
	stopping.Wait()
}
