package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// seen is all that a reader says of a repository's last commit, and of where its side branch began.
type seen struct {
	Commit    Commit
	Tree      map[string]Item
	Blob      string
	MergeBase string
}

func look(r Reader, head, side string) (s seen, err error) {
	if s.Commit, err = r.Commit(head); err != nil {
		return s, err
	}
	if s.Tree, err = r.Tree(s.Commit.Tree); err != nil {
		return s, err
	}
	blob, err := r.Blob(s.Tree["é file"].ID)
	if err != nil {
		return s, err
	}
	s.Blob = string(blob)
	s.MergeBase, err = r.MergeBase(head, side)
	return s, err
}

func TestTheLibraryAndTheProgramReadAlike(t *testing.T) {
	const history = `
		git init -q -b main $FORMAT origin; cd origin; git config uploadpack.allowFilter true
		mkdir dir; echo 1 >'é file'; echo 2 >dir/inside; echo 3 >run; chmod +x run; ln -s run link
		git add .; git commit -qm first; git branch side
		echo more >>'é file'; git commit -qam second -m body
		git checkout -q side; git commit -q --allow-empty -m aside; git checkout -q main
		git notes --ref tau add -m noted; cd ..
	`
	for name, c := range map[string]struct {
		format, script string
		libraryReads   bool
	}{
		"loose objects":     {"", "mv origin it", true},
		"packs":             {"", "mv origin it; git -C it gc -q", true},
		"bare":              {"", "git clone -q --mirror origin it", true},
		"a linked worktree": {"", "git -C origin worktree add -q --detach ../it", true},
		"a sparse checkout": {"", "mv origin it; git -C it sparse-checkout set dir", true},
		"borrowed objects":  {"", "git clone -q --mirror --shared origin it", true},
		"SHA-256":           {"--object-format=sha256", "mv origin it", false},
		"treeless":          {"", "git clone -q --mirror --filter=tree:0 file://$PWD/origin it", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
			t.Setenv("GIT_NO_LAZY_FETCH", "0")
			dir := t.TempDir()
			shell := exec.Command("sh", "-ec", history+c.script)
			shell.Dir = dir
			shell.Env = append(Environ(), "FORMAT="+c.format, "GIT_AUTHOR_NAME=A B", "GIT_COMMITTER_NAME=c", "EMAIL=a@example.com")
			if out, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			repo, err := Open(t.Context(), filepath.Join(dir, "it"))
			if err != nil {
				t.Fatal(err)
			}
			head, side := repo.Tips()["main"], repo.Tips()["side"]
			objects := repo.Objects(t.Context())
			defer objects.Close()

			fromLibrary, libraryErr := look(objects.library, head, side)
			fromEither, eitherErr := look(objects, head, side)
			want, err := look(objects.program, head, side)
			if err != nil || want.Blob != "1\nmore\n" || want.MergeBase != want.Commit.Parents[0] || len(want.Tree) != 4 {
				t.Fatalf("the program reads %+v: %v", want, err)
			}
			if diff := cmp.Diff(want, fromEither); eitherErr != nil || diff != "" {
				t.Error(eitherErr, diff)
			}
			if (libraryErr == nil) != c.libraryReads || c.libraryReads && !cmp.Equal(want, fromLibrary) {
				t.Errorf("the library reads %+v: %v", fromLibrary, libraryErr)
			}
			notes, _ := repo.Resolve(t.Context(), "refs/notes/tau")
			if note, err := objects.Note(notes, head); string(note) != "noted\n" {
				t.Errorf("the note is %q: %v", note, err)
			}
		})
	}
}
