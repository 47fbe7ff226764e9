// Package environ reads and extends an environment that is held as a list of NAME=value pairs.
package environ

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Get returns a variable's value, or "". The last pair of a name counts, as it does for a command.
func Get(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// Prepend puts an item at the start of a variable that holds a list.
func Prepend(env []string, name, separator, item string) []string {
	if rest := Get(env, name); rest != "" {
		item += separator + rest
	}
	return append(slices.Clip(env), name+"="+item)
}

// LookPath returns where a search path has the program, or "". Its relative folders start at dir.
func LookPath(search, dir, program string) string {
	for _, folder := range filepath.SplitList(search) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return path
		}
	}
	return ""
}

// Has reports whether a variable is set, be it to nothing.
func Has(env []string, name string) bool {
	return slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
}
