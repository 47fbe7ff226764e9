package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// place is a name in an open folder, which spares the kernel the walk along its whole path.
type place struct {
	folder     int
	name, path string
}

func placeOf(path string) place { return place{unix.AT_FDCWD, path, path} }

func (p place) openDescriptor(flags int, mode uint32) (int, error) {
	fd, err := unix.Openat(p.folder, p.name, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW, mode)
	return fd, p.failure("open", err)
}

func (p place) open(flags int, mode uint32) (*os.File, error) {
	fd, err := p.openDescriptor(flags, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.path), nil
}

func (p place) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(p.folder, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, p.failure("lstat", err)
}

// setTime returns how the file looks afterwards.
func (p place) setTime(at unix.Timespec) (stat unix.Stat_t, err error) {
	if err := unix.UtimesNanoAt(p.folder, p.name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stat, p.failure("utimes", err)
	}
	return p.stat()
}

// finish gives a new file its time, and the permissions that the umask has withheld. It returns how the file looks afterwards.
func (p place) finish(mode uint32, modified unix.Timespec) (unix.Stat_t, error) {
	stat, err := p.setTime(modified)
	if err != nil || mode&unix.S_IFMT != unix.S_IFREG || permissionsOf(&stat) == mode&permissionBits {
		return stat, err
	}
	if err := unix.Fchmodat(p.folder, p.name, mode&permissionBits, 0); err != nil {
		return stat, p.failure("chmod", err)
	}
	return p.stat()
}

func (p place) failure(operation string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: p.path, Err: err}
}

func inFolder(folder *os.File, name string) place {
	return place{int(folder.Fd()), name, folder.Name() + "/" + name}
}

// createFlags make a file that must be new.
const createFlags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL

// descriptor is an open file without os.File, whose upkeep would be a tenth of the time for a small one.
type descriptor int

func (d descriptor) Read(to []byte) (int, error) {
	count, err := unix.Read(int(d), to)
	if count == 0 && err == nil {
		return 0, io.EOF
	}
	return max(count, 0), err
}

// read returns the first bytes of a file, which must have that many.
func (p place) read(size int64) ([]byte, error) {
	fd, err := p.openDescriptor(unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	content := make([]byte, size)
	_, err = io.ReadFull(descriptor(fd), content)
	return content, p.failure("read", err)
}

// write makes a new file.
func (p place) write(content []byte, permissions uint32) error {
	fd, err := p.openDescriptor(createFlags, permissions)
	if err != nil {
		return err
	}
	for written := 0; len(content) > 0 && err == nil; content = content[max(written, 0):] {
		written, err = unix.Write(fd, content)
	}
	return p.failure("write", errors.Join(err, unix.Close(fd)))
}

// list opens a folder and reads its entries.
func (p place) list() (*os.File, []fs.DirEntry, error) {
	folder, err := p.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, nil, err
	}
	entries, err := folder.ReadDir(0)
	if err != nil {
		_ = folder.Close()
	}
	return folder, entries, err
}

// makeFolder gives a new folder its permissions only once it is filled, as they may forbid that.
func (p place) makeFolder(permissions uint32, fill func(folder *os.File) error) error {
	if err := unix.Mkdirat(p.folder, p.name, 0o700); err != nil {
		return p.failure("mkdir", err)
	}
	folder, err := p.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := fill(folder); err != nil {
		return err
	}
	return folder.Chmod(fs.FileMode(permissions))
}
