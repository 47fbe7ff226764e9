package inbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// claim is an entry that has been taken. Whoever holds its lock deals with it.
type claim struct {
	Name      string      `json:"name"`
	Inode     uint64      `json:"inode"`
	Submitted *submission `json:"submitted,omitempty"`
	// Arrived is when the entry came into the inbox.
	Arrived time.Time `json:"arrived,omitzero"`
	// Batch is the one that has been made of it.
	Batch string `json:"batch,omitempty"`
	// Reads counts the times that reading the entry began and did not end.
	Reads  int    `json:"reads,omitempty"`
	RunDir string `json:"run_dir,omitempty"`
	// Earlier is the head of the journal that RunDir held before this claim's run.
	Earlier string `json:"earlier,omitempty"`
	// Filed is where the entry is, and Filing where it is about to go, from the inbox.
	Filed  string `json:"filed,omitempty"`
	Filing string `json:"filing,omitempty"`

	in   Inbox
	id   string
	lock *flock.Flock
	// isNew is set if it has just been taken. Its first read is not counted, which spares two syncs.
	isNew bool
	// freeJob lets the next run start while this one is being filed.
	freeJob func()
}

func (c *claim) dir() string  { return c.in.state("claims", c.id) }
func (c *claim) todo() string { return c.in.state("todo", c.id) }

// entry is the path that the run knows. Once the entry is filed, it is a link to it.
func (c *claim) entry() string { return filepath.Join(c.dir(), "entry", filepath.Base(c.Name)) }

func (c *claim) save() error { return durable.WriteJSON(filepath.Join(c.dir(), "claim.json"), c) }

func (c *claim) job() queue.Job { return queue.Job{Dir: c.RunDir, Earlier: c.Earlier} }

// markTodo puts the claim on the todo list. It uses no temporary file, which another watcher would take for a claim.
func (c *claim) markTodo() error {
	if err := os.WriteFile(c.todo(), nil, 0o600); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(c.todo()))
}

func (c *claim) release() { _ = c.lock.Close() }

// take claims an entry, unless it has gone or changed since it was seen.
func (in Inbox) take(name, seenAs string) (c *claim, err error) {
	err = in.locked(entriesLock, func() error {
		info, err := os.Lstat(in.path(name))
		if err != nil || signature(in.path(name)) != seenAs {
			return nil //nolint:nilerr // Another watcher has it, or the next scan will.
		}
		c = &claim{
			Name:      name,
			Inode:     inode(info),
			Submitted: in.submission(name),
			Arrived:   arrival(in.path(name)),
			isNew:     true,
			in:        in,
			id:        strings.ToLower(rand.Text()[:10]),
		}
		c.lock = flock.New(filepath.Join(c.dir(), "lock"))
		// All that finds the claim again is on disk before the entry moves.
		for _, step := range []func() error{
			func() error { return os.MkdirAll(filepath.Dir(c.entry()), 0o700) },
			c.lock.Lock,
			func() error {
				return parallel.All(c.markTodo, c.save, func() error { return durable.Sync(in.state("claims")) })
			},
			func() error { return os.Rename(in.path(name), c.entry()) },
		} {
			if err := step(); err != nil {
				c.release()
				c.discard()
				c = nil
				return err
			}
		}
		_ = os.Remove(in.submissionPath(name))
		return parallel.All(
			func() error { return durable.Sync(filepath.Dir(c.entry())) },
			func() error { return durable.Sync(filepath.Dir(in.path(name))) },
		)
	})
	return c, err
}

func (c *claim) submittedAt() time.Time {
	if c.Submitted != nil && !c.Submitted.At.IsZero() {
		return c.Submitted.At
	}
	return c.Arrived
}

// discard forgets a claim that never got its entry.
func (c *claim) discard() {
	_ = os.Remove(c.todo())
	_ = os.RemoveAll(c.dir())
}

// adopt takes over a claim on the todo list, or returns nil if another watcher has it.
func (in Inbox) adopt(id string) (c *claim, err error) {
	c = &claim{in: in, id: id}
	c.lock = flock.New(filepath.Join(c.dir(), "lock"))
	if held, err := c.lock.TryLock(); errors.Is(err, os.ErrNotExist) {
		return nil, os.RemoveAll(c.todo())
	} else if !held {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(c.dir(), "claim.json"))
	if err == nil {
		err = document.UnmarshalJSON(text, c)
	}
	if entries, _ := os.ReadDir(filepath.Dir(c.entry())); c.Name == "" && errors.Is(err, os.ErrNotExist) ||
		err == nil && len(entries) == 0 && c.Filing+c.Filed == "" {
		c.discard()
		err = nil
	}
	if err != nil || !durable.Exists(c.todo()) {
		c.release()
		return nil, err
	}
	return c, nil
}

// whereabouts finds the entry, or returns "" if a person has taken it away.
func (c *claim) whereabouts() string {
	if info, err := os.Lstat(c.entry()); err == nil && info.Mode()&os.ModeSymlink == 0 {
		return c.entry()
	}
	for _, name := range []string{c.Filing, c.Filed} {
		if info, err := os.Lstat(c.in.path(name)); name != "" && err == nil && inode(info) == c.Inode {
			return c.in.path(name)
		}
	}
	return ""
}

// relink mends the path that the run knows, after a crash in the middle of filing.
func (c *claim) relink() error {
	if at := c.whereabouts(); at != "" && at != c.entry() {
		return renameio.Symlink(at, c.entry())
	}
	return nil
}

func (c *claim) fileWithReceipt(tray string, r *receipt.Receipt) (string, error) {
	text, err := r.Text()
	if err != nil {
		return "", err
	}
	return c.file(tray, receiptSuffix, text)
}

// file moves the entry to a tray, with a report beside it, and returns its path from the inbox.
func (c *claim) file(tray, suffix string, report []byte) (string, error) {
	err := c.in.locked(traysLock, func() error {
		if err := os.MkdirAll(c.in.path(tray), 0o700); err != nil {
			return err
		}
		from := c.whereabouts()
		stale := []string{c.Filed, c.Filing}
		to := from
		if filepath.Dir(from) != c.in.path(tray) {
			to = c.in.path(c.Filing)
			if filepath.Dir(c.Filing) != tray || durable.Exists(to) {
				to = freePath(c.in.path(tray), filepath.Base(c.Name), c.id[:6])
			}
		}
		c.Filing = filepath.Join(tray, filepath.Base(to))
		if err := c.save(); err != nil {
			return err
		}
		// The report comes first, so that whoever sees the entry finds it.
		if err := durable.WriteFile(to+suffix, report); err != nil {
			return err
		}
		if from != "" && from != to {
			if err := os.Rename(from, to); err != nil {
				return err
			}
			if err := durable.Sync(filepath.Dir(to)); err != nil {
				return err
			}
			if err := c.relink(); err != nil {
				return err
			}
		}
		for _, name := range stale {
			if name != "" && name != c.Filing && !durable.Exists(c.in.path(name)) {
				_ = os.Remove(c.in.path(name) + receiptSuffix)
			}
		}
		return nil
	})
	if err != nil {
		return c.Filed, err
	}
	c.Filed = c.Filing
	c.Filing = ""
	return c.Filed, c.save()
}
