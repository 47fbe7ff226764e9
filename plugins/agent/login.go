package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/pkg/executor"
)

// tokenFiles are the usual names of the file in which a CLI keeps its login.
var tokenFiles = []string{".credentials.json", "credentials.json", "auth.json", "oauth_creds.json"}

const (
	mostLoginBytes = 256 << 20
	mostTokenBytes = 1 << 20
)

// login is a throwaway copy of one of the user's login folders or files.
type login struct {
	original string
	// The copy is the entry name in the folder dir.
	dir, name string
	// tokens has what each token file held when it was copied.
	tokens map[string][]byte
}

// runWithLogin lends a confined agent copies of its login, and takes back only tokens that it has refreshed.
func (a *attempt) runWithLogin(ctx context.Context) (executor.Result, error) {
	if a.order.Sandbox == nil {
		return a.run(ctx)
	}
	a.logins = a.findLogins()
	for _, l := range a.logins {
		defer l.giveBack()
		if err := l.lend(a.preset); err != nil {
			return executor.Result{}, executor.Errorf("login_unusable", "cannot copy %s for the agent: %v", l.original, err)
		}
	}
	return a.run(ctx)
}

// findLogins also points each variable that has moved a login at the copy.
func (a *attempt) findLogins() (logins []*login) {
	for _, choices := range a.preset.Login {
		variable, rest := firstSet(choices, a.order.HostEnv)
		l := &login{
			original: filepath.Join(environ.Get(a.order.HostEnv, variable), rest),
			dir:      a.order.Sandbox.Home,
			name:     filepath.Clean(rest),
		}
		switch variable {
		case "":
			continue
		case "HOME":
		default:
			l.dir = a.order.Paths.Scratch
			l.name = filepath.Join("login", variable, rest)
			a.order.Env = append(slices.Clip(a.order.Env), variable+"="+filepath.Join(l.dir, "login", variable))
		}
		if !slices.ContainsFunc(logins, func(other *login) bool { return other.original == l.original }) {
			logins = append(logins, l)
		}
	}
	return logins
}

// firstSet splits the first of the paths in "a | b" whose variable is set.
func firstSet(paths string, env []string) (variable, rest string) {
	for path := range strings.SplitSeq(paths, " | ") {
		if home := environ.Get(env, "HOME"); home != "" && strings.HasPrefix(path, home+"/") {
			path = "~" + strings.TrimPrefix(path, home)
		}
		start, rest, _ := strings.Cut(strings.Replace(path, "~/", "$HOME/", 1), "/")
		variable := strings.Trim(start, "${}")
		if strings.HasPrefix(start, "$") && environ.Get(env, variable) != "" {
			return variable, rest
		}
	}
	return "", ""
}

func (l *login) lend(p Preset) error {
	root, err := os.OpenRoot(l.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(l.name), 0o700); err != nil {
		return err
	}
	l.tokens = map[string][]byte{}
	refreshes := p.Refreshes
	if refreshes == nil {
		refreshes = tokenFiles
	}
	left := int64(mostLoginBytes)
	return walk(l.original, "", func(name string, info fs.FileInfo) error {
		to := filepath.Join(l.name, name)
		if slices.ContainsFunc(p.LoginSkips, func(pattern string) bool { return matches(pattern, name) }) {
			return fs.SkipDir
		}
		if info.IsDir() {
			return root.MkdirAll(to, 0o700)
		}
		left -= info.Size()
		if left < 0 {
			return fmt.Errorf("it holds over %d MiB: name what is large in the preset's login_skips", mostLoginBytes>>20)
		}
		content, err := os.ReadFile(filepath.Join(l.original, name))
		if err != nil {
			return err
		}
		if slices.Contains(refreshes, filepath.Base(to)) {
			l.tokens[name] = content
		}
		return root.WriteFile(to, content, info.Mode().Perm()|0o600)
	})
}

// walk visits the folders and regular files under top. It follows links, as people link settings in from a repository of them.
func walk(top, name string, visit func(name string, info fs.FileInfo) error) error {
	const mostDepth = 12
	info, err := os.Stat(filepath.Join(top, name))
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() || strings.Count(name, "/") > mostDepth {
		return nil //nolint:nilerr // A dead link, or a socket, is of no use to the agent. It says so if it misses its login.
	}
	if err := visit(name, info); errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil || !info.IsDir() {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(top, name))
	for i := 0; i < len(entries) && err == nil; i++ {
		err = walk(top, filepath.Join(name, entries[i].Name()), visit)
	}
	return err
}

// giveBack stores refreshed tokens, since the old ones may no longer work, and removes the copy.
func (l *login) giveBack() {
	for name, was := range l.tokens {
		refreshed, err := executor.ReadWithin(l.dir, filepath.Join(l.name, name), mostTokenBytes)
		original, _ := filepath.EvalSymlinks(filepath.Join(l.original, name))
		// If the user's own session has refreshed them meanwhile, those count.
		now, _ := os.ReadFile(original)
		if err == nil && bytes.Equal(now, was) && !bytes.Equal(refreshed, was) && isRefreshOf(was, refreshed) {
			_ = durable.WriteFile(original, refreshed) // The user then has to log in again, and the CLI says so.
		}
	}
	if root, err := os.OpenRoot(l.dir); err == nil {
		_ = root.RemoveAll(l.name) // The folder is cleared before it is used again.
		_ = root.Close()
	}
}

// isRefreshOf reports whether a token file is still a JSON object with all of its keys.
func isRefreshOf(was, now []byte) bool {
	var old, refreshed map[string]json.RawMessage
	if json.Unmarshal(was, &old) != nil || json.Unmarshal(now, &refreshed) != nil {
		return false
	}
	for key := range old {
		if refreshed[key] == nil {
			return false
		}
	}
	return true
}
