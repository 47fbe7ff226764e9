package git

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"
)

// admitCommits adds commits as runs do: each from a quarantine, and to a branch of its own.
func admitCommits(t *testing.T, dir string, count int, between func(i int)) {
	t.Helper()
	base := shell(t, dir, "git rev-parse HEAD")
	repo, err := Open(t.Context(), dir)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(err)
	temp := t.TempDir()
	check(repo.Quarantine(filepath.Join(temp, "objects"), filepath.Join(temp, "borrowed")))
	for i := range count {
		blob, err := repo.StoreBlob(t.Context(), fmt.Sprint("content ", i))
		check(err)
		variant, err := repo.Apply(t.Context(), base, []Entry{{Path: "new", NewMode: "100644", NewID: blob}})
		check(err)
		var pack bytes.Buffer
		check(repo.Pack(t.Context(), variant.Commit, base, &pack))
		release, err := repo.Admit(t.Context(), bytes.NewReader(pack.Bytes()))
		check(err)
		check(repo.MoveBranch(t.Context(), fmt.Sprint("tau/", i), variant.Commit, []string{variant.Commit}))
		release()
		between(i)
	}
}

func TestManyCommitsLeaveFewPacksAndLoseNothing(t *testing.T) {
	const commits = packsPerJoin + 3
	for name, each := range map[string]struct{ midway, packs string }{
		"left alone":      {"true", "5"},
		"after a gc":      {"git gc -q --prune=now", "5"},
		"with kept packs": {`for pack in .git/objects/pack/*.pack; do touch "${pack%.pack}.keep"; done`, "7"},
		"with an index":   {"git multi-pack-index write", fmt.Sprint(commits + 1)},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			shell(t, dir, "git init -q; echo 1 >top; git add -A; git commit -qm 1; git gc -q")
			admitCommits(t, dir, commits, func(i int) {
				if i == 1 {
					shell(t, dir, each.midway)
				}
			})
			shell(t, dir, "git fsck --full --strict")
			if got := shell(t, dir, "git branch --list 'tau/*' | wc -l"); got != fmt.Sprint(commits) {
				t.Errorf("there are %s branches", got)
			}
			if got := shell(t, dir, "ls .git/objects/pack/*.pack | wc -l"); got != each.packs {
				t.Errorf("there are %s packs, want %s", got, each.packs)
			}
		})
	}
}
