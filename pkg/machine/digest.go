package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/home"
)

// ownDigest is the program's SHA-256. Hashing it takes longer than a small run, so it is kept until the file changes.
func ownDigest(self string, dir home.Home) digest.Sum {
	var stat unix.Stat_t
	unknown := unix.Stat(self, &stat)
	stamp := fmt.Sprintln(self, stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano())
	kept := dir.Path("cache", filepath.Base(self)+".sha256")
	text, _ := os.ReadFile(kept)
	written, same := strings.CutPrefix(string(text), stamp)
	sha256, _ := digest.Parse(written)
	if same && !sha256.IsZero() && unknown == nil {
		return sha256
	}
	sha256, _ = digest.OfFile(self)
	if os.MkdirAll(filepath.Dir(kept), 0o700) == nil {
		_ = os.WriteFile(kept, []byte(stamp+sha256.String()), 0o600) // If this fails, the next run hashes it again.
	}
	return sha256
}
