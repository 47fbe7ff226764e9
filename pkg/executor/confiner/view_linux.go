package confiner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// namespaces makes a new process the only one in its view. Root needs no user namespace, and one would take its rights over other users' files.
func (v *View) namespaces(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWNS
	if v.Loopback {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	if hasCapability(unix.CAP_SYS_ADMIN) {
		return
	}
	attributes.Cloneflags |= unix.CLONE_NEWUSER
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN}
}

func hasCapability(capability int) bool {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{}
	return unix.Capget(&header, &sets[0]) == nil && sets[0].Effective&(1<<capability) != 0
}

// stepKind is in order of precedence: of several steps at one path, the last counts.
type stepKind int

const (
	showStep stepKind = iota
	hideStep
	writeStep
	mountStep
)

// step is one mount that the view is built from.
type step struct {
	kind stepKind
	Mount
	isFolder bool
	// tree is the mount before it is attached.
	tree int
}

func isUnder(dir, path string) bool { return strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/") }

// steps puts each mount after those of the folders above it, so that the most specific rule wins.
func (s *Sandbox) steps() (steps []*step) {
	for kind, paths := range [][]string{showStep: s.Readable, hideStep: s.Hidden, writeStep: s.Writable} {
		for _, path := range resolved(paths) {
			steps = append(steps, &step{
				kind: stepKind(kind),
				Mount: Mount{
					At:       path,
					From:     path,
					Writable: stepKind(kind) == writeStep,
				},
			})
		}
	}
	for _, m := range s.View.Mounts {
		if !m.IfFilled || isFolder(m.From) || slices.ContainsFunc(m.Lower, isFolder) {
			steps = append(steps, &step{kind: mountStep, Mount: m})
		}
	}
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Or(cmp.Compare(a.At+"/", b.At+"/"), int(b.kind-a.kind)) })
	steps = slices.CompactFunc(steps, func(a, b *step) bool { return a.At == b.At })
	var needed, above []*step
	for _, st := range steps {
		for len(above) > 0 && !isUnder(above[len(above)-1].At, st.At) {
			above = above[:len(above)-1]
		}
		isShownAlready := len(above) == 0 || above[len(above)-1].kind == showStep
		// The terminals and the shared memory are the view's own, and the other devices are Landlock's affair.
		if st.kind == showStep && isShownAlready || st.kind != mountStep && isUnder("/dev", st.At) && st.At != sharedMemory {
			continue
		}
		needed = append(needed, st)
		above = append(above, st)
	}
	return needed
}

const sharedMemory = "/dev/shm"

// enterView rebuilds the file system as the sandbox describes it. The process must be in a mount namespace of its own.
func (s *Sandbox) enterView() error {
	work, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	steps := s.steps()
	links := s.links()
	// Every source is opened before anything is covered up.
	for _, st := range steps {
		if err := st.open(s.View.Work); err != nil {
			return fmt.Errorf("cannot mount %s: %w", st.At, err)
		}
	}
	// Landlock does not cover chmod, and a read-only mount does.
	if err := setAttributes(unix.AT_FDCWD, "/", unix.MOUNT_ATTR_RDONLY); err != nil {
		return fmt.Errorf("cannot make the file system read-only: %w", err)
	}
	if !slices.ContainsFunc(steps, func(st *step) bool { return st.At == sharedMemory }) {
		_ = unix.Mount("tmpfs", sharedMemory, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777") // If that fails it stays read-only.
	}
	if err := ownTerminals(); err != nil {
		return fmt.Errorf("cannot mount terminals: %w", err)
	}
	if err := attach(steps); err != nil {
		return err
	}
	for name, real := range links {
		if _, err := os.Lstat(name); err != nil && os.MkdirAll(filepath.Dir(name), 0o755) == nil {
			_ = os.Symlink(real, name) // The real path is there in any case.
		}
	}
	for _, st := range steps {
		if st.kind == hideStep && st.isFolder {
			_ = unix.MountSetattr(
				st.tree,
				"",
				unix.AT_EMPTY_PATH,
				&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY},
			) // What is written there is lost anyway.
		}
		_ = unix.Close(st.tree)
	}
	if s.View.Loopback {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("cannot start the loopback: %w", err)
		}
	}
	return enterFolder(s.View.Seen(work))
}

// links maps each granted path that leads through a symbolic link to where it leads. The link itself may get covered up.
func (s *Sandbox) links() map[string]string {
	links := map[string]string{}
	for _, name := range slices.Concat(s.Readable, s.Writable) {
		if real, isThere := realPath(name); isThere && real != filepath.Clean(name) {
			links[filepath.Clean(name)] = real
		}
	}
	return links
}

func enterFolder(dir string) error {
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return os.Setenv("PWD", dir)
}

func (st *step) open(work string) (err error) {
	if st.kind == mountStep && st.Writable {
		if err := os.MkdirAll(st.From, 0o700); err != nil {
			return err
		}
	}
	info, err := os.Stat(st.From)
	if err != nil {
		return err
	}
	st.isFolder = info.IsDir()
	lower := slices.DeleteFunc(resolved(st.Lower), func(dir string) bool { return !isFolder(dir) })
	switch {
	case st.kind == hideStep && st.isFolder:
		st.tree, err = newFileSystem("tmpfs", "mode=755")
	case st.kind == hideStep:
		// A device on a mount that allows none cannot be opened.
		st.tree, err = clone(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case len(lower) > 0:
		st.tree, err = overlay(st.From, lower, work)
		// The last is the user's own, which cannot be a layer if something is mounted inside it. It only saves time.
		if err != nil && st.Borrows && lower[len(lower)-1] == resolvedOrSame(st.Lower[len(st.Lower)-1]) {
			st.Lower = lower[:len(lower)-1]
			st.Borrows = false
			return st.open(work)
		}
	case st.Writable:
		st.tree, err = clone(st.From, 0)
	default:
		st.tree, err = clone(st.From, unix.MOUNT_ATTR_RDONLY)
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func resolvedOrSame(path string) string { return append(resolved([]string{path}), path)[0] }

func setAttributes(dir int, path string, attributes uint64) error {
	return unix.MountSetattr(dir, path, unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: attributes})
}

func clone(path string, attributes uint64) (tree int, err error) {
	tree, err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil || attributes == 0 {
		return tree, err
	}
	return tree, setAttributes(tree, "", attributes)
}

func newFileSystem(kind string, options ...string) (tree int, err error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(context)
	for _, option := range options {
		if key, value, hasValue := strings.Cut(option, "="); hasValue {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return 0, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return 0, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
}

// overlay names its folders by descriptor, which needs no escaping and keeps the options short.
func overlay(upper string, lower []string, work string) (tree int, err error) {
	own, err := os.MkdirTemp(work, "")
	if err != nil {
		return 0, err
	}
	var names []string
	for _, dir := range append([]string{upper, own}, lower...) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
		names = append(names, fmt.Sprint("/proc/self/fd/", fd))
	}
	// Without "volatile", unmounting would sync the whole disk.
	return newFileSystem("overlay", "upperdir="+names[0], "workdir="+names[1], "lowerdir="+strings.Join(names[2:], ":"), "userxattr", "volatile")
}

func attach(steps []*step) error {
	for i, st := range steps {
		_, err := os.Lstat(st.At)
		holdsNext := i+1 < len(steps) && isUnder(st.At, steps[i+1].At)
		if st.kind == hideStep && errors.Is(err, fs.ErrNotExist) && !holdsNext {
			continue
		}
		if err != nil {
			err = makeMountPoint(st.At, st.isFolder)
		}
		if err == nil {
			err = unix.MoveMount(st.tree, "", unix.AT_FDCWD, st.At, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		if err != nil {
			return fmt.Errorf("cannot mount %s: %w", st.At, err)
		}
	}
	return nil
}

func makeMountPoint(path string, isFolder bool) error {
	if isFolder {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// ownTerminals lets the command make pseudo-terminals, and reach none of the user's.
func ownTerminals() error {
	if !isFolder("/dev/pts") {
		return nil
	}
	if err := unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=600"); err != nil {
		return err
	}
	if info, err := os.Lstat("/dev/ptmx"); err == nil && info.Mode()&fs.ModeSymlink == 0 {
		return unix.Mount("/dev/pts/ptmx", "/dev/ptmx", "", unix.MS_BIND, "")
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
