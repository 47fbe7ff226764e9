package engine

// send makes an attempt the one that goes to a worker or, if one is there already, attaches it to that.
func (t *Task) send(a *Attempt) {
	if t.away == nil {
		t.away = a
	}
	a.Sent = t.away
	a.Tip = t.away.Tip
	a.Scope = t.away.Scope
}

// Awaited lists the attempts that may be on a worker, and that going on with the run will attach to.
func (r *Run) Awaited() (sent []*Attempt) {
	for _, a := range r.History {
		if a.Task.away == a && a.Task.running == nil && !r.Finished() {
			sent = append(sent, a)
		}
	}
	return sent
}

// UsedBefore is what the earlier attempts have reported of the work that a has attached to.
func (r *Run) UsedBefore(a *Attempt) (used []Usage) {
	for i := 0; a.Sent != nil && a.Sent != a && i < len(r.History); i++ {
		if earlier := r.History[i]; earlier.Sent == a.Sent && earlier != a {
			used = append(used, earlier.Usage)
		}
	}
	return used
}
