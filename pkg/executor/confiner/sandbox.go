// Package confiner runs commands in a sandbox. A plugin needs only the names that package executor gives.
//
// Each confined command goes through this package's init. Go initialises a package as soon as its imports allow,
// so few imports keep the rest of the program's start, which is three times as long, out of that.
package confiner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Sandbox is what a confined command may touch. It may read everything but
// Hidden, and write nothing but Writable.
type Sandbox struct {
	Writable []string `json:"writable"`
	// Readable reopens paths that lie under a hidden one.
	Readable []string `json:"readable,omitempty"`
	Hidden   []string `json:"hidden,omitempty"`
	Network  bool     `json:"network"`
	// ClosedPorts are TCP ports that it cannot connect to although it has the network.
	ClosedPorts []uint16 `json:"closed_ports,omitempty"`
	// Home holds what the command writes to its home folder, which is thrown away. A file that is put there first shows in that home.
	Home string `json:"home,omitempty"`
	// View, if set, gives the command a file system of its own.
	View *View `json:"view,omitempty"`
	// Prefix confines the command that is put after it. It is for plugins in other languages, which have no Command.
	Prefix []string `json:"prefix,omitempty"`
}

// View is a mount namespace. In it, Hidden paths are empty, and all but the Writable ones and the Mounts are read-only.
type View struct {
	Mounts []Mount `json:"mounts"`
	// Work is a folder that the command cannot write to, for the overlays' own use.
	Work string `json:"work"`
	// Loopback gives the command a network of its own, with nothing on it.
	Loopback bool `json:"loopback,omitempty"`
}

// Mount shows the folder From at another path.
type Mount struct {
	At       string `json:"at"`
	From     string `json:"from"`
	Writable bool   `json:"writable,omitempty"`
	// Lower has folders that show through where From has nothing, the topmost first. They are never written to.
	Lower []string `json:"lower,omitempty"`
	// Borrows is set if the last of those can be done without.
	Borrows bool `json:"borrows,omitempty"`
	// IfFilled leaves the mount out if neither From nor any of Lower is there. What is written goes to the mount above it then.
	IfFilled bool `json:"if_filled,omitempty"`
}

// Seen returns the path at which a command in the view has a file.
func (v *View) Seen(path string) string {
	for _, m := range v.Mounts {
		if rest, inside := strings.CutPrefix(path+"/", m.From+"/"); inside {
			return filepath.Join(m.At, rest)
		}
	}
	return path
}

// ReadOnly returns the sandbox with no leave to write to the folder, or to any that holds it.
func (s Sandbox) ReadOnly(dir string) *Sandbox {
	holdsIt := func(path string) bool { return strings.HasPrefix(dir+"/", path+"/") }
	s.Readable = slices.Concat(s.Readable, s.Writable)
	s.Writable = slices.DeleteFunc(slices.Clone(s.Writable), holdsIt)
	if s.View != nil {
		view := *s.View
		view.Mounts = slices.Clone(view.Mounts)
		for i, m := range view.Mounts {
			view.Mounts[i].Writable = m.Writable && !holdsIt(m.From)
		}
		s.View = &view
	}
	return &s
}

// Landlock cannot be undone and a plugin is shared, so a program that imports
// this package starts again with this argument, confines itself and runs the command.
const confineArgument = "tau-confine"

// WithPrefix returns the sandbox with a Prefix that goes through this program.
func (s Sandbox) WithPrefix() (*Sandbox, error) {
	self, err := os.Executable()
	s.Prefix = s.prefix(self, "")
	return &s, err
}

// prefix leaves the command to be found on PATH if path is "".
func (s Sandbox) prefix(self, path string) []string {
	s.Prefix = nil
	policy, _ := json.Marshal(s)
	return []string{self, confineArgument, string(policy), path}
}
