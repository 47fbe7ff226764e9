package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
)

func (l *loader) checkRoot() {
	c := l.c
	if c.SecurityMode == "secure" {
		l.Error(c.At("security_mode"), "unsupported_feature", "tau-run does not implement Tau's secure mode, and will not run without it",
			"Remove it if the sandbox in docs/verified-changes.md is enough.")
	}
	for i, code := range c.FailClosedOn {
		if code != "" && !slices.Contains(failureCodes(), code) {
			l.Error(c.ItemAt("fail_closed_on", i), "unknown_code", fmt.Sprintf("fail_closed_on has the unknown code %q", code),
				l.Suggest(code, slices.Values(failureCodes()), "Remove it: every guard is always on."))
		}
	}
	if c.Limits.Deadline != "" && c.Limits.Deadline.From(time.Unix(0, 0)).IsZero() {
		l.Error(c.Limits.At("deadline"), "invalid_value", fmt.Sprintf("deadline cannot be %q", c.Limits.Deadline),
			`Write a duration ("8h"), a local time ("06:30") or a full time ("2027-01-31T06:30:00Z").`)
	}
	l.checkEnvNames(c.Source, "secrets", c.Secrets)
	l.checkTarget(&c.Target)
	l.loadPolicy()
	l.loadManifest()
	l.checkMemoryGates()
}

func (l *loader) checkTarget(t *Target) {
	for _, key := range []string{"ref", "fetch", "setup", "setup_inputs", "include"} {
		if t.Has(key) && !t.Has("path") {
			l.Error(t.At(key), "missing_key", "target."+key+" needs target.path", "Add the path of the repository.")
		}
	}
	if strings.HasPrefix(t.Ref, "-") {
		l.Error(t.At("ref"), "invalid_value", fmt.Sprintf("%q is not a ref", t.Ref), "Name a branch, a tag or a commit.")
	}
	if t.Has("path") && t.Raw("path").Kind == document.String && t.Path == "" {
		l.Error(t.At("path"), "invalid_value", "target.path is empty", `Write "." for the contract's own folder.`)
	}
	if t.Path != "" {
		t.Path = l.resolve(t.Path)
		l.checkFolder(t.At("path"), t.Path)
		if _, err := os.Stat(t.Path); err == nil && !l.NoFiles && !inRepository(t.Path) {
			l.Warn(t.At("path"), "invalid_target", t.Path+" is in no git repository, so a run will be refused", "Run git init there, and commit.")
		}
	}
}

func (l *loader) checkFolder(at document.Pos, path string) {
	if l.NoFiles {
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		l.Error(at, "file_missing", "there is no folder "+path, relativePaths)
	}
}

const relativePaths = "Relative paths start at the contract's folder."

func (l *loader) checkEnvNames(source document.Source, key string, names []string) {
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, "= \x00") {
			l.Error(source.At(key), "invalid_value", fmt.Sprintf("%q is not the name of an environment variable", name), "Give the name alone.")
		}
	}
}

// inRepository only looks for a .git, or a bare repository's HEAD. Git itself is asked when a run starts.
func inRepository(dir string) bool {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	for _, name := range []string{".git", "HEAD"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return dir != filepath.Dir(dir) && inRepository(filepath.Dir(dir))
}
