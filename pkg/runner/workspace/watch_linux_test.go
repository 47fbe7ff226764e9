package workspace

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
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

func TestAFolderIsQuietOnlyIfItsFilesAreAsTheyWere(t *testing.T) {
	for name, script := range damages {
		t.Run(name, func(t *testing.T) {
			s := newSlot(t, 1)
			s.watch = newWatch()
			watchAll(t, s)
			write(t, filepath.Join(s.dir, treeName), script)
			quiet := s.quietFolders()
			if !quiet["filler/"] {
				t.Errorf("a folder that was left alone is not quiet: %v", quiet)
			}
			for folder, isQuiet := range quiet {
				if got, want := filesIn(t, s.dir, folder), filesIn(t, wanted(s), folder); isQuiet && !slices.Equal(got, want) {
					t.Errorf("%q is quiet, with %q in the place of %q", folder, got, want)
				}
			}
		})
	}
}

// filesIn describes a folder's own entries, as one who follows no link from the top of the tree finds them.
func filesIn(t *testing.T, dir, folder string) []string {
	t.Helper()
	return slices.DeleteFunc(describe(t, filepath.Join(dir, treeName)), func(line string) bool {
		name, mode, _ := strings.Cut(line, "\t")
		parent, _ := path.Split(name)
		return parent != "/"+folder || strings.HasPrefix(mode, "d")
	})
}

func TestATreeIsQuietOnlyIfNothingInItWasWritten(t *testing.T) {
	for name, script := range damages {
		t.Run(name, func(t *testing.T) {
			s := newSlot(t, 1)
			s.watch = newWatch()
			watchAll(t, s)
			last, err := s.awaitTick()
			if err != nil {
				t.Fatal(err)
			}
			tree := filepath.Join(s.dir, treeName)
			isNew := func(_ string, stat *unix.Stat_t) bool { return stat.Ctim.Nano() > last.Nano() }
			write(t, tree, script)
			quiet := s.quietTrees()
			if !quiet["filler"] || !hasEntry(tree, quiet, isNew) {
				t.Errorf("the quiet trees are %v", quiet)
			}
		})
	}
}
