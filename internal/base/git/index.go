package git

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/durable"
)

// indexSignature starts an index of version 2, the only one that worktrees have. gitformat-index(5) describes it.
const indexSignature = "DIRC\x00\x00\x00\x02"

// Where an entry has its fields. Each is 32 bits, but for the two times, which have their nanoseconds after them.
const (
	changedAt  = 0
	modifiedAt = 8
	deviceAt   = 16
	inodeAt    = 20
	modeAt     = 24
	userAt     = 28
	groupAt    = 32
	idAt       = 40
)

// flagBytes lie between an entry's id and its path.
const flagBytes = 2

// assumedUnchanged is the bit, in the first of those, that keeps git from looking at a file.
const assumedUnchanged = 0x80

// longestCountedPath is the most that their last bits can say of the path's length.
const longestCountedPath = 0xfff

const writeBytes = 64 << 10

var errBadIndex = errors.New("it is no git index of version 2")

// Index is git's list of a worktree's files, with how each looked when it was last known to be unchanged.
//
// It is edited as bytes. Git learns of a copied file only by reading it, and it and go-git both rebuild every entry to change one.
type Index struct {
	format objectFormat
	// entries are in the order of their paths.
	entries [][]byte
	// extensions are caches, which hold only while the entries name the same objects.
	extensions []byte
}

// ReadIndex reads the index of a worktree of this repository.
func (r *Repo) ReadIndex(name string) (*Index, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	index := &Index{format: r.objectFormat}
	if err := index.parse(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return index, nil
}

// indexOf returns an index of the new sides of some entries, none of which is in the worktree yet.
func indexOf(format objectFormat, entries []Entry) (*Index, error) {
	x := &Index{format: format}
	for _, e := range entries {
		entry := make([]byte, x.entryBytes(len(e.Path)))
		mode, modeErr := strconv.ParseUint(e.NewMode, 8, 32)
		_, idErr := hex.Decode(entry[idAt:x.flagsAt()], []byte(e.NewID))
		if err := errors.Join(modeErr, idErr); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(entry[modeAt:], uint32(mode))
		binary.BigEndian.PutUint16(entry[x.flagsAt():], uint16(min(len(e.Path), longestCountedPath))) //nolint:gosec // It has 12 bits.
		copy(entry[x.pathAt():], e.Path)
		x.entries = append(x.entries, entry)
	}
	slices.SortFunc(x.entries, func(a, b []byte) int { return bytes.Compare(x.pathOf(a), x.pathOf(b)) })
	return x, nil
}

// entryBytes includes the one to eight zero bytes that bring an entry to a multiple of eight.
func (x *Index) entryBytes(pathBytes int) int { return (x.pathAt() + pathBytes + 8) &^ 7 }

func (x *Index) parse(data []byte) error {
	rest, isKnown := bytes.CutPrefix(data, []byte(indexSignature))
	if !isKnown || len(rest) < 4+x.format.idBytes() {
		return errBadIndex
	}
	count := binary.BigEndian.Uint32(rest)
	rest = rest[4 : len(rest)-x.format.idBytes()]
	for range count {
		pathBytes := bytes.IndexByte(rest[min(x.pathAt(), len(rest)):], 0)
		size := x.entryBytes(pathBytes)
		if pathBytes < 0 || size > len(rest) {
			return errBadIndex
		}
		x.entries = append(x.entries, rest[:size])
		rest = rest[size:]
	}
	x.extensions = rest
	return nil
}

func (x *Index) flagsAt() int { return idAt + x.format.idBytes() }

func (x *Index) pathAt() int { return x.flagsAt() + flagBytes }

func (x *Index) pathOf(entry []byte) []byte { return bytes.TrimRight(entry[x.pathAt():], "\x00") }

// find returns where the entry of a path is, or would be.
func (x *Index) find(path []byte) (at int, found bool) {
	return slices.BinarySearchFunc(x.entries, path, func(entry, path []byte) int {
		return bytes.Compare(x.pathOf(entry), path)
	})
}

// write puts out the index as its file has it.
func (x *Index) write(to io.Writer) error {
	sum := x.format.newHash()
	// The buffer keeps its first error for Flush.
	body := bufio.NewWriterSize(io.MultiWriter(to, sum), writeBytes)
	_, _ = body.Write(binary.BigEndian.AppendUint32([]byte(indexSignature), uint32(len(x.entries))))
	for _, entry := range x.entries {
		_, _ = body.Write(entry)
	}
	_, _ = body.Write(x.extensions)
	if err := body.Flush(); err != nil {
		return err
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

// Save writes the index to a file.
func (x *Index) Save(name string) error { return durable.ReplaceUnsynced(name, x.write) }

// Tracked is one entry of an index.
type Tracked struct{ Path, Mode, ID string }

// Tracked lists the entries.
func (x *Index) Tracked() []Tracked {
	all := make([]Tracked, len(x.entries))
	for i, entry := range x.entries {
		all[i] = Tracked{
			Path: string(x.pathOf(entry)),
			Mode: strconv.FormatUint(uint64(binary.BigEndian.Uint32(entry[modeAt:])), 8),
			ID:   hex.EncodeToString(entry[idAt : idAt+x.format.idBytes()]),
		}
	}
	return all
}

// Has reports whether a file is tracked.
func (x *Index) Has(path string) bool {
	_, found := x.find([]byte(path))
	return found
}

// NoteCopy says that a file has been replaced by a copy with the same content and time. Different paths may be noted at once.
func (x *Index) NoteCopy(path string, stat *unix.Stat_t) {
	if at, found := x.find([]byte(path)); found {
		noteIdentity(x.entries[at], stat)
	}
}

// NoteTime says that only the time of a file has changed. Different paths may be noted at once.
func (x *Index) NoteTime(path string, stat *unix.Stat_t) {
	if at, found := x.find([]byte(path)); found {
		noteIdentity(x.entries[at], stat)
		putTime(x.entries[at][modifiedAt:], stat.Mtim)
	}
}

func noteIdentity(entry []byte, stat *unix.Stat_t) {
	putTime(entry[changedAt:], stat.Ctim)
	binary.BigEndian.PutUint32(entry[deviceAt:], uint32(stat.Dev))
	binary.BigEndian.PutUint32(entry[inodeAt:], uint32(stat.Ino))
	binary.BigEndian.PutUint32(entry[userAt:], stat.Uid)
	binary.BigEndian.PutUint32(entry[groupAt:], stat.Gid)
}

func putTime(field []byte, at unix.Timespec) {
	binary.BigEndian.PutUint32(field, uint32(at.Sec))
	binary.BigEndian.PutUint32(field[4:], uint32(at.Nsec))
}

// assumeUnchanged has git skip the files in the given folders, and no others. It reports whether that alters the index.
func (x *Index) assumeUnchanged(folders map[string]bool) (altered bool) {
	for _, entry := range x.entries {
		path := x.pathOf(entry)
		folder := path[:bytes.LastIndexByte(path, '/')+1]
		if folders[string(folder)] != x.isAssumedUnchanged(entry) {
			entry[x.flagsAt()] ^= assumedUnchanged
			altered = true
		}
	}
	return altered
}

func (x *Index) isAssumedUnchanged(entry []byte) bool {
	return entry[x.flagsAt()]&assumedUnchanged != 0
}

// doubtLateEdits makes git read the files that have changed within the second in which they were noted, and reports whether any has.
// Git may compare only whole seconds, and would then miss an edit that keeps a file's size and time, as `cp -p` can.
func (x *Index) doubtLateEdits(top string) (found bool) {
	secondOf := func(entry []byte) uint32 { return binary.BigEndian.Uint32(entry[changedAt:]) }
	// An edit comes after all that has been noted, so it cannot fall in an earlier second.
	var latest uint32
	for _, entry := range x.entries {
		latest = max(latest, secondOf(entry))
	}
	for _, entry := range x.entries {
		var stat unix.Stat_t
		if secondOf(entry) != latest || x.isAssumedUnchanged(entry) || unix.Lstat(top+"/"+string(x.pathOf(entry)), &stat) != nil {
			continue
		}
		if uint32(stat.Ctim.Nsec) != binary.BigEndian.Uint32(entry[changedAt+4:]) {
			putTime(entry[changedAt:], unix.Timespec{})
			found = true
		}
	}
	return found
}

// with returns an index in which the entries of another have been added, or have taken the place of its own.
func (x *Index) with(other *Index) *Index {
	joined := &Index{format: x.format}
	done := 0
	for _, entry := range other.entries {
		at, found := x.find(x.pathOf(entry))
		joined.entries = append(joined.entries, x.entries[done:at]...)
		joined.entries = append(joined.entries, entry)
		done = at
		if found {
			done++
		}
	}
	joined.entries = append(joined.entries, x.entries[done:]...)
	return joined
}

// where returns an index of the entries for whose paths keep holds.
func (x *Index) where(keep func(path []byte) bool) *Index {
	part := &Index{format: x.format}
	for _, entry := range x.entries {
		if keep(x.pathOf(entry)) {
			part.entries = append(part.entries, entry)
		}
	}
	return part
}
