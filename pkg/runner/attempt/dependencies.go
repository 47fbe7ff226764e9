package attempt

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const (
	// A copy of more than this in the order of each item of a for_each would cost the square of its size.
	mostSharedBytes    = 4 << 10
	mostSharedEvidence = 100
)

// Predecessor is the result of a node that leads to another.
type Predecessor struct {
	// Accepted has no evidence yet.
	executor.Accepted
	Files []File
	// IsListed is set if the for_each of the node that follows takes its items from this one.
	IsListed bool
}

// File is an item of evidence. Item is the index of the for_each item that left it, or nil.
type File struct {
	engine.Evidence
	Item *int
}

// Dependencies is what the nodes before a node have produced. It is safe for concurrent use.
type Dependencies struct {
	// Predecessors ends with the result that sent the work back, if HasFeedback is set.
	Predecessors []Predecessor
	HasFeedback  bool
	// Shared is set if the items of a for_each share it.
	Shared bool

	once sync.Once
	// dir holds the copies. It is "" while there is none.
	dir      string
	accepted []executor.Accepted
	err      error
}

// addTo gives an attempt copies of the files, so that nothing it does can touch the evidence itself. d may be nil.
func (d *Dependencies) addTo(f *frame) error {
	f.Order.Paths.Deps = cmp.Or(f.Order.Paths.Deps, f.site.Temp.Path(noDepsDir))
	if d == nil {
		return nil
	}
	d.once.Do(func() {
		for _, p := range d.Predecessors {
			d.err = errors.Join(d.err, d.add(f, p))
		}
	})
	f.Order.Paths.Deps = cmp.Or(d.dir, f.Order.Paths.Deps)
	f.Order.Predecessors = d.accepted
	if d.HasFeedback {
		last := len(d.accepted) - 1
		f.Order.Predecessors = d.accepted[:last]
		f.Order.Feedback = &d.accepted[last]
	}
	return d.err
}

func (d *Dependencies) add(f *frame, p Predecessor) (err error) {
	accepted := p.Accepted
	copied := map[string]bool{}
	for _, file := range p.Files {
		given := executor.Evidence{Kind: file.Kind, SHA256: file.SHA256.String()}
		if file.State == engine.Verified && err == nil {
			given.Path = d.pathOf(f, p.NodeID, file)
			if !copied[given.Path] {
				err = d.copy(filepath.Join(f.site.Dir, file.Path), given.Path, file.Evidence)
			}
			copied[given.Path] = true
		}
		accepted.Evidence = append(accepted.Evidence, given)
	}
	if d.Shared && err == nil {
		err = d.shorten(f, &accepted, p.IsListed)
	}
	d.accepted = append(d.accepted, accepted)
	return err
}

// shorten leaves out of each item's order what is large, or what the items are taken from. The files stay, and a large output joins them.
func (d *Dependencies) shorten(f *frame, accepted *executor.Accepted, isListed bool) error {
	output, err := json.Marshal(accepted.Output)
	if err != nil {
		return err
	}
	_, isList := accepted.Output.([]any)
	leavesAll := isList || isListed
	if leavesAll || len(accepted.Evidence) > mostSharedEvidence {
		accepted.Evidence = nil
	}
	if leavesAll || len(accepted.Reply) > mostSharedBytes {
		accepted.Reply = nil
	}
	if leavesAll {
		accepted.Output = nil
	}
	if len(output) <= mostSharedBytes {
		return nil
	}
	accepted.Output = nil
	// No node's id has this character, so no node's folder has this name.
	accepted.OutputPath = filepath.Join(d.folder(f), "@outputs", accepted.NodeID+".json")
	if err := os.MkdirAll(filepath.Dir(accepted.OutputPath), 0o700); err != nil {
		return err
	}
	_ = os.Remove(accepted.OutputPath) // A node can be both a predecessor and the sender of feedback.
	return os.WriteFile(accepted.OutputPath, output, 0o400)
}

func (d *Dependencies) folder(f *frame) string {
	d.dir = filepath.Join(f.root, "deps")
	if d.Shared {
		d.dir = f.root + "-deps" // It outlives the attempt of the first item.
	}
	return d.dir
}

func (d *Dependencies) pathOf(f *frame, node string, file File) string {
	if file.Item != nil {
		return filepath.Join(d.folder(f), node, strconv.Itoa(*file.Item), file.Name)
	}
	return filepath.Join(d.folder(f), node, file.Name)
}

func (d *Dependencies) copy(from, to string, item engine.Evidence) error {
	changed := guard.RefuseFinally("evidence_changed", "%s is missing, or has been changed since the runner hashed it", item.Path)
	info, err := os.Lstat(from)
	if err != nil || !info.Mode().IsRegular() {
		return changed
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	mode := info.Mode().Perm()
	if !d.Shared {
		mode |= 0o200
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	_ = os.Remove(to) // A node can be both a predecessor and the sender of feedback.
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	sparse := &durable.SparseWriter{File: target}
	hash, err := digest.OfReader(io.TeeReader(source, sparse))
	if err := errors.Join(err, sparse.Finish(), target.Close()); err != nil {
		return err
	}
	if hash != item.SHA256 {
		return changed
	}
	return nil
}
