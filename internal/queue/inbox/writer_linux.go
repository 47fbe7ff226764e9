package inbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

// openForWriting catches an upload that has stalled: Linux refuses a read lease while any process can still write.
func openForWriting(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var where unix.Statfs_t
	if unix.Fstatfs(fd, &where) != nil || where.Type == unix.NFS_SUPER_MAGIC || uint32(where.Type) == unix.SMB2_SUPER_MAGIC ||
		uint32(where.Type) == unix.CIFS_SUPER_MAGIC {
		return false // These refuse leases for reasons of their own.
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}
