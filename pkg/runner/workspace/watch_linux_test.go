package workspace

import (
	"path/filepath"
	"testing"
)

// watchAll restores a slot until its watch vouches for every file.
func watchAll(t *testing.T, s *slot) {
	t.Helper()
	for range 2 {
		if err := s.restore(); err != nil {
			t.Fatal(err)
		}
	}
	var requireVouched func(n *node)
	requireVouched = func(n *node) {
		if !n.IsFolder && !s.watch.vouchesFor(n) {
			t.Skipf("%s cannot be watched here", n.Name)
		}
		for _, child := range n.Children {
			requireVouched(child)
		}
	}
	requireVouched(s.manifest.Root)
}

func TestAWatchedSlotIsPutBackWhateverWasDoneToIt(t *testing.T) {
	for name, script := range damages {
		t.Run(name, func(t *testing.T) {
			s := newSlot(t, 0)
			s.watch = newWatch()
			// In the second round, the files that were put back are watched too.
			for range 2 {
				watchAll(t, s)
				write(t, filepath.Join(s.dir, treeName), "rm -rf ../elsewhere; "+script)
				requireRestored(t, s)
			}
		})
	}
}

func TestAnEditIsSeenAfterTheKernelHasLostEvents(t *testing.T) {
	s := newSlot(t, leastWatched)
	watchAll(t, s)
	// The kernel keeps 16,384 events, and merges only those of one process.
	write(t, filepath.Join(s.dir, treeName), "for round in $(seq 10); do cat filler/*; done; echo 2 >a/file")
	requireRestored(t, s)
}
