package agent

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
)

// mostFollowed bounds the links and imports that are followed, which may go round in a circle.
const mostFollowed = 500

// baseFile is a file of the base commit. Its path differs from the name that it is listed under if that goes through a link.
type baseFile struct{ path, mode, id string }

// baseFiles is the base commit as a CLI finds it. All paths are from the top.
type baseFiles struct {
	// byName has, in the place of each link that steers a CLI, the files that it leads to.
	byName map[string]baseFile
	// reached has the files and folders that steer a CLI only through a link or an import.
	reached []string
}

func (r *repository) listBase(ctx context.Context) (*baseFiles, error) {
	listing, err := r.git(ctx, "", "ls-tree", "-r", "-z", "--full-tree", r.order.Worktree.Base)
	if err != nil {
		return nil, err
	}
	tracked := map[string]baseFile{}
	var toFollow []string
	for line := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		about, name, isEntry := strings.Cut(line, "\t")
		if !isEntry {
			continue
		}
		fields := strings.Fields(about)
		tracked[name] = baseFile{path: name, mode: fields[0], id: fields[2]}
		// Gemini CLI reads its imports from the worktree by itself.
		if fields[0] == git.Symlink && isSteering(name) || path.Base(name) == "GEMINI.md" {
			toFollow = append(toFollow, name)
		}
	}
	base := &baseFiles{byName: maps.Clone(tracked)}
	for i := 0; i < len(toFollow) && i < mostFollowed; i++ {
		name := toFollow[i]
		file, isThere := base.byName[name]
		if !isThere {
			continue
		}
		text, err := r.git(ctx, "", "cat-file", "blob", file.id)
		if err != nil {
			return nil, err
		}
		if file.mode == git.Symlink {
			toFollow = append(toFollow, base.followLink(name, text, tracked)...)
		} else {
			toFollow = append(toFollow, base.followImports(name, text)...)
		}
	}
	return base, nil
}

// followLink puts what a link leads to in its place, and returns the names that may lead further.
func (b *baseFiles) followLink(link, text string, tracked map[string]baseFile) (further []string) {
	if path.IsAbs(text) {
		return nil
	}
	target := path.Join(path.Dir(b.byName[link].path), text)
	b.reached = append(b.reached, target)
	delete(b.byName, link)
	for name, file := range tracked {
		if !isAtOrUnder(target, name) {
			continue
		}
		alias := link + strings.TrimPrefix(name, target)
		b.byName[alias] = file
		if file.mode == git.Symlink || alias == link && path.Ext(link) == ".md" {
			further = append(further, alias)
		}
	}
	return further
}

// followImports leaves out source files, as a reviewer must see those as the change has them.
func (b *baseFiles) followImports(name, text string) (further []string) {
	for _, match := range imported.FindAllStringSubmatch(text, -1) {
		target := path.Join(path.Dir(name), match[1])
		if path.Ext(target) == ".md" && !slices.Contains(b.reached, target) {
			b.reached = append(b.reached, target)
			further = append(further, target)
		}
	}
	return further
}

// steers reports whether a CLI may load the file at a path.
func (b *baseFiles) steers(name string) bool {
	return isSteering(name) || slices.ContainsFunc(b.reached, func(target string) bool { return isAtOrUnder(target, name) })
}

// isSteering goes by the name alone. A Mac finds a file under any case of that.
func isSteering(name string) bool {
	return slices.ContainsFunc(steering, func(pattern string) bool { return matches(strings.ToLower(pattern), strings.ToLower(name)) })
}

func isAtOrUnder(folder, name string) bool { return strings.HasPrefix(name+"/", folder+"/") }
