package watchdog

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/quantity"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/queue/inbox"
)

const lowDisk = "low_disk"

func (s *sweep) scanDisk() error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(string(s.Home), &disk); err != nil {
		return err
	}
	if free, least := quantity.Size(disk.Bavail)*quantity.Size(disk.Bsize), s.Settings.Watchdog.MinFreeDisk; free < least && disk.Blocks > 0 {
		s.raise(Alert{
			Code:     lowDisk,
			Expected: fmt.Sprintf("%s free for %s", least, s.Home),
			Seen:     fmt.Sprintf("%d bytes are free", free),
			Next:     "tau-run prune --older-than 30d --dry-run",
		})
	}
	return nil
}

func (s *sweep) scanLeftovers() error {
	leftovers, err := s.Store.Leftovers()
	for _, l := range leftovers {
		a := Alert{Subject: l.Dir, Expected: "nothing outlives its runner", Next: "tau-run prune"}
		if l.RunDir != "" {
			a.RunID = filepath.Base(l.RunDir)
		}
		a.Code = "orphaned_process"
		a.Seen = fmt.Sprintf("the processes %v are still running", l.Processes)
		if len(l.Processes) > 0 {
			s.raise(a)
		}
		a.Code = "orphaned_worktree"
		a.Seen = l.Dir + " belongs to no run that can go on"
		if !l.Resumable {
			s.raise(a)
		}
	}
	return err
}

func (s *sweep) scanInbox(in inbox.Inbox) error {
	entries, err := in.Unfinished()
	// Behind a watcher that is at work, entries are only queued.
	if slices.ContainsFunc(entries, func(e inbox.Unfinished) bool { return e.Taken }) {
		return err
	}
	limit := time.Duration(s.Settings.Watchdog.InboxAfter)
	stuck := slices.DeleteFunc(entries, func(e inbox.Unfinished) bool { return e.Started || s.now.Sub(e.Since) <= limit })
	if len(stuck) > 0 {
		s.raise(Alert{
			Code:     "inbox_stuck",
			Subject:  string(in),
			Expected: fmt.Sprintf("a watcher takes each entry within %s", limit),
			Seen:     fmt.Sprintf("%d entries wait, such as %s", len(stuck), stuck[0].Name),
			Next:     shellword.Join("tau-run", "watch", string(in), "--once"),
		})
	}
	return err
}
