package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tau-run/tau-run/internal/base/durable"
)

// Each admitted commit is a pack, and each pack slows every call of git. So a process joins the small ones that it has added itself.
const (
	packsPerJoin    = 32
	mostJoinedBytes = 1 << 20
)

// ownPacks has those that are still to be joined, as paths without an ending, by their repositories.
var ownPacks = struct {
	sync.Mutex
	byRepository map[string][]string
}{byRepository: map[string][]string{}}

func (r *Repo) packPath(id string) string { return filepath.Join(r.Dir, "objects", "pack", "pack-"+id) }

// notePack is for a pack to which a ref leads. A failure to join only costs time.
func (r *Repo) notePack(ctx context.Context, pack string) {
	ownPacks.Lock()
	packs := append(ownPacks.byRepository[r.Dir], pack)
	ownPacks.byRepository[r.Dir] = packs
	isDue := len(packs) >= packsPerJoin
	if isDue {
		delete(ownPacks.byRepository, r.Dir)
	}
	ownPacks.Unlock()
	if !isDue {
		return
	}
	if joined := r.joinPacks(ctx, packs); joined != "" {
		r.notePack(ctx, joined)
	}
}

// joinPacks replaces packs with one that has all their objects, and returns that, or "".
func (r *Repo) joinPacks(ctx context.Context, packs []string) string {
	folder := filepath.Dir(r.packPath(""))
	slices.Sort(packs)
	packs = slices.DeleteFunc(slices.Compact(packs), func(pack string) bool { return !mayBeJoined(pack) })
	// An index of several packs would name those that are gone. Git's own maintenance is at work in such a repository.
	if len(packs) < 2 || durable.Exists(filepath.Join(folder, "multi-pack-index")) || durable.Exists(filepath.Join(folder, "multi-pack-index.d")) {
		return ""
	}
	c := r.shared()
	c.config = append(c.config, "pack.packSizeLimit=0")
	// Given the packs themselves, git would walk all the history behind their commits.
	for _, pack := range packs {
		ids, err := r.objectsIn(ctx, pack)
		if err != nil {
			return ""
		}
		c.stdin += ids
	}
	id, err := c.run(ctx, "pack-objects", "--quiet", filepath.Join(folder, "pack"))
	if err != nil || !objectID.MatchString(id) || durable.Sync(folder) != nil {
		return ""
	}
	joined := r.packPath(id)
	for _, pack := range slices.DeleteFunc(packs, func(pack string) bool { return pack == joined }) {
		// Git finds a pack by its index.
		for _, ending := range []string{".idx", ".pack", ".rev"} {
			_ = os.Remove(pack + ending) // A pack that stays only repeats objects.
		}
	}
	return joined
}

// objectsIn returns the ids of a pack's objects, one a line.
func (r *Repo) objectsIn(ctx context.Context, pack string) (string, error) {
	index, err := os.Open(pack + ".idx")
	if err != nil {
		return "", err
	}
	defer index.Close()
	c := r.shared()
	c.input = index
	listing, err := c.run(ctx, "show-index", "--object-format="+string(r.objectFormat))
	var ids strings.Builder
	for line := range strings.Lines(listing) {
		// The id follows the offset.
		ids.WriteString(strings.Fields(line)[1] + "\n")
	}
	return ids.String(), err
}

// mayBeJoined is false for a pack that is large, that a gc has taken, or that somebody has marked.
func mayBeJoined(pack string) bool {
	info, err := os.Stat(pack + ".pack")
	return err == nil && info.Size() <= mostJoinedBytes && !durable.Exists(pack+".keep") && !durable.Exists(pack+".promisor")
}
