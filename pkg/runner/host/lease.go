package host

import (
	"crypto/rand"
	"slices"

	"github.com/tau-run/tau-run/internal/base/process"
)

// lease is one host's use of a plugin.
type lease struct {
	// tag is what the commands of its orders carry.
	tag      string
	mask     func(string) string
	sentinel *sentinel
}

// acquire takes a spare plugin, or starts one. number tells it from the host's others.
func (h *Host) acquire(name, number string) (*pluginProcess, error) {
	entry := h.registry[name]
	l := &lease{tag: h.tag + number + "/", mask: h.mask}
	inherited := slices.DeleteFunc(slices.Clone(h.environ), func(pair string) bool { return !pluginVariable.MatchString(pair) })
	p := entry.Spares.take(entry.Argv, inherited)
	if p == nil {
		p = &pluginProcess{name: name, entry: entry, inherited: inherited, ownTag: l.tag, token: rand.Text()}
		// A plugin that may outlast the run must not be taken for one of the run's leftovers.
		if entry.Spares != nil {
			p.ownTag = rand.Text() + "/"
		}
		err := p.launch(l)
		// A process that has waited may have been killed long ago.
		if err != nil && p.hadHeadStart {
			return h.acquire(name, number)
		}
		if err != nil {
			return nil, err
		}
	}
	var err error
	if l.sentinel, err = postSentinel(h.tag+process.SentinelTag, l.tag, p.cmd.Process.Pid); err != nil {
		p.stop()
		return nil, err
	}
	p.mask = l.mask
	p.tag = l.tag
	p.lease.Store(l)
	return p, nil
}

// release ends all that the plugin has started, and the plugin too unless another run can have it.
func (p *pluginProcess) release() {
	isAsNew := p.calls.Load() == 0 || p.entry.Stateless
	// What it has printed may hold this run's secrets, which the next would not mask.
	if p.entry.Spares == nil || !isAsNew || p.isLost() || p.running.Load() > 0 || p.stderr.String() != "" {
		p.stop()
		p.endLease(p.sweepLease) // It may have been stopped before the lease began.
		return
	}
	p.endLease(func(tag string) {
		if p.calls.Load() > 0 {
			process.SweepAround(tag, p.cmd.Process.Pid)
		}
	})
	p.groups.Clear()
	p.entry.Spares.put(p)
}

// endLease dismisses the sentinel once sweep has done its job for it.
func (p *pluginProcess) endLease(sweep func(tag string)) {
	if l := p.lease.Swap(nil); l != nil {
		sweep(l.tag)
		l.sentinel.dismiss()
	}
}
