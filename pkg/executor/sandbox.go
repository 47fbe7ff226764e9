package executor

import (
	"encoding/json"
	"os"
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
	// Prefix confines the command that is put after it. It is for plugins in other languages, which have no Command.
	Prefix []string `json:"prefix,omitempty"`
}

// Landlock cannot be undone and a plugin is shared, so a program that imports
// this package starts again with this argument, confines itself and becomes the command.
const confiner = "tau-confine"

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
	return []string{self, confiner, string(policy), path}
}
