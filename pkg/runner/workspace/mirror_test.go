package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

func write(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// describe lists all that a command could tell about the files in a folder.
func describe(t *testing.T, dir string) (lines []string) {
	t.Helper()
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = digest.Of(startOfFile(path, info.Size())).String()
		}
		lines = append(lines, fmt.Sprint(strings.TrimPrefix(path, dir), "\t", info.Mode(), info.ModTime().UnixNano(), content))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// newSlot returns a slot with a few files, and as many more as asked for.
func newSlot(t *testing.T, filler int) *slot {
	t.Helper()
	return packedSlot(t, fmt.Sprintf("seq %d | (cd filler; xargs -r touch)", filler))
}

// packedSlot returns a snapshot's first slot, after a script has added to its tree. A copy of that is in the folder wanted.
func packedSlot(t *testing.T, script string) *slot {
	t.Helper()
	snap := &snapshot{dir: t.TempDir(), facts: facts{Isolation: confine.Namespaces, IsSetUp: true}}
	write(t, snap.dir, `git init -q; mkdir -p files/tree/a/b files/tree/filler; cd files/tree
		echo 1 >top; echo 1 >a/file; echo 1 >a/b/file; ln -s top link; seq 9000 >a/large
		GIT_INDEX_FILE=$OLDPWD/index GIT_INDEX_VERSION=2 git --git-dir ../../.git add top
		`+script)
	write(t, snap.dir, "mkdir wanted; cp -a files wanted")
	repo, err := git.Open(t.Context(), snap.dir)
	if err != nil {
		t.Fatal(err)
	}
	s := &slot{dir: t.TempDir(), repo: repo, snapshot: snap}
	if err := s.packSnapshot(); err != nil {
		t.Fatal(err)
	}
	return s
}

// wanted is the folder that has the tree as it was before it was packed.
func wanted(s *slot) string { return filepath.Join(s.snapshot.dir, "wanted") }

var damages = map[string]string{
	"an edit":                          "echo 2 >a/file",
	"an edit that keeps size and time": "cp -p a/file ../old; echo 2 >a/file; touch -r ../old a/file",
	"an edit through another name":     "ln a/file ../other; echo 2 >../other; rm ../other",
	"an edit in mapped memory":         `python3 -c 'import mmap, os; mmap.mmap(os.open("a/file", os.O_RDWR), 0)[0] = 50'`,
	"a file cut short by its name":     `python3 -c 'import os; os.truncate("a/file", 0)'`,
	"a time alone":                     "touch -c -d 2001-01-01T00:00:00 a/file; touch -h -d 2001-01-01T00:00:00 link",
	"two files swapped":                "echo 2 >top; mv top spare; mv a/file top; mv spare a/file",
	"one file linked over another":     "ln -f a/b/file top",
	"a large file cut short":           "truncate -s 20000 a/large",
	"a new file":                       "echo 1 >a/b/new",
	"a mode":                           "chmod +x top; chmod 500 a",
	"a folder removed":                 "rm -r a",
	"a folder moved":                   "mv a/b moved",
	"a link in the place of a folder":  "mv a ../elsewhere; ln -s ../elsewhere a",
	"a folder in the place of a link":  "rm link; mkdir link",
}

func requireRestored(t *testing.T, s *slot) {
	t.Helper()
	if err := s.restore(); err != nil {
		t.Fatal(err)
	}
	got := describe(t, filepath.Join(s.dir, treeName))
	if want := describe(t, filepath.Join(wanted(s), treeName)); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestASlotIsPutBackWhateverWasDoneToIt(t *testing.T) {
	for name, script := range damages {
		t.Run(name, func(t *testing.T) {
			s := newSlot(t, 0)
			// The second round starts from a manifest that another process would read.
			for range 2 {
				write(t, filepath.Join(s.dir, treeName), "rm -rf ../elsewhere; "+script)
				if err := s.load("nowhere"); err != nil {
					t.Fatal(err)
				}
				requireRestored(t, s)
			}
		})
	}
}
