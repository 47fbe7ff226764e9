package workspace

// watch is nil on macOS, so every file of a slot is looked at each time.
type watch struct{}

func newWatch() *watch { return nil }

func (*watch) vouchesFor(*node) bool { return false }

func (*watch) add(int, *node) {}

func (*watch) catchUp() bool { return false }

func (*watch) close() {}
