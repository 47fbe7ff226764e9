package grade

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// heldOutEntry is a file or a folder of a held-out folder.
type heldOutEntry struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// heldOutFiles reads the check's held-out folder, with each folder before what is in it, and returns a digest of its files.
func (t *trial) heldOutFiles() (entries []heldOutEntry, sha256 digest.Sum, err error) {
	if !t.isHeldOut() {
		return nil, digest.Sum{}, nil
	}
	unusable := func(reason string) error {
		return &guard.Refusal{
			Code:    Inconclusive,
			Final:   true,
			Message: "the held-out folder of the check " + t.check.Name + " " + reason,
		}
	}
	var listing []byte
	folder := os.DirFS(t.check.HeldOut)
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir():
			entries = append(entries, heldOutEntry{name: name, mode: fs.ModeDir})
			return nil
		}
		info, err := fs.Stat(folder, name)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return unusable("holds a link to a folder, or a special file: put a copy there")
		}
		content, err := fs.ReadFile(folder, name)
		entries = append(entries, heldOutEntry{name, info.Mode(), content})
		listing = fmt.Appendln(listing, digest.Of(content), name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || err == nil && listing == nil {
		err = unusable("is missing, or empty")
	}
	return entries, digest.Of(listing), err
}

// layHeldOut copies the held-out files over a workspace, replacing whatever is in the way, and returns their digest.
func (t *trial) layHeldOut(w *workspace.Workspace) (sha256 digest.Sum, err error) {
	entries, sha256, err := t.heldOutFiles()
	if err != nil || len(entries) == 0 {
		return digest.Sum{}, err
	}
	root, err := os.OpenRoot(w.Tree)
	if err != nil {
		return digest.Sum{}, err
	}
	defer root.Close()
	for _, entry := range entries {
		if err := entry.lay(root, path.Join(t.Workspaces.Repo.Prefix, entry.name)); err != nil {
			return digest.Sum{}, err
		}
	}
	return sha256, nil
}

func (e heldOutEntry) lay(root *os.Root, to string) error {
	if there, err := root.Lstat(to); err == nil && there.IsDir() && e.mode.IsDir() {
		return nil
	}
	if err := root.RemoveAll(to); err != nil {
		return err
	}
	if e.mode.IsDir() {
		return root.Mkdir(to, 0o755)
	}
	return root.WriteFile(to, e.content, e.mode.Perm())
}

// heldOutRan refuses a run that left out held-out tests.
func (t *trial) heldOutRan() error {
	if !t.isHeldOut() || t.byExitCode() && (t.base == nil || t.base.report.IsEmpty()) {
		return nil
	}
	entries, _, err := t.heldOutFiles()
	if err != nil {
		return err
	}
	var files []*file
	for _, entry := range entries {
		if !entry.mode.IsDir() {
			files = append(files, newFile(entry.name, string(entry.content)))
		}
	}
	isHeldOut := ownedBy(files)
	after := t.after.report
	// A folder of data alone is read by tests that are not held out.
	hasTests := slices.ContainsFunc(files, func(f *file) bool { return source.IsTestFile(f.path) })
	failed := hasTests && !slices.ContainsFunc(after.Passes(), isHeldOut)
	if t.base != nil {
		for test := range t.base.report.All() {
			failed = failed || isHeldOut(test) && after.StatusOf(test) != results.Passed
			// A file that could not be loaded without the change must give tests with it.
			if test.Name == "" && test.File != "" && isHeldOut(&results.Test{Name: test.File, File: test.File}) {
				failed = failed || !slices.ContainsFunc(after.Passes(), func(other *results.Test) bool {
					return other.File == test.File
				})
			}
		}
	}
	if failed {
		return t.refuse(Failed, nil, nil, "")
	}
	t.askAboutUnheard(files)
	return nil
}

// askAboutUnheard is for a base that could not list the held-out tests. Only their source then tells that the change has left some out.
func (t *trial) askAboutUnheard(files []*file) {
	isBrokenSuite := func(test *results.Test) bool { return test.Name == "" }
	if t.base == nil || !t.base.fellShort() && !slices.ContainsFunc(t.base.report.Failures(), isBrokenSuite) {
		return
	}
	passes := t.after.report.Passes()
	unheard := 0
	for _, f := range files {
		if source.IsTestFile(f.path) && !f.gaveAllItsTests(passes) {
			unheard++
		}
	}
	if unheard > 0 {
		t.ask(engine.HeldOutUnheard,
			"in the check %s, %d of the held-out files may have tests that did not run, and the base could not show which should",
			t.check.Name, unheard)
	}
}

var wordOfName = lazy.Regexp(`\w+`)

// gaveAllItsTests reports whether each test that is written in the file is among the given ones.
func (f *file) gaveAllItsTests(tests []*results.Test) bool {
	heard := map[string]bool{}
	for _, test := range tests {
		if !f.owns(test) {
			continue
		}
		heard[""] = true
		for _, word := range wordOfName.FindAllString(test.Name, -1) {
			heard[word] = true
		}
	}
	return !slices.ContainsFunc(source.WrittenTests(f.path, f.content), func(name string) bool { return !heard[name] })
}
