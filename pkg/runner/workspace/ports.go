package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/listeners"
	"github.com/tau-run/tau-run/internal/base/problem"
)

// ErrPortTaken says that another program held a port which the repository's checks use. The tests may have talked to
// that program, so the result counts for nothing. The next run of the check waits for its turn.
var ErrPortTaken = errors.New("another program held the check's port")

const (
	portPoll = 20 * time.Millisecond
	// A port that the system chose is only noted if a check has this few. It is one that a project has picked if it comes again.
	mostChancePorts = 3
	portMemory      = 24 * time.Hour
)

// portBook is a folder with an empty file for each port. It is shared by all processes that work on the repository.
type portBook string

func (b portBook) ports() (ports []int) {
	entries, _ := os.ReadDir(string(b))
	for _, entry := range entries {
		port, _ := strconv.Atoi(entry.Name())
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) < portMemory {
			ports = append(ports, port)
		} else {
			_ = os.Remove(filepath.Join(string(b), entry.Name()))
		}
	}
	return ports
}

// add only loses time if it fails: the port is then found again.
func (b portBook) add(port int) {
	if os.MkdirAll(string(b), 0o700) == nil {
		name := filepath.Join(string(b), strconv.Itoa(port))
		now := time.Now()
		_ = os.WriteFile(name, nil, 0o600)
		_ = os.Chtimes(name, now, now)
	}
}

// portWatch follows the listeners on the machine while one check runs.
type portWatch struct {
	// fixed has the ports that the repository's checks ask for by number, and recent those of the last check that had any.
	fixed, recent portBook
	// mark is a variable that only the check's processes have.
	mark string
	// isOwn has each socket that has been seen, by inode.
	isOwn        map[uint32]bool
	own, foreign []int
}

// RunCheck runs a check's command. Checks of a repository that have been seen to listen on a fixed port take turns.
func (w *Workspace) RunCheck(ctx context.Context, c Command) (Ending, error) {
	s := w.source
	if s.Repo == nil || s.HasOwnNetwork(w.Purpose) {
		return w.run(ctx, c)
	}
	watch := &portWatch{
		fixed:  portBook(filepath.Join(s.Cache, "ports", "fixed")),
		recent: portBook(filepath.Join(s.Cache, "ports", "recent")),
		mark:   "TAU_CHECK_TAG=" + rand.Text(),
		isOwn:  map[uint32]bool{},
	}
	if s.takesTurns || len(watch.fixed.ports()) > 0 {
		turn := flock.New(filepath.Join(s.Cache, "ports.lock"))
		if _, err := turn.TryLockContext(ctx, portPoll); err != nil {
			return Ending{}, err
		}
		defer turn.Close()
		if err := watch.awaitFreePorts(ctx, c.Timeout); err != nil {
			return Ending{}, err
		}
	}
	adjust := c.Adjust
	c.Adjust = func(env []string) ([]string, error) { return adjust(append(env, watch.mark)) }
	stop := watch.start()
	ending, err := w.run(ctx, c)
	stop()
	if err == nil && watch.finish() {
		s.takesTurns = true
		return ending, ErrPortTaken
	}
	return ending, err
}

func (p *portWatch) known() []int { return append(p.fixed.ports(), p.recent.ports()...) }

func (p *portWatch) awaitFreePorts(ctx context.Context, patience time.Duration) error {
	for giveUp := time.Now().Add(patience); ; {
		known := p.known()
		sockets := listeners.List()
		i := slices.IndexFunc(sockets, func(socket listeners.Socket) bool { return slices.Contains(known, socket.Port) })
		if i < 0 {
			return nil
		}
		if time.Now().After(giveUp) {
			return problem.New(problem.Broken, "port_taken", "stop that program, or give the checks a loopback of their own with network = false",
				"the repository's checks listen on port %d, which another program holds", sockets[i].Port)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(portPoll):
		}
	}
}

func (p *portWatch) start() (stop func()) {
	for _, socket := range listeners.List() {
		p.isOwn[socket.Inode] = false
		p.foreign = append(p.foreign, socket.Port)
	}
	stopping := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(portPoll); ; {
			select {
			case <-stopping:
				return
			case <-tick:
				p.look()
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func (p *portWatch) look() {
	fresh := slices.DeleteFunc(listeners.List(), func(socket listeners.Socket) bool {
		_, seen := p.isOwn[socket.Inode]
		return seen
	})
	if len(fresh) == 0 {
		return
	}
	held := listeners.HeldBy(p.mark)
	// One that has been closed meanwhile may have been anybody's.
	still := listeners.List()
	for _, socket := range fresh {
		p.isOwn[socket.Inode] = held[socket.Inode]
		switch {
		case held[socket.Inode]:
			p.own = append(p.own, socket.Port)
			if !listeners.IsEphemeral(socket.Port) {
				p.fixed.add(socket.Port)
			}
		case slices.Contains(still, socket):
			p.foreign = append(p.foreign, socket.Port)
		}
	}
}

// finish notes the check's own ports, and reports whether another program held one of those that are known.
func (p *portWatch) finish() (collided bool) {
	known := p.known()
	collided = slices.ContainsFunc(p.foreign, func(port int) bool { return slices.Contains(known, port) })
	slices.Sort(p.own)
	byChance := slices.DeleteFunc(slices.Compact(p.own), func(port int) bool { return !listeners.IsEphemeral(port) })
	for _, port := range byChance {
		if slices.Contains(known, port) {
			p.fixed.add(port)
		}
	}
	if len(byChance) > 0 && len(byChance) <= mostChancePorts {
		_ = os.RemoveAll(string(p.recent))
		for _, port := range byChance {
			p.recent.add(port)
		}
	}
	return collided
}
