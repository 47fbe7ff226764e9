package workspace

import (
	"path/filepath"
	"testing"
)

func TestALaterSlotHasNothingOfWhatWasDoneToTheFirst(t *testing.T) {
	for name, script := range damages {
		t.Run(name, func(t *testing.T) {
			first := packedSlot(t, "touch empty; chmod 444 a/large; chmod 755 a/b/file")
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
