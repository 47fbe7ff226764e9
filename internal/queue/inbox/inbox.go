// Package inbox runs the contracts that are dropped in a folder, each exactly once.
//
// An entry is claimed by renaming it into .tau/claims/<id>/, and filed by
// renaming it into done/, blocked/, waiting/ or rejected/. Both happen under
// the inbox's lock. .tau/todo/<id> exists while a claim needs a watcher.
package inbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
)

// Where entries end.
const (
	Done     = "done"
	Blocked  = "blocked"
	Waiting  = "waiting"
	Rejected = "rejected"
)

var trays = []string{Done, Blocked, Waiting, Rejected}

// What is put beside a filed entry.
const receiptSuffix, diagnosticsSuffix = ".receipt.json", ".diagnostics.json"

// Inbox is the absolute path of an inbox.
type Inbox string

func (in Inbox) path(parts ...string) string {
	return filepath.Join(string(in), filepath.Join(parts...))
}

func (in Inbox) state(parts ...string) string { return in.path(".tau", filepath.Join(parts...)) }

// prepare makes the inbox's folders, which may have been replaced since the last scan.
func (in Inbox) prepare(allowShared bool) error {
	if err := os.MkdirAll(string(in), 0o700); err != nil {
		return err
	}
	if !allowShared {
		if err := in.checkPrivate(); err != nil {
			return err
		}
	}
	for _, name := range []string{"claims", "todo", "submitted"} {
		if err := os.MkdirAll(in.state(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (in Inbox) checkPrivate() error {
	info, err := os.Stat(string(in))
	if err != nil {
		return err
	}
	const why = "and whoever writes to an inbox runs commands as you"
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Getuid() && owner != 0 {
		return problem.New(problem.Invalid, "inbox_insecure", "use a folder of your own, or pass --allow-shared", "another user owns %s, %s", in, why)
	}
	if info.Mode().Perm()&0o022 != 0 {
		return problem.New(problem.Invalid, "inbox_insecure", shellword.Join("chmod", "go-w", string(in))+", or pass --allow-shared",
			"other users can write to %s, %s", in, why)
	}
	return nil
}

// The inbox's locks: one for putting entries in and taking them, and one for choosing names in the trays.
const entriesLock, traysLock = "lock", "trays-lock"

// locked calls do while nobody else holds the lock.
func (in Inbox) locked(name string, do func() error) error {
	lock := flock.New(in.state(name))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

// freePath is name in dir or, if that or a report on it is there already, name with a mark.
func freePath(dir, name, mark string) string {
	extension := filepath.Ext(name)
	// The longest suffix must still fit a file name.
	stem := strings.TrimSuffix(name, extension)
	stem = strings.ToValidUTF8(stem[:min(len(stem), 180)], "_")
	path := filepath.Join(dir, stem+extension)
	for n := 1; durable.Exists(path) || durable.Exists(path+receiptSuffix) || durable.Exists(path+diagnosticsSuffix); n++ {
		path = filepath.Join(dir, stem+"-"+mark+strings.TrimPrefix(fmt.Sprintf("-%d", n), "-1")+extension)
	}
	return path
}
