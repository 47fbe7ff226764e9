package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/secret"
)

// To the commands in it, a worktree is a repository of its own that borrows the user's objects. They can commit,
// branch and stash without reaching the user's refs. The runner never runs git on that repository.

// Borrowable names what a worktree's repository reads in the user's git directory. The last two hold the keys of encrypting filters.
var Borrowable = []string{"objects", "lfs", "git-crypt", "crypt"}

// settingsName is the part of a worktree's config that follows the user's. The rest is the set-up's to write.
const settingsName = "tau-config"

var (
	// faithfulKey matches the settings of a repository that decide what its files are, and where its history comes from.
	faithfulKey = lazy.Regexp(`^(core\.(autocrlf|eol|safecrlf|ignorecase|precomposeunicode|whitespace|abbrev|attributesfile|excludesfile)|` +
		`(filter|diff|merge|submodule|lfs|transcrypt|i18n)\..*|remote\..*\.(url|fetch|promisor|partialclonefilter)|branch\..*\.(remote|merge))$`)
	// privateKey matches the global settings that hold a credential, or need one.
	privateKey = lazy.Regexp(`^(credential|include|includeif|gpg|sendemail|imap|maintenance)\.|` +
		`\.(extraheader|cookiefile|sslkey|sslcert|signingkey|gpgsign|sshcommand|askpass|hookspath|fsmonitor|templatedir|template)$|token|password|secret`)
	checkoutKey = lazy.Regexp(`^(core\.(autocrlf|eol|attributesfile)$|filter\.|submodule\.)`)
	userInURL   = lazy.Regexp(`(?i)^(https?://)[^/@]*@`)
)

// Settings is the user's git settings, as a worktree gets them.
type Settings struct {
	// Local and Global are the text of config files.
	Local, Global string
	// Checkout has those of them that decide what a checkout's files hold.
	Checkout string
	// Files has the files that they name.
	Files []string
	// Signs is set if the user signs commits.
	Signs bool
}

// Settings reads the settings that hold in the user's checkout, and leaves out the credentials.
func (r *Repo) Settings(ctx context.Context) (s Settings, err error) {
	out, err := r.user().run(ctx, "config", "--list", "--show-scope", "-z")
	for parts := strings.Split(out, "\x00"); len(parts) > 1; parts = parts[2:] {
		scope := parts[0]
		key, value, hasValue := strings.Cut(parts[1], "\n")
		if !hasValue {
			value = "true"
		}
		if key == "commit.gpgsign" {
			s.Signs = !strings.Contains(" false no off 0  ", " "+strings.ToLower(value)+" ")
		}
		if key == "core.excludesfile" || key == "core.attributesfile" {
			s.Files = append(s.Files, strings.Replace(value, "~/", os.Getenv("HOME")+"/", 1))
		}
		if checkoutKey.MatchString(key) {
			s.Checkout += configLine(key, value)
		}
		switch isLocal := scope == "local" || scope == "worktree"; {
		case isLocal && faithfulKey.MatchString(key):
			s.Local += configLine(key, userInURL.ReplaceAllString(value, "$1"))
		case isLocal || scope == "system" || privateKey.MatchString(key) || secret.InURL(key+" "+value):
		case scope == "global" || !strings.Contains(strings.ToLower(strings.Join(always, " ")), key+"="):
			s.Global += configLine(key, value)
		}
	}
	return s, err
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func configLine(key, value string) string {
	section, rest, _ := strings.Cut(key, ".")
	if i := strings.LastIndexByte(rest, '.'); i >= 0 {
		section = fmt.Sprintf(`%s "%s"`, section, configEscapes.Replace(rest[:i]))
		rest = rest[i+1:]
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, rest, configEscapes.Replace(value))
}

func (r *Repo) baseConfig() string {
	config := configLine("core.repositoryformatversion", "0")
	if r.objectFormat != sha1Format {
		config = configLine("core.repositoryformatversion", "1") + configLine("extensions.objectFormat", string(r.objectFormat))
	}
	return config + configLine("include.path", settingsName)
}

// WriteOwnRepository brings the worktree's own repository up to date with its commit and with the user's refs.
// borrowed is the path at which its commands find the user's git directory.
func (w *Worktree) WriteOwnRepository(settings Settings, borrowed string) error {
	r := w.repo
	own := configLine("user.name", r.name) + configLine("user.email", r.email) + configLine("gc.auto", "0") + configLine("commit.gpgSign", "false")
	files := map[string]string{
		"HEAD":                    w.commit + "\n",
		"packed-refs":             r.refs,
		settingsName:              settings.Local + own,
		"objects/info/alternates": strings.TrimSpace(filepath.Join(borrowed, "objects")+"\n"+r.quarantine) + "\n",
	}
	for name, source := range map[string]string{
		"shallow":         filepath.Join(r.Dir, "shallow"),
		"info/exclude":    filepath.Join(r.Dir, "info", "exclude"),
		"info/attributes": filepath.Join(r.Dir, "info", "attributes"),
	} {
		if content, err := os.ReadFile(source); err == nil {
			files[name] = string(content)
		}
	}
	top, err := os.OpenRoot(w.Top)
	if err != nil {
		return err
	}
	defer top.Close()
	if _, err := top.Lstat(".git/config"); err != nil {
		files["config"] = r.baseConfig()
	}
	if err := writeRepository(top, files); err != nil {
		return err
	}
	for _, name := range Borrowable[2:] {
		if _, err := os.Stat(filepath.Join(r.Dir, name)); err == nil {
			_ = top.Remove(".git/" + name)
			_ = top.Symlink(filepath.Join(borrowed, name), ".git/"+name) // The filter says so if it misses it.
		}
	}
	return w.copyIndex(top)
}

// copyIndex gives the worktree's own repository an index that its commands may do with as they like.
func (w *Worktree) copyIndex(top *os.Root) error {
	target, err := top.OpenFile(ownIndexName, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	written, err := w.writeIndexTo(target)
	if err := errors.Join(err, target.Close()); err != nil {
		return err
	}
	// Git trusts an entry's size and time only if the index was written later, so a copy must look no newer.
	if err := top.Chtimes(ownIndexName, written, written); err != nil {
		return err
	}
	w.ownIndex, err = top.Lstat(ownIndexName)
	return err
}

// writeIndexTo returns the time of the file that it has copied, or zero if there is none yet.
func (w *Worktree) writeIndexTo(target io.Writer) (time.Time, error) {
	if w.unsaved != nil {
		return time.Time{}, w.unsaved.write(target)
	}
	source, err := os.Open(w.index)
	if err != nil {
		return time.Time{}, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return time.Time{}, err
	}
	_, err = io.Copy(target, source)
	return info.ModTime(), err
}

func writeRepository(top *os.Root, files map[string]string) error {
	for _, dir := range []string{"objects/info", "objects/pack", "refs/heads", "info"} {
		if err := top.MkdirAll(".git/"+dir, 0o755); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := top.WriteFile(".git/"+name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// FillSubmodule lays out a submodule as a repository of that one commit, if the user has it checked out and has the commit.
func (w *Worktree) FillSubmodule(ctx context.Context, path, commit string) error {
	theirs := filepath.Join(w.repo.Top, path)
	if _, err := os.Stat(filepath.Join(theirs, ".git")); err != nil || w.repo.Top == "" {
		return nil // Git too leaves an uninitialised submodule empty.
	}
	sub, err := Open(ctx, theirs)
	if err == nil {
		_, err = sub.Resolve(ctx, commit)
	}
	if Refused(err) {
		return nil
	} else if err != nil {
		return err
	}
	dir := filepath.Join(w.Top, path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	top, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	if err := writeRepository(top, map[string]string{
		"HEAD":    commit + "\n",
		"shallow": commit + "\n",
		"config":  sub.baseConfig(),
	}); err != nil {
		return err
	}
	pack := sub.store()
	pack.stdin = "--shallow " + commit + "\n" + commit + "\n"
	// Git writes a pack in the folder of its objects and then renames it, which must not happen in the user's.
	pack.env = append(
		pack.env,
		"GIT_OBJECT_DIRECTORY="+filepath.Join(dir, ".git", "objects"),
		"GIT_ALTERNATE_OBJECT_DIRECTORIES="+quotedPath(filepath.Join(sub.Dir, "objects")),
	)
	if _, err := pack.run(ctx, "pack-objects", "--quiet", "--revs", filepath.Join(dir, ".git", "objects", "pack", "pack")); err != nil {
		return err
	}
	inner, err := sub.Checkout(ctx, dir, filepath.Join(dir, ".git", "index"), commit)
	if err != nil {
		return err
	}
	index, err := inner.Index()
	if err != nil {
		return err
	}
	for _, entry := range index.Tracked() {
		if entry.Mode == Submodule && err == nil {
			err = inner.FillSubmodule(ctx, entry.Path, entry.ID)
		}
	}
	return err
}

func quotedPath(path string) string { return `"` + configEscapes.Replace(path) + `"` }

var objectID = lazy.Regexp(`^[0-9a-f]{40,64}$`)

// OwnMessages returns the messages of the commits that were made in the worktree's own repository, the oldest first.
func (w *Worktree) OwnMessages(ctx context.Context, read func(name string) string) []string {
	head := strings.TrimSpace(read(".git/HEAD"))
	if ref, isBranch := strings.CutPrefix(head, "ref: "); isBranch {
		head = strings.TrimSpace(read(".git/" + ref))
	}
	if !objectID.MatchString(head) || head == w.commit {
		return nil
	}
	c := w.repo.store()
	c.env = append(c.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+quotedPath(filepath.Join(w.Top, ".git", "objects")))
	// Only the new commits are the node's, if it has checked out another branch of the user's.
	out, _ := c.run(
		ctx,
		"log",
		"-z",
		"--reverse",
		"--max-count=50",
		"--no-show-signature",
		"--format=%B",
		head,
		"--not",
		w.commit,
		"--branches",
		"--remotes",
		"--tags",
		"--",
	)
	return fields(out)
}
