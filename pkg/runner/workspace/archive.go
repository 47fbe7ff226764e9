package workspace

import (
	"os"
	"path/filepath"
	"strconv"
)

// A snapshot keeps its tree as an archive, which takes a third of a copy's time to write. The tree itself becomes the first slot.
const (
	archiveName = "archive"
	// smallFilesName holds the contents of the small files, and the targets of links, one after another.
	smallFilesName = "small"
)

// packed is what an archive has of a file, a link or a folder.
type packed struct {
	// Mode has the kind and the permissions, as stat gives them.
	Mode     uint32
	Modified int64
	Size     int64
	// At is where a small file starts among the others, or the number of a large one.
	At int64
}

// isLarge reports whether the content is a file of its own, whose blocks some file systems can share with a copy.
func (p *packed) isLarge() bool { return p.Size > mostCopiedByHand }

func (p *packed) permissions() uint32 { return p.Mode & permissionBits }

// archive is an archive that is open, to be written or to be read.
type archive struct {
	dir   string
	small *os.File
}

func openArchive(snapshotDir string, flags int) (*archive, error) {
	dir := filepath.Join(snapshotDir, archiveName)
	small, err := os.OpenFile(filepath.Join(dir, smallFilesName), flags, 0o600)
	return &archive{dir, small}, err
}

func (a *archive) large(p *packed) place {
	return placeOf(filepath.Join(a.dir, strconv.FormatInt(p.At, 10)))
}

func (a *archive) readSmall(p *packed) ([]byte, error) {
	content := make([]byte, p.Size)
	_, err := a.small.ReadAt(content, p.At)
	return content, err
}
