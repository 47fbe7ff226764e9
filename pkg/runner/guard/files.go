package guard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const (
	maxFiles                    = 10_000
	tooMuchEvidence engine.Code = "too_much_evidence"
)

// Files takes an attempt's evidence into the runner's keeping.
type Files struct {
	RunDir string
	// Dir is the attempt's folder, from RunDir.
	Dir   string
	Paths executor.Paths
	// SeenWork is the path at which the attempt's commands have its work folder, or "".
	SeenWork string
	// Confined limits evidence to the attempt's own folders, or the runner would read for it what the sandbox hides.
	Confined bool
	Mask     secret.Masker
	// MostBytes bounds the files that the attempt leaves or names, together.
	MostBytes int64

	bytes     int64
	artifacts []engine.Evidence
	// original maps a file's absolute path to what was kept of it.
	original map[string]kept
	names    map[string]bool
	dirs     map[string]bool
	sealed   bool
	refusal  error
}

type kept struct {
	engine.Evidence
	unmaskedSHA256 digest.Sum
}

// Keep stores what write produces under the attempt's folder: masked, read-only and synced.
func (f *Files) Keep(name string, write func(io.Writer) error) (engine.Evidence, error) {
	item := engine.Evidence{Name: path.Base(name), Path: path.Join(f.Dir, name), State: engine.Verified}
	target := filepath.Join(f.RunDir, item.Path)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return item, err
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Join(f.RunDir, f.Dir)), renameio.WithStaticPermissions(0o400))
	if err != nil {
		return item, err
	}
	defer pending.Cleanup() //nolint:errcheck // It only removes what a failure left.
	hash := digest.NewWriter()
	sparse := &durable.SparseWriter{File: pending.File}
	masked := f.Mask.Writer(io.MultiWriter(sparse, hash))
	if err := write(masked); err != nil {
		return item, err
	}
	if err := errors.Join(masked.Close(), sparse.Finish()); err != nil {
		return item, err
	}
	item.SHA256 = hash.Sum()
	if f.dirs == nil {
		f.dirs = map[string]bool{}
	}
	for dir := path.Dir(item.Path); !f.dirs[dir]; dir = path.Dir(dir) {
		f.dirs[dir] = true
	}
	return item, pending.CloseAtomicallyReplace()
}

// Sync makes the names of all kept files durable, before an event names them.
func (f *Files) Sync() (err error) {
	for dir := range f.dirs {
		err = errors.Join(err, durable.Sync(filepath.Join(f.RunDir, dir)))
	}
	return err
}

// copy keeps a file from root. A fresh copy is out of reach of any process or link that the node left.
func (f *Files) copy(root *os.Root, name, as string) (kept, error) {
	source, err := executor.OpenRegular(root, name)
	if err != nil {
		return kept{}, Refuse("evidence_missing", "its evidence %.200q cannot be read: %v", name, cause(err))
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return kept{}, err
	}
	if f.bytes+info.Size() > f.MostBytes {
		return kept{}, Refuse(
			tooMuchEvidence,
			"with %.200q its files are larger than %d MiB: leave less, or raise limits.max_evidence_mb",
			name,
			f.MostBytes>>20,
		)
	}
	f.bytes += info.Size()
	hash := digest.NewWriter()
	item, err := f.Keep(as, func(w io.Writer) error {
		_, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(source, info.Size()))
		return err
	})
	if err == nil && info.Mode()&0o100 != 0 {
		err = os.Chmod(filepath.Join(f.RunDir, item.Path), 0o500)
	}
	if errors.Is(err, fs.ErrPermission) {
		err = Refuse("evidence_missing", "its evidence %.200q cannot be kept: %v", name, cause(err))
	}
	return kept{item, hash.Sum()}, err
}

func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Seal keeps every file in the artifact folder, once. It goes on past a file that it refuses, so that all are masked.
func (f *Files) Seal() ([]engine.Evidence, error) {
	if f.sealed {
		return f.artifacts, f.refusal
	}
	f.sealed = true
	f.original = map[string]kept{}
	f.names = map[string]bool{}
	if durable.IsEmptyFolder(f.Paths.Artifacts) {
		return nil, nil
	}
	root, err := os.OpenRoot(f.Paths.Artifacts)
	if info, _ := os.Lstat(f.Paths.Artifacts); err != nil || !info.IsDir() {
		f.refusal = Refuse("evidence_missing", "it removed or replaced its artifact folder")
		return nil, f.refusal
	}
	defer root.Close()
	// fs.WalkDir would pass over a name that is not UTF-8.
	err = filepath.WalkDir(f.Paths.Artifacts, func(full string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(f.Paths.Artifacts, full)
		var file kept
		switch {
		case err != nil:
			err = Refuse("evidence_missing", "its folder %.200q cannot be read: %v", name, cause(err))
		case entry.IsDir():
			return nil
		case len(f.artifacts) == maxFiles:
			err = Refuse(tooMuchEvidence, "it left more than %d files: put them in an archive", maxFiles)
		case !utf8.ValidString(name) || f.Mask.String(name) != name:
			err = Refuse("evidence_missing", "the name of its file %.200q is not UTF-8, or holds a secret", f.Mask.String(name))
		default:
			file, err = f.copy(root, name, path.Join("artifacts", name))
		}
		if _, refused := errors.AsType[*Refusal](err); refused {
			f.refusal = err
			// It has not been masked.
			if !f.Mask.IsEmpty() {
				_ = durable.RemoveAll(full)
			}
			return nil
		}
		file.Name = name
		f.names[name] = true
		f.original[full] = file
		f.artifacts = append(f.artifacts, file.Evidence)
		return err
	})
	if err != nil {
		f.refusal = err
	}
	return f.artifacts, f.refusal
}

// Collect returns an item for each one that was listed, in order, and then the other artifacts.
func (f *Files) Collect(listed []executor.Evidence) ([]engine.Evidence, error) {
	artifacts, err := f.Seal()
	if err != nil {
		return artifacts, err
	}
	if len(listed) > maxFiles {
		return artifacts, Refuse(tooMuchEvidence, "it listed more than %d items", maxFiles)
	}
	var items []engine.Evidence
	named := map[string]bool{}
	for _, said := range listed {
		item, err := f.resolve(said)
		if err != nil {
			return artifacts, err
		}
		item.Kind = said.Kind
		named[item.Path] = true
		item.Schema, _ = said.Fields["schema"].(string)
		items = append(items, item)
	}
	return append(items, slices.DeleteFunc(slices.Clone(artifacts), func(item engine.Evidence) bool {
		return named[item.Path]
	})...), nil
}

func (f *Files) resolve(said executor.Evidence) (engine.Evidence, error) {
	// The contract that a handoff passes on is in the run's folder already.
	if said.Path == "" || strings.Contains(said.Path, "://") || said.Kind == "dag_contract" && said.Relayed {
		return engine.Evidence{Name: said.Path, State: engine.Claimed}, nil
	}
	full := filepath.Clean(said.Path)
	if !filepath.IsAbs(full) {
		full = filepath.Join(f.Paths.Artifacts, said.Path)
		if f.original[full].Path == "" {
			full = filepath.Join(f.Paths.Work, said.Path)
		}
	}
	full = f.outsideView(full)
	file, known := f.original[full]
	if !known {
		var err error
		if file, err = f.fetch(full); err != nil {
			return file.Evidence, err
		}
		f.original[full] = file
	}
	if said.SHA256 != "" && !file.unmaskedSHA256.Is(said.SHA256) {
		return file.Evidence, Refuse("evidence_digest_mismatch", "its evidence %.200q does not have the digest that it gave", said.Path)
	}
	return file.Evidence, nil
}

// outsideView returns where the runner has a file that the attempt has named by its own path for it.
func (f *Files) outsideView(full string) string {
	rest, inWork := strings.CutPrefix(full, f.SeenWork+"/")
	isOurs := func(dir string) bool { return strings.HasPrefix(full, dir+"/") }
	if f.SeenWork == "" || !inWork || slices.ContainsFunc([]string{f.Paths.Artifacts, f.Paths.Work, f.Paths.Deps, f.Paths.Scratch}, isOurs) {
		return full
	}
	return filepath.Join(f.Paths.Work, rest)
}

// fetch keeps a file from outside the artifact folder. A folder is only a claim.
func (f *Files) fetch(full string) (kept, error) {
	dir := ""
	name := ""
	for _, own := range []string{f.Paths.Artifacts, f.Paths.Work, f.Paths.Deps, f.Paths.Scratch} {
		if rest, inside := strings.CutPrefix(full+"/", own+"/"); inside && dir == "" {
			dir = own
			name = filepath.Clean(rest)
		}
	}
	if real, err := filepath.EvalSymlinks(full); !f.Confined && err == nil {
		dir = filepath.Dir(real)
		name = filepath.Base(real)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return kept{}, Refuse("evidence_missing", "its evidence %.200q does not exist in its folders", full)
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && info.IsDir() {
		return kept{Evidence: engine.Evidence{Name: filepath.Base(full), State: engine.Claimed}}, nil
	}
	as := filepath.Base(full)
	for i := 2; f.names[as]; i++ {
		as = fmt.Sprintf("%d/%s", i, filepath.Base(full))
	}
	f.names[as] = true
	file, err := f.copy(root, name, path.Join("evidence", as))
	file.Name = as
	if err != nil && !problem.IsFull(err) {
		if _, refused := errors.AsType[*Refusal](err); refused {
			return file, err
		}
		return file, Refuse("evidence_missing", "%v", err)
	}
	return file, err
}

func (f *Files) readJSON(item engine.Evidence) (content map[string]any, err error) {
	raw, err := document.ReadFile(filepath.Join(f.RunDir, item.Path))
	if err == nil {
		raw, err = document.Text(raw)
	}
	if err == nil {
		err = document.UnmarshalJSON(raw, &content)
	}
	return content, err
}
