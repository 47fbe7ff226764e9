// Package home is the layout of $TAU_HOME.
package home

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/problem"
)

// Home is the folder that holds tau-run's state.
type Home string

// Locate returns the home that the environment names. It creates nothing.
func Locate() (Home, error) {
	dir := os.Getenv("TAU_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
			return "", problem.New(problem.Broken, "no_home", "set TAU_HOME", "there is nowhere to keep runs: %v", err)
		}
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(user, ".local", "state")), "tau-run")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Path is a place in the home.
func (h Home) Path(parts ...string) string { return filepath.Join(string(h), filepath.Join(parts...)) }

// Make creates a private folder in the home, and returns its path.
func (h Home) Make(parts ...string) (string, error) {
	return h.Path(parts...), os.MkdirAll(h.Path(parts...), 0o700)
}
