package executor

// Sandbox is what a confined command may touch. It may read everything but
// Hidden, and write nothing but Writable.
type Sandbox struct {
	Writable []string `json:"writable"`
	// Readable reopens paths that lie under a hidden one.
	Readable []string `json:"readable,omitempty"`
	Hidden   []string `json:"hidden,omitempty"`
	Network  bool     `json:"network"`
}
