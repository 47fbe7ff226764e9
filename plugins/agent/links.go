package agent

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
)

// Links may go round in a circle, so these bound those on one path, and those in folders that links lead to.
const mostHops, mostNesting = 8, 3

// baseFile is a file of the base commit.
type baseFile struct{ mode, id string }

// baseFiles is the base commit as a CLI finds it. All paths are from the top.
type baseFiles struct {
	tracked map[string]baseFile
	// byName has, in the place of each link that steers a CLI, the files that it leads to.
	byName map[string]baseFile
	// reached has the files and links that steer a CLI only through another. linkedFolders are those that such links lead to.
	reached, linkedFolders []string
	read                   func(baseFile) (string, error)
}

func (r *repository) listBase(ctx context.Context) (*baseFiles, error) {
	listing, err := r.git(ctx, "", "ls-tree", "-r", "-z", "--full-tree", r.order.Worktree.Base)
	if err != nil {
		return nil, err
	}
	b := &baseFiles{tracked: map[string]baseFile{}, read: r.blobReader(ctx)}
	for line := range strings.SplitSeq(listing, "\x00") {
		if about, name, isEntry := strings.Cut(line, "\t"); isEntry {
			fields := strings.Fields(about)
			b.tracked[name] = baseFile{mode: fields[0], id: fields[2]}
		}
	}
	b.byName = maps.Clone(b.tracked)
	for name, file := range b.tracked {
		if file.mode == git.Symlink && isSteering(name) && err == nil {
			err = b.followLink(name, name, 0)
		}
		// Gemini CLI reads its imports from the worktree by itself.
		if path.Base(name) == "GEMINI.md" && err == nil {
			err = b.followImports(name)
		}
	}
	return b, err
}

// blobReader asks git only once for each file.
func (r *repository) blobReader(ctx context.Context) func(baseFile) (string, error) {
	known := map[string]string{}
	return func(file baseFile) (text string, err error) {
		if _, isKnown := known[file.id]; !isKnown {
			known[file.id], err = r.git(ctx, "", "cat-file", "blob", file.id)
		}
		return known[file.id], err
	}
}

// resolve returns the path that a name leads to, or "" if that is none of the commit's. The links on the way count as reached.
func (b *baseFiles) resolve(name string) (string, error) {
	for range mostHops {
		link := name
		for b.tracked[link].mode != git.Symlink && link != "." {
			link = path.Dir(link)
		}
		if link == "." {
			return name, nil
		}
		b.reached = append(b.reached, link)
		text, err := b.read(b.tracked[link])
		if err != nil || path.IsAbs(text) {
			return "", err
		}
		name = path.Join(path.Dir(link), text, strings.TrimPrefix(name, link))
	}
	return "", nil
}

// followLink lists what a link leads to under the name alias, by which a CLI comes to that link.
func (b *baseFiles) followLink(alias, link string, nesting int) error {
	target, err := b.resolve(link)
	if target == "" || nesting == mostNesting || isAtOrUnder(target, link) {
		return err
	}
	if file, isFile := b.tracked[target]; isFile {
		b.byName[alias] = file
		if isInstructions(alias) {
			b.reached = append(b.reached, target)
		}
		return nil
	}
	delete(b.byName, alias)
	b.linkedFolders = append(b.linkedFolders, target)
	for name, file := range b.tracked {
		rest, isInside := strings.CutPrefix(name, target+"/")
		if !isInside {
			continue
		}
		b.byName[alias+"/"+rest] = file
		if file.mode == git.Symlink && err == nil {
			err = b.followLink(alias+"/"+rest, name, nesting+1)
		}
	}
	return err
}

func (b *baseFiles) followImports(name string) error {
	target, err := b.resolve(name)
	if err != nil || !git.IsFile(b.tracked[target].mode) {
		return err
	}
	b.reached = append(b.reached, target)
	text, err := b.read(b.tracked[target])
	for _, match := range imported.FindAllStringSubmatch(text, -1) {
		next := path.Join(path.Dir(name), match[1])
		if isInstructions(next) && !slices.Contains(b.reached, next) && err == nil {
			b.reached = append(b.reached, next)
			err = b.followImports(next)
		}
	}
	return err
}

// steers reports whether a CLI may take instructions from the file at a path.
func (b *baseFiles) steers(name string) bool {
	holdsIt := func(folder string) bool { return isAtOrUnder(folder, name) }
	return isSteering(name) || slices.Contains(b.reached, name) || isInstructions(name) && slices.ContainsFunc(b.linkedFolders, holdsIt)
}

// isInstructions leaves out the source files that a skill links to or imports, as a reviewer must see those as the change has them.
func isInstructions(name string) bool { return path.Ext(name) == ".md" }

// isSteering goes by the name alone. A Mac finds a file under any case of that.
func isSteering(name string) bool {
	return slices.ContainsFunc(steering, func(pattern string) bool { return matches(strings.ToLower(pattern), strings.ToLower(name)) })
}

func isAtOrUnder(folder, name string) bool { return strings.HasPrefix(name+"/", folder+"/") }
