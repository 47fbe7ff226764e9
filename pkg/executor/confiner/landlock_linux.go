package confiner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The first Landlock versions that stop truncation, and TCP.
const filesABI, networkABI = 3, 4

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// CanConfine says why this machine cannot enforce a sandbox, or returns nil.
func CanConfine(network bool) error {
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case err != nil || abi < filesABI:
		return fmt.Errorf("the sandbox needs Landlock, enabled in Linux 6.2 or later")
	case !network && abi < networkABI:
		return fmt.Errorf("a sandbox without network needs the Landlock of Linux 6.7 or later")
	}
	return nil
}

func (s *Sandbox) enforce() error {
	// Raw disks would give root every hidden file.
	hidden := resolved(append(s.Hidden, "/dev"))
	readable := s.Readable
	writable := append(s.Writable, devices...)
	if s.View != nil {
		// The view has done the hiding, and its terminals and shared memory are its own.
		hidden = []string{"/dev"}
		readable = nil
		writable = append(writable, "/dev/pts", "/dev/ptmx", "/dev/tty", sharedMemory)
		for _, m := range s.View.Mounts {
			if m.Writable {
				writable = append(writable, m.At)
			}
		}
	}
	var rules []landlock.Rule
	for _, root := range resolved(append(readable, "/")) {
		rules = append(rules, grant(root, hidden, landlock.RODirs, landlock.ROFiles)...)
	}
	for _, root := range resolved(writable) {
		// A path that is granted by its own name, is no longer hidden.
		others := slices.DeleteFunc(slices.Clone(hidden), func(h string) bool { return h == root })
		rules = append(rules, grant(root, others, writableDirs, writableFiles)...)
	}
	all := landlock.V11
	config := landlock.Config{HandledAccessFS: all.HandledAccessFS, Scoped: all.Scoped}
	switch {
	case s.View != nil && s.View.Loopback:
	case !s.Network:
		config.HandledAccessNet = all.HandledAccessNet
	case len(s.ClosedPorts) > 0:
		config.HandledAccessNet = ll.AccessNetConnectTCP
		rules = append(rules, portsExcept(s.ClosedPorts)...)
	}
	// CanConfine has checked for what is promised; best effort adds what newer kernels can.
	if err := config.BestEffort().Restrict(rules...); err != nil || config.HandledAccessNet == 0 {
		return err
	}
	return refuseTCPLookalikes()
}

// portsExcept names every other port, as Landlock only allows.
func portsExcept(closed []uint16) (rules []landlock.Rule) {
	for port := range 1 << 16 {
		if !slices.Contains(closed, uint16(port)) {
			rules = append(rules, landlock.ConnectTCP(uint16(port)))
		}
	}
	return rules
}

// dropCapabilities leaves root only its rights over files, which Landlock bounds. With the
// rest it could read the runner's environment. It acts on the thread that init runs and execs on.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}

func writableDirs(paths ...string) landlock.FSRule {
	rights := landlock.V11.HandledAccessFS &^ (ll.AccessFSMakeBlock | ll.AccessFSMakeChar)
	return landlock.PathAccess(rights, paths...)
}

func writableFiles(paths ...string) landlock.FSRule {
	return landlock.RWFiles(paths...).WithIoctlDev().WithResolveUnix()
}

func resolved(paths []string) (real []string) {
	for _, path := range paths {
		if path, isThere := realPath(path); isThere {
			real = append(real, path)
		}
	}
	return real
}

// realPath asks the kernel first. Most paths have no link in them or are not there, which one call shows sooner than one for each folder on the way.
func realPath(path string) (real string, isThere bool) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == nil {
		_ = unix.Close(fd)
		return filepath.Clean(path), true
	}
	if errors.Is(err, unix.ENOENT) {
		return "", false
	}
	real, err = filepath.EvalSymlinks(path)
	return real, err == nil
}

// grant allows path but for what is hidden in it. Landlock only allows, so a
// folder with something hidden inside is granted entry by entry.
func grant(path string, hidden []string, dirs, files func(...string) landlock.FSRule) (rules []landlock.Rule) {
	info, err := os.Lstat(path)
	switch {
	case err != nil || info.Mode()&os.ModeSymlink != 0 || slices.Contains(hidden, path):
		return nil
	case !info.IsDir():
		return []landlock.Rule{files(path).IgnoreIfMissing()}
	case !slices.ContainsFunc(hidden, func(h string) bool { return strings.HasPrefix(h, strings.TrimSuffix(path, "/")+"/") }):
		return []landlock.Rule{dirs(path).IgnoreIfMissing()}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		rules = append(rules, grant(filepath.Join(path, entry.Name()), hidden, dirs, files)...)
	}
	return rules
}
