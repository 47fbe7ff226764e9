package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestAVariantHasTheTreeThatGitWouldCommit(t *testing.T) {
	for name, edit := range map[string]string{
		"an edit":                   "echo 2 >dir/file",
		"the last file of a folder": "rm dir/file",
		"every file":                "rm -r dir top",
		"a file for a folder":       "rm -r dir; echo 1 >dir",
		"a folder for a file":       "rm top; mkdir top; echo 1 >top/file",
		"a mode and a link":         "chmod +x top; ln -s top link",
		"names that need quotes":    `for name in 'a b' '"q"' 'back\slash' "$(printf 'line\nend')" "$(printf 'a\tb')" é; do echo 1 >"$name"; done`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			base := shell(t, dir, "git init -q; mkdir dir; echo 1 >dir/file; echo 1 >top; git add -A; git commit -qm 1; git rev-parse HEAD")
			want := shell(t, dir, edit+"; git add -A; git write-tree")
			refs := shell(t, dir, "git for-each-ref")
			repo, err := Open(t.Context(), dir)
			if err != nil {
				t.Fatal(err)
			}
			temp := t.TempDir()
			if err := repo.Quarantine(filepath.Join(temp, "objects"), filepath.Join(temp, "borrowed")); err != nil {
				t.Fatal(err)
			}
			entries, err := repo.Diff(t.Context(), base, want)
			if err != nil {
				t.Fatal(err)
			}
			variant, err := repo.Apply(t.Context(), base, entries)
			if err != nil || variant.Tree != want {
				t.Fatalf("got the tree %s and %v, want %s", variant.Tree, err, want)
			}
			if repo.Has(t.Context(), variant.Commit) || shell(t, dir, "git for-each-ref") != refs {
				t.Error("the variant has reached the user's repository")
			}
		})
	}
}

func TestTheDifferenceToAVariantOfSomeEntriesIsWhatGitFinds(t *testing.T) {
	dir := t.TempDir()
	base := shell(t, dir, "git init -q; mkdir dir; echo 1 >dir/file; echo 1 >top; git add -A; git commit -qm 1; git rev-parse HEAD")
	whole := shell(t, dir, "rm -r dir; echo 2 >dir; echo 2 >top; echo 2 >new; git add -A; git write-tree")
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	entries, err := repo.Diff(t.Context(), base, whole)
	if err != nil {
		t.Fatal(err)
	}
	for chosen := range 1 << len(entries) {
		var some []Entry
		for i, e := range entries {
			if chosen&(1<<i) != 0 {
				some = append(some, e)
			}
		}
		variant, err := repo.Apply(t.Context(), base, some)
		if err != nil {
			t.Fatal(err)
		}
		got, err := repo.Diff(t.Context(), base, variant.Commit)
		want, _ := repo.askDiff(t.Context(), base, variant.Commit)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("with %v: got %v and %v, want %v", some, got, err, want)
		}
	}
}
