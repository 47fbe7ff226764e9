package store

import (
	"errors"
	"os"
	"time"

	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/runner/scratch"
)

// Leftover is what a runner that died has left: its temporary folder, and perhaps processes.
type Leftover struct {
	Dir, RunDir string
	// Tag is what its processes carry.
	Tag       string
	Processes []int
	// Resumable is set if its run is unfinished, so that going on with it will clear this away.
	Resumable bool
}

// Leftovers lists the temporary folders that no live run owns.
func (s Store) Leftovers() (all []Leftover, err error) {
	entries, err := os.ReadDir(s.Home.Path("tmp"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		space := scratch.New(s.Home, entry.Name())
		l := Leftover{Dir: space.Path(), RunDir: space.Owner(), Tag: space.Tag()}
		if !l.isAbandoned() {
			continue
		}
		awaitSentinels(l.Tag)
		l.Processes = process.Find(l.Tag, 0)
		if l.RunDir != "" {
			_, run, err := Read(l.RunDir)
			l.Resumable = err == nil && !run.Stopped()
		}
		// Its run may have been resumed meanwhile.
		if l.isAbandoned() {
			all = append(all, l)
		}
	}
	return all, err
}

func (l Leftover) isAbandoned() bool {
	info, err := os.Stat(l.Dir)
	switch {
	case err != nil:
		return false
	// A folder has no owner for an instant when it is made, and while it is being removed.
	case l.RunDir == "":
		return time.Since(info.ModTime()) >= time.Minute
	}
	return !Alive(l.RunDir)
}

// awaitSentinels gives those of a runner that has just died the moment that they need, so that nothing is reported which they will end.
func awaitSentinels(tag string) {
	const patience = 3 * time.Second
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp) && len(process.Find(tag+process.SentinelTag, 0)) > 0; {
		time.Sleep(lockPoll)
	}
}
