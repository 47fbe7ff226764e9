package contract

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

type branchLocks struct {
	document.Source
	Schema    string       `json:"schema" is:"required,oneof=tau.dag_branch_locks.v1"`
	DagID     string       `json:"dag_id" is:"required"`
	GoalHash  string       `json:"goal_hash" is:"required"`
	Approvals []string     `json:"approval_packets" is:"required" doc:"Paths of tau.human_approval_packet.v1 files."`
	Locks     []branchLock `json:"locks" is:"required"`
}

type branchLock struct {
	document.Source
	NodeID         string   `json:"node_id" is:"required"`
	BranchType     string   `json:"branch_type" is:"required,oneof=provider|mutating"`
	ID             string   `json:"lock_id" is:"required"`
	Owner          string   `json:"owner" is:"required"`
	Actor          string   `json:"actor_identity" is:"required"`
	ApprovalSHA256 string   `json:"approval_packet_sha256" is:"required"`
	Paths          Patterns `json:"allowed_paths" is:"required"`
	SideEffects    string   `json:"side_effect_class" is:"required,oneof=filesystem|github|memory|provider"`
	ExpiresAt      string   `json:"expires_at" is:"required"`
	Rollback       string   `json:"rollback_policy" is:"required,oneof=required"`
	WorkspaceLease any      `json:"workspace_lease"`
}

type approvalPacket struct {
	Schema    string         `json:"schema" is:"required,oneof=tau.human_approval_packet.v1"`
	Approved  bool           `json:"approved"`
	Actor     map[string]any `json:"actor" is:"required"`
	Target    map[string]any `json:"target" is:"required"`
	ExpiresAt string         `json:"expires_at"`
	Ignored   map[string]any `json:"ignored" is:"rest"`
}

// Lock lets a node run beside others that have one, and holds it to its own paths.
type Lock struct {
	ID      string    `json:"lock_id"`
	Paths   []string  `json:"allowed_paths"`
	Expires time.Time `json:"expires_at"`
}

// RunsAlone reports whether, without a lock, the node never runs beside another such.
func (n *Node) RunsAlone() bool { return n.Mutates || n.Spec != nil && n.Spec.Mutates || n.Exclusive }

// overlaps goes by the folders before the first wildcard, so it may refuse patterns that no path fits twice.
func overlaps(a, b Patterns) bool {
	base := func(pattern string) string {
		if strings.ContainsAny(pattern, `*?[{\`) {
			pattern, _ = doublestar.SplitPattern(pattern)
		}
		return strings.TrimPrefix(strings.ToLower(pattern)+"/", "./")
	}
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool {
			return strings.HasPrefix(base(x), base(y)) || strings.HasPrefix(base(y), base(x))
		})
	})
}

func (l *loader) loadLocks(g *Graph) {
	path := l.resolve(cmp.Or(l.BranchLocks, l.c.BranchLocks))
	at := l.c.At("branch_locks")
	var file branchLocks
	if l.BranchLocks+l.c.BranchLocks == "" || l.readInto(at, path, &file).IsZero() || l.others.HasErrors() {
		return
	}
	refuse := func(format string, args ...any) {
		l.Error(at, "invalid_branch_lock", fmt.Sprintf(format, args...), "Correct "+path+", or run without branch_locks, one node at a time.")
	}
	if file.DagID != l.c.ID || file.GoalHash != l.c.Goal.Hash {
		refuse("the locks are not for %s with the goal_hash %s", l.c.ID, l.c.Goal.Hash)
	}
	approvals := map[digest.Sum]approvalPacket{}
	for _, name := range file.Approvals {
		var packet approvalPacket
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		hash := l.readInto(at, name, &packet)
		approvals[hash] = packet
	}
	for i, lock := range file.Locks {
		v := g.ByID[lock.NodeID]
		if v == nil || v.Lock != nil || !v.RunsAlone() {
			refuse("lock %s: %s is no mutating or provider node, or has another lock", lock.ID, lock.NodeID)
			continue
		}
		var fault string
		v.Lock, fault = l.grant(v.Node, lock, approvals)
		if fault != "" {
			refuse("lock %s: %s", lock.ID, fault)
		} else if !time.Now().Before(v.Lock.Expires) {
			l.Warn(at, "branch_lock_expired", fmt.Sprintf("lock %s has expired, so %s runs alone", lock.ID, v.ID), "Renew it and its approval.")
		}
		if j := slices.IndexFunc(file.Locks[:i], func(other branchLock) bool {
			return overlaps(lock.Paths, other.Paths)
		}); j >= 0 {
			refuse("the paths of the locks %s and %s may overlap", file.Locks[j].ID, lock.ID)
		}
	}
	for _, n := range l.c.Nodes {
		if n.RunsAlone() && n.Lock == nil {
			refuse("%s has no lock", n.ID)
		}
	}
}

func (l *loader) grant(n *Node, lock branchLock, approvals map[digest.Sum]approvalPacket) (granted *Lock, fault string) {
	var packet approvalPacket
	for hash, each := range approvals {
		if hash.Is(lock.ApprovalSHA256) {
			packet = each
		}
	}
	expires, badTime := time.Parse(time.RFC3339, lock.ExpiresAt)
	approvedUntil, badApprovalTime := time.Parse(time.RFC3339, cmp.Or(packet.ExpiresAt, lock.ExpiresAt))
	granted = &Lock{lock.ID, lock.Paths, slices.MinFunc([]time.Time{expires, approvedUntil}, time.Time.Compare).UTC()}
	subject := ":" + fmt.Sprint(packet.Target["id"])
	changes := n.Mutates || n.Spec != nil && n.Spec.Mutates
	switch {
	case !packet.Approved || packet.Actor["id"] != lock.Actor || !strings.HasSuffix(subject, ":"+l.c.ID) && !strings.HasSuffix(subject, ":"+lock.ID):
		fault = "no approval packet with that digest has " + lock.Actor + " approve this dag_id or lock_id"
	case badTime != nil || badApprovalTime != nil:
		fault = "expires_at must be a time such as 2027-01-31T06:30:00Z"
	case changes && (!n.Mutates || l.c.Target.Path == ""):
		fault = "only a worktree can hold a node to its paths: set target.path, and mutates = true"
	case changes && !n.Exclusive && lock.BranchType != "mutating" || !changes && lock.BranchType != "provider":
		fault = n.ID + " is not of the branch_type " + lock.BranchType
	case n.Exclusive && (lock.WorkspaceLease == nil || lock.WorkspaceLease == ""):
		fault = "a provider needs a workspace_lease"
	}
	return granted, fault
}
