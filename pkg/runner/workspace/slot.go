package workspace

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// The parts of a slot, and of a snapshot.
const (
	// treeName is one level down, so that links to path dependencies can stand beside it.
	treeName     = "files/tree"
	indexName    = "index"
	layersName   = "layers"
	homeName     = layersName + "/" + confine.HomeLayer
	manifestName = "manifest"
)

// slotName is the folder of a slot that is in use.
const slotName = "slot"

// mostIdleSlots bounds the disk that a wide batch leaves used.
const mostIdleSlots = 8

// mostUnsaved is how many files are quicker to put back again than a large manifest is to write.
const mostUnsaved = 50

// leastWatched is how many files a slot must have for a watch to save more time than it takes to close.
const leastWatched = 2000

// slot has the files of a snapshot. It is taken and given back by renaming its folder, so it needs no lock, and a crash only loses it.
type slot struct {
	dir      string
	repo     *git.Repo
	snapshot *snapshot
	knowledge
}

func (w *Workspace) newSlot() *slot {
	return &slot{dir: filepath.Join(w.dir, slotName), repo: w.source.Repo, snapshot: w.snapshot}
}

func (w *Workspace) takeSlot() error {
	s := w.newSlot()
	w.Tree = filepath.Join(s.dir, treeName)
	w.Checkout = w.source.Checkout
	w.KeepsCaches = w.Purpose == Check && w.commit == w.snapshot.Commit
	if w.Isolation == confine.Namespaces {
		w.Lower = w.snapshot.layers()
	} else {
		w.Home = filepath.Join(s.dir, homeName)
	}
	if !s.takeIdle() {
		if err := s.create(); err != nil {
			return err
		}
	}
	w.slot = s
	return nil
}

func (s *slot) idleDir() string { return filepath.Join(s.snapshot.dir, "idle") }

func (s *slot) takeIdle() bool {
	names, _ := namesIn(s.idleDir())
	for _, name := range names {
		parkedAt := filepath.Join(s.idleDir(), name)
		if os.Rename(parkedAt, s.dir) != nil {
			continue
		}
		if s.load(parkedAt) == nil && s.restore() == nil {
			return true
		}
		_ = durable.RemoveAll(s.dir) // Making a new one will fail if this did.
	}
	return false
}

// copying lets one new slot have all the cores, so that its command can run while the next is being made.
var copying sync.Mutex

func (s *slot) create() (err error) {
	copying.Lock()
	defer copying.Unlock()
	if s.knowledge, err = s.read(s.snapshot.dir); err != nil {
		return err
	}
	if err := s.makeFolders(); err != nil {
		return err
	}
	return s.restore()
}

// makeFolders makes the folders in which the slot's parts go.
func (s *slot) makeFolders() error {
	for _, part := range s.manifest.Root.Children {
		if err := os.MkdirAll(filepath.Join(s.dir, filepath.Dir(part.Name)), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// packSnapshot makes the snapshot's archive and manifest of the tree in its folder. The tree is moved to the slot.
func (s *slot) packSnapshot() (err error) {
	dir := s.snapshot.dir
	if err := os.MkdirAll(filepath.Join(s.dir, filepath.Dir(treeName)), 0o700); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(dir, treeName), filepath.Join(s.dir, treeName)); err != nil {
		return err
	}
	if s.index, err = s.repo.ReadIndex(filepath.Join(dir, indexName)); err != nil {
		return err
	}
	tree, err := pack(filepath.Join(s.dir, treeName), s.snapshot, s.noteCopy)
	if err != nil {
		return err
	}
	tree.Name = treeName
	s.manifest.Root = &node{IsFolder: true, Children: []*node{tree}}
	if s.snapshot.Isolation != confine.Namespaces {
		s.manifest.Root.Children = append(s.manifest.Root.Children, &node{Name: homeName})
	}
	if err := s.makeFolders(); err != nil {
		return err
	}
	if err := s.save(); err != nil {
		return err
	}
	// The slot replaces its own manifest, and never writes to it.
	if err := os.Link(filepath.Join(s.dir, manifestName), filepath.Join(dir, manifestName)); err != nil {
		return err
	}
	_, err = s.awaitTick()
	return err
}

// restore makes the slot the same as its snapshot, with all of that snapshot's builds.
func (s *slot) restore() error {
	archive, err := openArchive(s.snapshot.dir, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer archive.small.Close()
	folder, err := placeOf(s.dir).stat()
	if err != nil {
		return err
	}
	m := &mirror{
		archive:  archive,
		original: s.original,
		owner:    ownerOf(&folder),
		copied:   s.noteCopy,
		watch:    s.currentWatch(),
		helpers:  newHelpers(),
	}
	builds := s.manifest.Builds
	if err := s.restoreParts(m); err != nil {
		return err
	}
	for s.manifest.Builds < len(s.snapshot.builds) {
		for _, graft := range s.snapshot.builds[s.manifest.Builds].Grafts {
			for _, part := range s.manifest.Root.Children {
				if rest, inside := strings.CutPrefix(graft, part.Name+"/"); inside {
					part.expect(strings.Split(rest, "/"))
				}
			}
		}
		s.manifest.Builds++
		if err := s.restoreParts(m); err != nil {
			return err
		}
	}
	if m.restored.Load() == 0 {
		return nil
	}
	if m.restored.Load() > mostUnsaved || s.manifest.Builds != builds || !durable.Exists(filepath.Join(s.dir, manifestName)) {
		if err := s.save(); err != nil {
			return err
		}
	}
	_, err = s.awaitTick()
	return err
}

// noteCopy keeps the index up to date, so that git need not read a file that has been put back.
func (s *slot) noteCopy(path string, stat *unix.Stat_t) {
	if name, isInTree := strings.CutPrefix(path, s.dir+"/"+treeName+"/"); isInTree {
		s.index.NoteCopy(name, stat)
	}
}

// currentWatch returns a watch that knows all that has happened to the files that it vouches for, or nil.
func (s *slot) currentWatch() *watch {
	if s.watch != nil && !s.watch.catchUp() {
		s.watch.close()
		s.watch = nil
		s.watchFailed = true
	}
	// Commands that have touched more files than the kernel can list will do so again.
	if s.watch == nil && !s.watchFailed && s.manifest.Root.count() >= leastWatched {
		s.watch = newWatch()
	}
	return s.watch
}

func (s *slot) restoreParts(m *mirror) error {
	dir, err := unix.Open(s.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	for _, part := range s.manifest.Root.Children {
		name := part.Name
		err := m.restore(dir, s.dir, part)
		part.Name = name
		if err != nil {
			return err
		}
	}
	return nil
}

// original returns the file of the snapshot's home, or of its latest build, that a file of the slot is a copy of.
func (s *slot) original(path string) string {
	name := strings.TrimPrefix(path, s.dir+"/")
	builds := s.snapshot.builds[:s.manifest.Builds]
	for _, b := range slices.Backward(builds) {
		if slices.ContainsFunc(b.Grafts, func(graft string) bool { return confine.Within(graft, name) }) {
			return filepath.Join(b.dir, name)
		}
	}
	inSnapshot := filepath.Join(s.snapshot.dir, name)
	if durable.Exists(inSnapshot) {
		return inSnapshot
	}
	// A folder above a graft may be in no other place.
	for _, b := range slices.Backward(builds) {
		if inBuild := filepath.Join(b.dir, name); durable.Exists(inBuild) {
			return inBuild
		}
	}
	return inSnapshot
}

// park leaves the slot for the next workspace, which does not trust it to be as it was. One that stays is removed with its workspace.
func (s *slot) park() {
	idle, _ := namesIn(s.idleDir())
	if len(idle) >= mostIdleSlots || os.MkdirAll(s.idleDir(), 0o700) != nil {
		return
	}
	name := filepath.Join(s.idleDir(), rand.Text())
	parked.Add(name, s.knowledge)
	if os.Rename(s.dir, name) != nil {
		parked.Remove(name)
	}
}
