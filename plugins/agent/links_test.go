package agent

import (
	"maps"
	"slices"
	"testing"

	"github.com/tau-run/tau-run/internal/base/git"
)

func TestLinksAreFollowedWithinTheBase(t *testing.T) {
	link := func(text string) baseFile { return baseFile{mode: git.Symlink, id: text} }
	plain := baseFile{mode: "100644"}
	tracked := map[string]baseFile{
		"GEMINI.md":       link("docs/ai.md"),
		"docs":            link("site/docs"),
		"site/docs/ai.md": plain,
		".claude/code":    link("../lib"),
		"lib/notes.md":    plain,
		"lib/lib.go":      plain,
		"lib/self":        link("."),
		".claude/a":       link("b"),
		".claude/b":       link("a"),
		".claude/out":     link("/etc"),
	}
	b := &baseFiles{tracked: tracked, byName: maps.Clone(tracked), read: func(file baseFile) (string, error) { return file.id, nil }}
	for _, name := range []string{"GEMINI.md", ".claude/code", ".claude/a", ".claude/out"} {
		if err := b.followLink(name, name, 0); err != nil {
			t.Fatal(err)
		}
	}
	added := slices.DeleteFunc(slices.Sorted(maps.Keys(b.byName)), func(name string) bool { return tracked[name] != baseFile{} })
	if want := []string{".claude/code/lib.go", ".claude/code/notes.md", ".claude/code/self"}; !slices.Equal(added, want) {
		t.Errorf("got %q", added)
	}
	for name, want := range map[string]bool{"site/docs/ai.md": true, "docs": true, "lib/new.md": true, "lib/lib.go": false, "README.md": false} {
		if b.steers(name) != want {
			t.Errorf("%s: got %v", name, !want)
		}
	}
}
