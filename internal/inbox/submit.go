package inbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/digest"
	"github.com/tau-run/tau-run/internal/document"
	"github.com/tau-run/tau-run/internal/durable"
	"github.com/tau-run/tau-run/pkg/contract"
)

// submission is what `submit` remembers about a file.
type submission struct {
	SHA256 string         `json:"sha256"`
	Dir    string         `json:"dir"`
	Vars   map[string]any `json:"vars,omitempty"`
}

func (in Inbox) submissionPath(name string) string {
	return in.state("submitted", digest.Of([]byte(name))[:32]+".json")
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
	if err := in.prepare(true); err != nil {
		return "", err
	}
	name := filepath.Base(c.Bound.Path)
	if temporaryName.MatchString(name) {
		name = "contract" + filepath.Ext(name)
	}
	staged := in.state("submitted", rand.Text()+".staged")
	defer os.Remove(staged)
	if err := durable.WriteFile(staged, c.Bound.Raw); err != nil {
		return "", err
	}
	err = in.locked(func() error {
		path = freePath(string(in), name, strings.ToLower(rand.Text()[:6]))
		if err := durable.WriteJSON(in.submissionPath(filepath.Base(path)), submission{c.Bound.SHA256, c.Bound.Dir, c.Bound.Vars}); err != nil {
			return err
		}
		return errors.Join(os.Rename(staged, path), durable.Sync(string(in)))
	})
	return path, err
}

// Holds reports whether an entry of that name is waiting to be taken.
func (in Inbox) Holds(name string) bool { return exists(in.path(name)) }
