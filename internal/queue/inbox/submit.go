package inbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/contract"
)

// submission is what `submit` remembers about a file.
type submission struct {
	SHA256 digest.Sum     `json:"sha256"`
	Dir    string         `json:"dir"`
	Source string         `json:"source,omitempty"`
	Origin string         `json:"origin,omitempty"`
	Vars   map[string]any `json:"vars,omitempty"`
	// At is when it was submitted. Entries start in that order.
	At time.Time `json:"at,omitzero"`
	// Batch and Row are set for a row of a batch, and Backlog for what is to become one.
	Batch   string      `json:"batch,omitempty"`
	Row     backlog.Row `json:"row,omitzero"`
	Backlog *Backlog    `json:"backlog,omitempty"`
}

func (in Inbox) submissionPath(name string) string {
	return in.state("submitted", digest.Of([]byte(name)).Short(32)+".json")
}

// submission returns what is remembered about an entry, if it is still the file that was submitted.
func (in Inbox) submission(name string) *submission {
	var s submission
	text, err := os.ReadFile(in.submissionPath(name))
	if err != nil || document.UnmarshalJSON(text, &s) != nil {
		return nil
	}
	if hash, _ := digest.OfFile(in.path(name)); hash != s.SHA256 {
		return nil
	}
	return &s
}

// Submit puts a copy of a contract in the inbox in one step, and returns its path.
func (in Inbox) Submit(c *contract.Contract) (path string, err error) {
	key := rand.Text()
	if err := in.Stage(c, key, nil); err != nil {
		return "", err
	}
	return in.Release(key, filepath.Base(c.Bound.Path))
}

// Stage is the first half of Submit. A caller that records key in between can repeat Release after a crash.
// With a backlog, the watcher makes a batch of the entry.
func (in Inbox) Stage(c *contract.Contract, key string, rows *Backlog) error {
	return in.stage(key, c.Bound.Raw, submission{Dir: c.Bound.Dir, Source: c.Bound.Source, Vars: c.Bound.Vars, At: time.Now(), Backlog: rows})
}

func (in Inbox) stage(key string, raw []byte, about submission) error {
	if err := in.prepare(true); err != nil {
		return err
	}
	staged := in.state("submitted", key)
	about.SHA256 = digest.Of(raw)
	if err := durable.WriteJSON(staged+".about", about); err != nil {
		return err
	}
	return durable.WriteFile(staged+".staged", raw)
}

// Release makes what was staged an entry, once. It returns "" if that has been done.
func (in Inbox) Release(key, name string) (path string, err error) {
	staged := in.state("submitted", key)
	if !durable.Exists(staged + ".staged") {
		return "", nil
	}
	if temporaryName.MatchString(name) {
		name = "contract" + filepath.Ext(name)
	}
	err = in.locked(entriesLock, func() error {
		path = freePath(string(in), name, strings.ToLower(rand.Text()[:6]))
		about, err := os.ReadFile(staged + ".about")
		if err == nil {
			err = durable.WriteFile(in.submissionPath(filepath.Base(path)), about)
		}
		if err == nil {
			err = os.Rename(staged+".staged", path)
		}
		if err != nil {
			return err
		}
		return errors.Join(durable.Sync(string(in)), os.Remove(staged+".about"))
	})
	return path, err
}

// Holds reports whether an entry of that name is waiting to be taken.
func (in Inbox) Holds(name string) bool { return durable.Exists(in.path(name)) }
