package workspace

import (
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestALaterSlotHasNothingOfWhatWasDoneToTheFirst(t *testing.T) {
	for name, script := range damages {
		t.Run(name, func(t *testing.T) {
			first := packedSlot(t, "touch empty; chmod 444 a/large; chmod 775 a/b/file; chmod 666 top")
			write(t, filepath.Join(first.dir, treeName), "chmod u+w a/large; "+script)
			later := &slot{dir: t.TempDir(), repo: first.repo, snapshot: first.snapshot}
			if err := later.create(); err != nil {
				t.Fatal(err)
			}
			requireRestored(t, later)
		})
	}
}

func TestTheFirstSlotSharesNoFileWithACache(t *testing.T) {
	s := packedSlot(t, "ln a/file ../../cached")
	requireRestored(t, s)
	write(t, filepath.Join(s.dir, treeName), "echo 2 >a/file")
	write(t, s.snapshot.dir, `test "$(cat cached)" = 1`)
}

func TestTheFirstSlotHasNothingThatALaterOneLacks(t *testing.T) {
	s := packedSlot(t, "mkfifo a/pipe; chmod u+s top; chmod g+s a/b")
	if err := s.restore(); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(s.dir, treeName), "test ! -e a/pipe; test ! -u top; test ! -g a/b")
}

func TestNoSlotKeepsAnExtendedAttribute(t *testing.T) {
	const mark = `python3 -c 'import os; [os.setxattr(name, "user.mark", b"1") for name in ("a", "a/file")]'`
	const isPlain = `python3 -c 'import os; assert "user.mark" not in os.listxattr("a") + os.listxattr("a/file")'`
	if runtime.GOOS != "linux" || unix.Setxattr(t.TempDir(), "user.mark", nil, 0) != nil {
		t.Skip("there are no extended attributes here")
	}
	s := packedSlot(t, mark)
	tree := filepath.Join(s.dir, treeName)
	// The first round is about the set-up's, and the second about a command's.
	for range 2 {
		requireRestored(t, s)
		write(t, tree, isPlain+"; "+mark)
	}
}
