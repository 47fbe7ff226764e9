package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// touches is all that can come before a change to a file. Opening counts, as a write to mapped memory has no event.
const touches = unix.FAN_OPEN | unix.FAN_MODIFY | unix.FAN_ATTRIB

// mostWatched bounds the kernel's memory for one slot. Further files are looked at each time.
const mostWatched = 100_000

// watch has the kernel say which files of a slot have been touched. A nil one vouches for nothing.
//
// It marks each file, as a mark on a folder would miss a write through another hard link. It uses fanotify,
// because inotify's marks are rationed together with those of the user's editor.
type watch struct {
	// file closes the descriptor once nothing has the watch.
	file       *os.File
	descriptor int

	mu sync.Mutex
	// nodes has the files that were ever marked, by their handles.
	nodes map[string]*node
	// isFull is set once the kernel or the file system has refused a mark.
	isFull bool
}

// newWatch returns nil where there can be none, as in Docker.
func newWatch() *watch {
	descriptor, err := unix.FanotifyInit(unix.FAN_REPORT_FID|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY)
	if err != nil {
		return nil
	}
	return &watch{file: os.NewFile(uintptr(descriptor), "fanotify"), descriptor: descriptor, nodes: map[string]*node{}}
}

func (w *watch) vouchesFor(n *node) bool { return w != nil && n.vouchedBy == w }

// add watches the entry of an open folder. The caller must then see that it matches, or replace the node.
func (w *watch) add(folder int, n *node) {
	if w == nil || w.vouchesFor(n) || !w.hasRoom() {
		return
	}
	handle, _, err := unix.NameToHandleAt(folder, n.Name, 0)
	if err == nil {
		err = unix.FanotifyMark(w.descriptor, unix.FAN_MARK_ADD|unix.FAN_MARK_DONT_FOLLOW, touches, folder, n.Name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.isFull = w.isFull || !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES)
		return
	}
	// A handle stands for one node, so a hard link that a command has made gets none.
	key := string(handle.Bytes())
	if owner := w.nodes[key]; owner == nil || owner == n {
		w.nodes[key] = n
		n.vouchedBy = w
	}
}

func (w *watch) hasRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.isFull && len(w.nodes) < mostWatched
}

// catchUp stops vouching for the files that have been touched. It reports false if it cannot tell which those are.
func (w *watch) catchUp() bool {
	buffer := make([]byte, 64<<10)
	for {
		size, err := unix.Read(w.descriptor, buffer)
		if err != nil {
			return errors.Is(err, unix.EAGAIN)
		}
		for events := bytes.NewReader(buffer[:size]); events.Len() > 0; {
			handle, err := readHandle(events)
			touched := w.nodes[handle]
			if err != nil || touched == nil {
				return false
			}
			touched.vouchedBy = nil
		}
	}
}

// fileEvent is the start of an event with a file's handle, as fanotify(7) describes it.
type fileEvent struct {
	unix.FanotifyEventMetadata
	InfoType, _ uint8
	InfoBytes   uint16
	FileSystem  [2]int32
	HandleBytes uint32
	HandleType  int32
}

// readHandle fails for the event that says that others were lost, which has no handle.
func readHandle(events *bytes.Reader) (string, error) {
	var event fileEvent
	if err := binary.Read(events, binary.NativeEndian, &event); err != nil {
		return "", err
	}
	if event.Mask&unix.FAN_Q_OVERFLOW != 0 || event.InfoType != unix.FAN_EVENT_INFO_TYPE_FID {
		return "", errors.New("events were lost")
	}
	rest := make([]byte, int(event.Event_len)-binary.Size(event))
	_, err := io.ReadFull(events, rest)
	return string(rest[:event.HandleBytes]), err
}

func (w *watch) close() { _ = w.file.Close() }
