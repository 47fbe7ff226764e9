package runner

import (
	"context"
	"os"
	"strconv"
	"syscall"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

func (s *session) freshName() string { return s.temp(strconv.FormatInt(s.serial.Add(1), 10)) }

// enter gives the job its private folders, which leave removes. Making and removing one is a tenth of a plain command's cost.
func (j *job) enter(ctx context.Context, dir string) (err error) {
	j.ctx, j.root = ctx, j.freshName()
	select {
	case j.order.Paths.Scratch = <-j.spareFolders:
	default:
		j.order.Paths.Scratch = j.freshName()
		err = os.Mkdir(j.order.Paths.Scratch, 0o700)
	}
	j.files = &guard.Files{RunDir: j.dir, Dir: dir, Paths: j.order.Paths, Confined: j.confined, Mask: j.mask}
	j.workspaces = j.newWorkspaces()
	if err == nil && (j.repo != nil || j.remote != nil || j.confined || len(j.node.Checks) > 0) {
		err = os.Mkdir(j.root, 0o700)
	}
	return err
}

// leave keeps an unused scratch folder under a name that no earlier command knows. A sandbox's grant would follow it there.
func (j *job) leave() {
	j.closeWorkspace()
	_ = durable.RemoveAll(j.root)
	scratch := j.order.Paths.Scratch
	if spare := j.freshName(); !j.confined && syscall.Rename(scratch, spare) == nil {
		if scratch = spare; isUnused(spare) {
			select {
			case j.spareFolders <- spare:
				return
			default:
			}
		}
	}
	_ = durable.RemoveAll(scratch)
}

func isUnused(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.Mode() == os.ModeDir|0o700 && durable.IsEmptyFolder(dir)
}
