package engine

// Row is a run's place in a batch.
type Row struct {
	Batch string `json:"batch"`
	// Number counts from 1, and ID is what the backlog calls the row, if anything.
	Number int    `json:"number"`
	ID     string `json:"id,omitempty"`
	// After has the runs whose work the run started from.
	After []string `json:"after,omitempty"`
	// Ticket is set if the row came from an issue.
	Ticket *Ticket `json:"ticket,omitempty"`
}

// Ticket is an issue as it was when work on it was decided.
type Ticket struct {
	Repo   string `json:"repo"`
	Number int    `json:"number"`
	Label  string `json:"label"`
	// Text is the digest of its title and body.
	Text string `json:"text_sha256"`
}

// Revision says which work a run goes on from.
type Revision struct {
	// Of has the runs that it replaces once it has passed, the first one first.
	Of      []string `json:"of"`
	Comment string   `json:"comment"`
	// Earlier says in words what has been done.
	Earlier string `json:"earlier,omitempty"`
	Tip     string `json:"tip"`
	// Bases has the commit that each node's change is proved against, which is the one that it first started from.
	Bases map[string]string `json:"bases"`
}

// takeUp starts a run from the work that it revises.
func (r *Run) takeUp(revision *Revision) {
	r.Revision = revision
	r.Tip = revision.Tip
	for _, n := range r.Nodes {
		n.Base = revision.Bases[n.ID]
		n.Comment = revision.Comment
	}
}

// OwnTip is the tip as far as the run vouches for it. A revision vouches for the work before it only once it has added to it.
func (r *Run) OwnTip() string {
	if r.Revision != nil && r.Tip == r.Revision.Tip {
		return r.Target.Commit
	}
	return r.Tip
}

// InBatch reports whether the run is part of a batch's own work. A revision of a row is not: it is asked for in the morning.
func (r *Run) InBatch() bool { return r.Row != nil && r.Revision == nil }
