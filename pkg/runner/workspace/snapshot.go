package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const (
	snapshotsName = "snapshots"
	factsName     = "facts.json"
	setupLogName  = "setup.log"
	// useName is the file whose lock says that a snapshot is in use, and whose time says when it last was.
	useName = "use"

	// A registry's "latest", or whatever else a set-up fetches, moves on.
	knownLifetime, unknownLifetime = 7 * 24 * time.Hour, 12 * time.Hour
	// mostDrift is how many files a commit may differ in from a snapshot that it is made of.
	mostDrift = 500
	lockPoll  = 10 * time.Millisecond
)

// facts is what is known about a snapshot. They never change.
type facts struct {
	Commit    string
	Isolation confine.Isolation
	Made      time.Time
	// Boot tells one start of the machine from the next. Nothing in a snapshot is synced, so a power cut may have emptied its files.
	Boot string
	// IsSetUp is set if the tree has the set-up's output, and LeftFiles if git does not ignore all of that.
	IsSetUp, LeftFiles bool
	// Install says on which files the set-up depends.
	Install install
	// NamedModules has the Python files that the manifests name, and which an editable install may therefore run or read.
	NamedModules []string
	PutBack      []string
	// Ignored has the files and whole folders of the set-up's output that git ignores.
	Ignored []string
	// Manifests has the files that describe packages and builds, and PathDependencies what they name outside the checkout.
	Manifests, PathDependencies []string
	// MavenModules has the folder that each module has in a Maven repository.
	MavenModules                     []string
	HasPython, HasCgo, HasSubmodules bool
}

// snapshot is a commit that no change's code has touched, checked out and set up.
type snapshot struct {
	facts
	dir    string
	builds []build
	use    *flock.Flock
	// isNew is set if it was still to be made when it was asked for.
	isNew bool
}

// failedSetup is why the origin could not be set up.
type failedSetup struct {
	refusal *guard.Refusal
	log     []byte
}

// snapshotFor returns the snapshot to make a workspace from. It stays in use until it is released.
func (s *Source) snapshotFor(ctx context.Context, w *Workspace, setUp bool, log io.Writer) (*snapshot, error) {
	if setUp && s.failed[w.Isolation] == nil {
		snap, err := s.findOrMake(ctx, w.Purpose, true)
		if s.failed[w.Isolation] == nil {
			return snap, err
		}
	}
	if failed := s.failed[w.Isolation]; setUp && w.commit == s.Origin {
		_, _ = log.Write(failed.log) // Closing the log reports a failure.
		refusal := *failed.refusal
		return nil, &refusal
	}
	// A change may mend the set-up, which is then run on its own tree.
	return s.findOrMake(ctx, w.Purpose, false)
}

func (s *Source) findOrMake(ctx context.Context, purpose Purpose, setUp bool) (*snapshot, error) {
	key, withoutInputs, err := s.snapshotKey(ctx, purpose, setUp)
	if err != nil {
		return nil, err
	}
	all := filepath.Join(s.Cache, snapshotsName)
	if snap := s.find(ctx, all, key); snap != nil {
		return snap, nil
	}
	if err := os.MkdirAll(all, 0o700); err != nil {
		return nil, err
	}
	// The rows of a batch wait here for the first of them.
	making := flock.New(filepath.Join(s.Cache, key[:2]+".lock"))
	if _, err := making.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	defer making.Close()
	if snap := s.find(ctx, all, key); snap != nil {
		snap.isNew = true
		return snap, nil
	}
	evict(all)
	return s.makeSnapshot(ctx, filepath.Join(all, fmt.Sprintf("%s-%d", key, time.Now().UnixNano())), purpose, setUp, withoutInputs)
}

// snapshotKey stands for all that decides what a snapshot holds, but for its commit.
func (s *Source) snapshotKey(ctx context.Context, purpose Purpose, setUp bool) (key string, withoutInputs bool, err error) {
	attributes, _ := os.ReadFile(filepath.Join(s.Repo.Dir, "info", "attributes"))
	modules, _ := namesIn(filepath.Join(s.Repo.Dir, "modules"))
	slices.Sort(modules)
	terms := []any{archiveName, s.Checkout, s.Repo.Prefix, s.Isolation(purpose), s.Git.Checkout, string(attributes), modules, s.includedState}
	if setUp {
		reach := Reach{Script: s.Setup, Env: s.Environment(purpose)}
		own := ""
		if own, withoutInputs, err = s.OwnTerms(ctx, reach, s.Origin); err != nil {
			return "", false, err
		}
		terms = append(
			terms,
			s.Setup,
			s.SetupInputs,
			s.Terms,
			own,
			slices.Sorted(slices.Values(reach.Env)),
			reach.Programs(),
			s.Machine().SetupSettings,
		)
	}
	return digest.Of(fmt.Appendf(nil, "%#v", terms)).Short(20), withoutInputs, nil
}

// find returns a snapshot of the origin or, failing that, of an ancestor whose set-up is still right for it.
func (s *Source) find(ctx context.Context, all, key string) *snapshot {
	names, _ := namesIn(all)
	slices.Sort(names)
	var found []*snapshot
	for _, name := range slices.Backward(names) {
		if !strings.HasPrefix(name, key) {
			continue
		}
		if snap := readSnapshot(filepath.Join(all, name)); snap != nil && snap.isFresh() {
			found = append(found, snap)
		}
	}
	for _, snap := range found {
		if snap.Commit == s.Origin && snap.acquire() {
			return snap
		}
	}
	for _, snap := range found {
		if s.canStartFrom(ctx, snap) && snap.acquire() {
			return snap
		}
	}
	return nil
}

func (s *Source) canStartFrom(ctx context.Context, snap *snapshot) bool {
	// What another branch's code has left in a snapshot is not to be trusted.
	if snap.IsSetUp && !s.knowsSetupInputs(snap) || !s.Repo.IsAncestor(ctx, snap.Commit, s.Origin) {
		return false
	}
	entries, err := s.Repo.Diff(ctx, snap.Commit, s.Origin)
	isInput := func(e git.Entry) bool { return isManifest(e.Path) || snap.IsSetUp && s.isSetupInput(snap, e) }
	return err == nil && len(entries) <= mostDrift && !slices.ContainsFunc(entries, isInput)
}

func readSnapshot(dir string) *snapshot {
	snap := &snapshot{dir: dir}
	text, err := os.ReadFile(filepath.Join(dir, factsName))
	if err != nil || json.Unmarshal(text, &snap.facts) != nil {
		return nil
	}
	return snap
}

func (snap *snapshot) isFresh() bool {
	lifetime := knownLifetime
	if snap.IsSetUp && snap.Install == unknownInstall {
		lifetime = unknownLifetime
	}
	return time.Since(snap.Made) < lifetime && snap.Boot == bootID()
}

// acquire keeps the snapshot from being removed. It fails if that has just happened.
func (snap *snapshot) acquire() bool {
	name := filepath.Join(snap.dir, useName)
	snap.use = flock.New(name, flock.SetFlag(os.O_RDONLY))
	locked, _ := snap.use.TryRLock()
	now := time.Now()
	if !locked || os.Chtimes(name, now, now) != nil {
		snap.release()
		return false
	}
	snap.readBuilds()
	return true
}

func (snap *snapshot) release() { _ = snap.use.Close() }

func (snap *snapshot) replayLog(log *logs.File) {
	text, _ := os.ReadFile(filepath.Join(snap.dir, setupLogName))
	_, _ = log.Write(text) // Closing the log reports a failure.
}

// makeSnapshot builds one in a workspace of its own, which is then moved to dir.
func (s *Source) makeSnapshot(ctx context.Context, dir string, purpose Purpose, setUp, withoutInputs bool) (*snapshot, error) {
	w, err := s.newWorkspace(purpose, s.Origin)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	w.KeepsCaches = true
	snap := &snapshot{
		dir:   w.dir,
		isNew: true,
		facts: facts{
			Commit:    s.Origin,
			Isolation: w.Isolation,
			Made:      time.Now(),
			Boot:      bootID(),
		},
	}
	if err := w.checkOutOrigin(ctx, snap); err != nil {
		return nil, err
	}
	if setUp {
		if err := w.setUpOrigin(ctx, snap, withoutInputs); err != nil {
			return nil, err
		}
	}
	if err := w.tidyForKeeping(); err != nil {
		return nil, err
	}
	first := &slot{dir: filepath.Join(w.dir, slotName), repo: s.Repo, snapshot: snap}
	if err := first.packSnapshot(); err != nil {
		return nil, err
	}
	text, err := json.Marshal(snap.facts)
	if err != nil {
		return nil, err
	}
	for name, content := range map[string][]byte{factsName: text, useName: nil} {
		if err := os.WriteFile(filepath.Join(w.dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	// The lock moves with its file.
	snap.use = flock.New(filepath.Join(w.dir, useName))
	if err := snap.use.RLock(); err != nil {
		return nil, err
	}
	if err := os.Rename(w.dir, dir); err != nil {
		snap.release()
		return nil, err
	}
	snap.dir = dir
	first.dir = filepath.Join(dir, slotName)
	if !w.spoilt {
		first.park()
	}
	_ = durable.RemoveAll(first.dir) // If it is still there, it goes with the snapshot.
	return snap, nil
}

func (w *Workspace) checkOutOrigin(ctx context.Context, snap *snapshot) (err error) {
	s := w.source
	w.Tree = filepath.Join(w.dir, treeName)
	w.Checkout = s.Checkout
	if w.worktree, err = s.Repo.Checkout(ctx, w.Tree, filepath.Join(w.dir, indexName), s.Origin); err != nil {
		return err
	}
	tracked, err := w.backdate()
	if err != nil {
		return err
	}
	describesBuild := make([]bool, len(tracked))
	parallel.Each(len(tracked), runtime.NumCPU(), func(i int) { describesBuild[i] = isManifest(tracked[i].Path) })
	for i, entry := range tracked {
		if entry.Mode == git.Submodule {
			snap.HasSubmodules = true
			if err := w.worktree.FillSubmodule(ctx, entry.Path, entry.ID); err != nil {
				return err
			}
		}
		snap.HasPython = snap.HasPython || strings.HasSuffix(entry.Path, ".py")
		if describesBuild[i] && git.IsFile(entry.Mode) {
			snap.Manifests = append(snap.Manifests, entry.Path)
		}
	}
	snap.PathDependencies = s.findPathDependencies(w.Tree, snap.Manifests)
	snap.MavenModules = mavenModules(w.Tree, snap.Manifests)
	if snap.HasCgo, err = s.usesCgo(ctx, snap); err != nil {
		return err
	}
	// A slot that has the repository's folders need not make and remove them at each use.
	if err := w.worktree.WriteOwnRepository(s.Git, s.Borrowed); err != nil {
		return err
	}
	return s.copyIncluded(w.Tree)
}

// backdate makes the checked-out files older than any index, and lists them. Git reads a file that is as new as its index at each call.
func (w *Workspace) backdate() ([]git.Tracked, error) {
	index, err := w.worktree.Index()
	if err != nil {
		return nil, err
	}
	top, err := os.Open(w.Tree)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	earlier := unix.NsecToTimespec(time.Now().Add(-2 * time.Second).UnixNano())
	tracked := index.Tracked()
	failures := make([]error, len(tracked))
	parallel.Each(len(tracked), runtime.NumCPU(), func(i int) {
		var stat unix.Stat_t
		stat, failures[i] = inFolder(top, tracked[i].Path).setTime(earlier)
		index.NoteTime(tracked[i].Path, &stat)
	})
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	return tracked, index.Save(filepath.Join(w.dir, indexName))
}

// tidyForKeeping leaves only what workspaces are made from.
func (w *Workspace) tidyForKeeping() error {
	if err := os.MkdirAll(w.Home, 0o700); err != nil {
		return err
	}
	names, err := namesIn(w.Layers)
	if err != nil {
		return err
	}
	doomed := []string{w.Scratch}
	for _, name := range names {
		isCache := slices.ContainsFunc(confine.Caches, func(c confine.Cache) bool { return c.Name == name })
		if dir := filepath.Join(w.Layers, name); name != confine.HomeLayer && (!isCache || durable.IsEmptyFolder(dir)) {
			doomed = append(doomed, dir)
		}
	}
	for _, dir := range doomed {
		if err := durable.RemoveAll(dir); err != nil {
			return err
		}
	}
	// Each workspace writes these itself.
	root, err := os.OpenRoot(w.Tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range []string{"index", "HEAD", "packed-refs", "tau-config", "shallow", "objects/info/alternates", "info/exclude", "info/attributes"} {
		_ = root.Remove(".git/" + name)
	}
	return nil
}
