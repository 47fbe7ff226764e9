package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
)

const (
	conversationDir       = "conversation"
	noteName              = "note.json"
	mostConversationBytes = 128 << 20
)

// Conversation is how a CLI keeps a conversation and takes it up again. It is kept among the attempt's artifacts, where $DIR is.
type Conversation struct {
	Resume     []string          `json:"resume" is:"required" doc:"Ends the command. $ID is the session, and $FILE the newest .jsonl file in $DIR."`
	Folder     string            `json:"folder" doc:"Where it writes them, from its first login folder. In the sandbox that leads to $DIR."`
	Env        map[string]string `json:"env"`
	SameFolder bool              `json:"same_folder" doc:"It can only resume in the folder that it started in."`
	CountsAll  bool              `json:"counts_all" doc:"Its totals include the earlier attempts."`
}

// note is what the next attempt must know of a conversation.
type note struct {
	ID, WorkDir string
	// Counted is what the CLI has reported for it so far.
	Counted executor.Usage
}

// conversation is the one that an attempt has.
type conversation struct {
	*attempt
	note note
	// name is its folder, from that of the artifacts.
	name string
	// resume is nil for a new conversation.
	resume, env []string
}

func (a *attempt) openConversation(ctx context.Context) (*conversation, error) {
	c := &conversation{attempt: a, name: filepath.Join(conversationDir, filepath.Base(a.name))}
	how := a.preset.Conversation
	if how == nil {
		return c, nil
	}
	for name, value := range how.Env {
		c.env = append(c.env, name+"="+strings.ReplaceAll(value, "$DIR", c.dir()))
	}
	if how.SameFolder {
		c.note.WorkDir = a.seenWorkDir(ctx)
	}
	if !c.takeUp() {
		if err := c.forget(); err != nil {
			return nil, err
		}
	}
	return c, c.link()
}

func (c *conversation) dir() string { return filepath.Join(c.order.Paths.Artifacts, c.name) }

// seenWorkDir is the work folder as commands have it, which the sandbox may have moved.
func (a *attempt) seenWorkDir(ctx context.Context) string {
	var printed strings.Builder
	cmd := executor.Command(a.order, a.reporter, "pwd", "-P")
	cmd.Stdout = &printed
	_, _ = cmd.Run(ctx) // The CLI will fail too.
	return printed.String()
}

// takeUp copies the conversation of the last attempt, and reports whether it can go on. Without its files it would mislead the model.
func (c *conversation) takeUp() bool {
	earlier := c.order.Unfinished
	if earlier == nil || earlier.Artifacts == "" || earlier.Patch != "" && !earlier.Restored {
		return false
	}
	var last note
	text, _ := executor.ReadWithin(earlier.Artifacts, filepath.Join(c.name, noteName), mostTokenBytes)
	// The agent could write the note, and the id goes into a command.
	if json.Unmarshal(text, &last) != nil || !plainID.MatchString(last.ID) || last.WorkDir != c.note.WorkDir {
		return false
	}
	root, err := os.OpenRoot(earlier.Artifacts)
	if err != nil {
		return false
	}
	defer root.Close()
	files, _ := fs.Sub(root.FS(), c.name)
	if os.CopyFS(c.dir(), files) != nil {
		return false
	}
	c.note = last
	file := newestLog(files)
	for _, arg := range c.preset.Conversation.Resume {
		if file == "" && strings.Contains(arg, "$FILE") {
			return false
		}
		c.resume = append(c.resume, strings.NewReplacer("$ID", last.ID, "$FILE", filepath.Join(c.dir(), file)).Replace(arg))
	}
	return true
}

var plainID = lazy.Regexp(`^\w[\w-]*$`)

// newestLog goes by size, as copies have lost their dates, and a file that resumes another holds all of it.
func newestLog(files fs.FS) (newest string) {
	var longest int64
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".jsonl" {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() > longest {
			newest = name
			longest = info.Size()
		}
		return err
	})
	return newest
}

// forget starts a new conversation.
func (c *conversation) forget() error {
	c.resume = nil
	c.note = note{WorkDir: c.note.WorkDir}
	root, err := os.OpenRoot(c.order.Paths.Artifacts)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(c.name); err != nil {
		return err
	}
	return root.MkdirAll(c.name, 0o700)
}

// link has a confined CLI write straight to the artifacts, so that a conversation outlives a runner that is killed.
func (c *conversation) link() error {
	folder := c.preset.Conversation.Folder
	if folder == "" || len(c.logins) == 0 {
		return nil
	}
	root, err := os.OpenRoot(c.logins[0].dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name := filepath.Join(c.logins[0].name, folder)
	if err := errors.Join(root.RemoveAll(name), root.MkdirAll(filepath.Dir(name), 0o700)); err != nil {
		return err
	}
	return root.Symlink(c.dir(), name)
}

// follow keeps the note up to date with a CLI's events.
func (c *conversation) follow(events *transcript) {
	how := c.preset.Conversation
	if how == nil {
		return
	}
	if how.CountsAll {
		events.counted = c.note.Counted
	}
	events.changed = func() {
		c.note.ID = cmp.Or(events.session, c.note.ID)
		c.note.Counted = plus(events.counted, events.interimSum, 1)
		if events.usage.InputTokens > 0 {
			c.note.Counted = events.usage
		}
		_ = executor.WriteArtifact(c.order, filepath.Join(c.name, noteName), contract.JSON(c.note)) // The next attempt then starts anew.
	}
}

// close leaves out what could get honest work refused for its evidence: links, and a conversation that is too large.
func (c *conversation) close() error {
	root, err := os.OpenRoot(c.order.Paths.Artifacts)
	if err != nil {
		return err
	}
	defer root.Close()
	var size int64
	err = fs.WalkDir(root.FS(), conversationDir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			return root.Remove(name)
		}
		size += info.Size()
		return nil
	})
	if err != nil || size > mostConversationBytes {
		return root.RemoveAll(conversationDir)
	}
	return nil
}
