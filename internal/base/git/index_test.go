package git

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// Paths of each length up to eight give an entry each amount of padding, and "a.x" sorts between "a" and "a/x".
const firstFiles = `mkdir a z; for name in b bb bbb bbbb bbbbb bbbbbb bbbbbbb bbbbbbbb a/x a.x z/z; do echo 1 >$name; done
echo '*.txt eol=crlf' >a/.gitattributes; git add -A; git commit -qm 1; git rev-parse HEAD`

func TestAWorktreeThatHasMovedIsCleanToGit(t *testing.T) {
	for name, edit := range map[string]string{
		"an edit":                  "echo 2 >bbb",
		"files at both ends":       "echo 2 >0; echo 2 >zz",
		"files beside a folder":    "echo 2 >a-; echo 2 >a0; echo 2 >a/y",
		"a file that is converted": "echo 2 >a/new.txt",
		"a removal":                "rm bb; echo 2 >new",
		"a name with a space":      "echo 2 >'a b'; echo 2 >.hidden",
		"a new program":            "echo 2 >run; chmod +x run",
		"nothing":                  "true",
	} {
		for _, format := range []string{"sha1", "sha256"} {
			t.Run(name+", "+format, func(t *testing.T) {
				dir := t.TempDir()
				base := shell(t, dir, "git init -q --object-format="+format+"; git config index.version 4; "+firstFiles)
				commit := shell(t, dir, edit+"; git add -A 2>/dev/null; git commit -q --allow-empty -m 2; git rev-parse HEAD")
				w, known := checkOut(t, dir, base)
				if err := w.MoveTo(t.Context(), known, commit); err != nil {
					t.Fatal(err)
				}
				if err := w.SaveIndex(); err != nil {
					t.Fatal(err)
				}
				// Unlike status, diff-files does not forgive an entry that is out of date.
				inWorktree(t, w, "git diff-files --exit-code; git diff-index --cached --exit-code "+commit+"; git fsck --cache")
				if index, _ := os.ReadFile(w.index); bytes.HasSuffix(index, make([]byte, known.format.idBytes())) {
					t.Error("the index has no checksum, which older libraries refuse")
				}
				inWorktree(t, w, `test ! -e a/new.txt || test "$(wc -c <a/new.txt)" -eq 3`)
			})
		}
	}
}

func TestAWorktreeIsNotMovedToACommitThatLeadsOutOfIt(t *testing.T) {
	for _, name := range []string{"..", ".git", ".GIT", ".git.", "git~1", "."} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			base := shell(t, dir, "git init -q; "+firstFiles)
			commit := shell(t, dir, `inner=$(printf '100644 blob %s\tplanted\n' "$(git rev-parse HEAD:b)" | git mktree)
				tree=$({ git ls-tree HEAD; printf '040000 tree %s\t%s\n' "$inner" '`+name+`'; } | git mktree)
				git commit-tree -m 2 "$tree"`)
			w, known := checkOut(t, dir, base)
			if err := w.MoveTo(t.Context(), known, commit); !Refused(err) {
				t.Errorf("got %v, want git's refusal", err)
			}
			shell(t, w.Top, "test ! -e '"+name+"/planted'")
		})
	}
}

func TestGitTrustsACopyThatHasBeenNoted(t *testing.T) {
	dir := t.TempDir()
	w, known := checkOut(t, dir, shell(t, dir, "git init -q; "+firstFiles))
	shell(t, w.Top, "for name in b a/x; do cp -p $name copy; mv copy $name; done")
	var stat unix.Stat_t
	if err := unix.Lstat(filepath.Join(w.Top, "a/x"), &stat); err != nil {
		t.Fatal(err)
	}
	known.NoteCopy("a/x", &stat)
	known.NoteCopy("untracked", &stat)
	if err := known.Save(w.index); err != nil {
		t.Fatal(err)
	}
	if got := inWorktree(t, w, "git diff-files --name-only"); got != "b" {
		t.Errorf("git doubts %q, want only b", got)
	}
}

func TestAnEditThatKeepsSizeAndTimeIsSeenAtOnce(t *testing.T) {
	dir := t.TempDir()
	base := shell(t, dir, "git init -q; "+firstFiles)
	edited := func() *Worktree {
		w, _ := checkOut(t, dir, base)
		inWorktree(t, w, "touch -t 200101010000 b bb; git update-index --refresh; sleep 0.02; echo 2 >b; touch -r bb b")
		return w
	}
	// Git alone misses the edit unless the clock's second changes in between, so this is tried twice.
	for range 2 {
		if changed, err := edited().PutBack(t.Context()); err != nil || !slices.Equal(changed, []string{"b"}) {
			t.Errorf("it puts back %q: %v", changed, err)
		}
		tree, err := edited().Tree(t.Context(), nil, nil)
		if err != nil || shell(t, dir, "git cat-file blob "+tree+":b") != "2" {
			t.Errorf("the tree %s lacks the edit: %v", tree, err)
		}
	}
}

func TestOnlyTheFoldersThatAreQuietNowAreSkipped(t *testing.T) {
	dir := t.TempDir()
	base := shell(t, dir, "git init -q; "+firstFiles)
	w, _ := checkOut(t, dir, base)
	// Git reads a file that is as new as its index, whatever it is told.
	inWorktree(t, w, "touch -t 200101010000 b a/x z/z; git update-index --refresh; echo 22 | tee b a/x z/z")
	for _, step := range []struct {
		quiet map[string]bool
		want  string
	}{
		{map[string]bool{"": true, "a/": true}, "z/z"},
		{map[string]bool{"": true, "a/": false}, "a/x\nz/z"},
		{nil, "a/x\nb\nz/z"},
	} {
		tree, err := w.Tree(t.Context(), nil, step.quiet)
		if err != nil {
			t.Fatal(err)
		}
		if got := shell(t, dir, "git diff --name-only "+base+" "+tree); got != step.want {
			t.Errorf("with %v, the changed files are %q, want %q", step.quiet, got, step.want)
		}
	}
}

func FuzzIndex(f *testing.F) {
	bytesOf := func(index *Index) []byte {
		var written bytes.Buffer
		_ = index.write(&written)
		return written.Bytes()
	}
	f.Add(bytesOf(&Index{format: sha1Format, entries: [][]byte{append(make([]byte, 62), 'a', 0)}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		index := Index{format: sha1Format}
		if index.parse(data) != nil {
			return
		}
		end := len(data) - index.format.idBytes()
		if written := bytesOf(&index); string(written[:end]) != string(data[:end]) || len(index.Tracked()) != len(index.entries) {
			t.Errorf("%q is written as %q", data, written)
		}
	})
}

func checkOut(t *testing.T, dir, commit string) (*Worktree, *Index) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	w, err := repo.Checkout(t.Context(), t.TempDir(), filepath.Join(t.TempDir(), "index"), commit)
	if err != nil {
		t.Fatal(err)
	}
	index, err := w.Index()
	if err != nil {
		t.Fatal(err)
	}
	return w, index
}

func inWorktree(t *testing.T, w *Worktree, script string) string {
	t.Helper()
	return shell(t, w.Top, "export GIT_DIR='"+w.repo.Dir+"' GIT_INDEX_FILE='"+w.index+"' GIT_WORK_TREE=.; "+script)
}
