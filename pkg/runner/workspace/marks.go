package workspace

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// owner is whose a file is.
type owner struct{ user, group uint32 }

func ownerOf(stat *unix.Stat_t) owner { return owner{stat.Uid, stat.Gid} }

// attributesOf lists the extended attributes that a command may have given a file. Those of the system itself are left out.
func attributesOf(path string) []string {
	size, _ := unix.Llistxattr(path, nil) // Some file systems have none.
	if size <= 0 {
		return nil
	}
	names := make([]byte, size)
	size, _ = unix.Llistxattr(path, names)
	return slices.DeleteFunc(strings.Split(string(names[:max(size, 0)]), "\x00"), func(name string) bool {
		return !strings.HasPrefix(name, "user.")
	})
}

// unmark takes from an open folder what no new one would have: another owner, and extended attributes.
func unmark(fd int, path string, is, usual owner) (err error) {
	if is != usual {
		err = unix.Fchown(fd, int(usual.user), int(usual.group))
	}
	for _, name := range attributesOf(path) {
		err = errors.Join(err, unix.Fremovexattr(fd, name))
	}
	return placeOf(path).failure("restore", err)
}
