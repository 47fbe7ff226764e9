package attempt

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// Earlier is an accepted attempt of another run.
type Earlier struct {
	RunID, RunDir string
	// Dir is its folder, from RunDir. Commit is "" if it made none.
	Dir, Commit string
	Result      *engine.Result
}

// reuse makes the earlier result this attempt's, with copies of its files, if its checks still pass.
func (a *Attempt) reuse(ctx context.Context, result *engine.Result) error {
	err := guard.Apply(result, a.takeEarlier(ctx, result))
	if result.Refused {
		result.Change = nil
		result.Total = nil
	}
	return errors.Join(ctx.Err(), err, a.files.Sync())
}

func (a *Attempt) takeEarlier(ctx context.Context, result *engine.Result) error {
	if err := a.loop.awaitRecord(ctx); err != nil {
		return err
	}
	var taken engine.Result
	if err := document.UnmarshalJSON(contract.JSON(a.Earlier.Result), &taken); err != nil {
		return err
	}
	taken.Checks = nil
	taken.Supporting = nil
	taken.Questions = nil
	taken.ReusedFrom = a.Earlier.RunID
	var items []*engine.Evidence
	for i := range taken.Evidence {
		items = append(items, &taken.Evidence[i])
	}
	if taken.Change != nil {
		taken.Change.Before = a.Tip
		items = append(items, taken.Change.Patch)
	}
	for _, item := range items {
		if err := a.Earlier.copyEvidence(item, a.files); err != nil {
			return err
		}
	}
	*result = taken
	a.change.graded = cmp.Or(a.Earlier.Commit, a.Tip)
	if err := a.layOut(); err != nil {
		return err
	}
	return a.checks.run(ctx, result)
}

// copyEvidence keeps a copy of a file, and points the item at it.
func (e *Earlier) copyEvidence(item *engine.Evidence, files *guard.Files) error {
	if item == nil || item.State != engine.Verified {
		return nil
	}
	original := filepath.Join(e.RunDir, item.Path)
	kept, err := files.Keep(strings.TrimPrefix(item.Path, e.Dir+"/"), func(w io.Writer) error {
		f, err := os.Open(original)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.Copy(w, f)
		return err
	})
	if err != nil || kept.SHA256 != item.SHA256 {
		return guard.Refuse("evidence_changed", "%s of the parent run cannot be reused as it was: repair this node", item.Path)
	}
	item.Path = kept.Path
	info, err := os.Stat(original)
	if err != nil {
		return err
	}
	return os.Chmod(filepath.Join(files.RunDir, kept.Path), info.Mode())
}
