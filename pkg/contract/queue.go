package contract

import (
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

// remoteConcurrency is the default max_concurrency of a contract that has a queue.
const remoteConcurrency = 64

// HasQueue reports whether any node runs on a worker.
func (c *Contract) HasQueue() bool {
	return slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Queue != "" })
}

// Reads reports whether the node's env, config or command has env(name).
func (n *Node) Reads(name string) bool {
	return strings.Contains(jsonText([]any{n.Env, n.Config, n.Command}), strings.Trim(jsonText(document.EnvReference(name)), "\"\n"))
}

// ReadOnlyByWorkers reports whether the runner can do without an environment variable.
func (c *Contract) ReadOnlyByWorkers(name string) (only bool) {
	for _, n := range c.Nodes {
		if n.Queue == "" && n.Reads(name) || n.Inputs != nil && strings.Contains(jsonText(n.Inputs), name) {
			return false
		}
		only = only || n.Queue != "" && n.Reads(name)
	}
	return only
}

// leaveEnvToWorkers puts off the demand for variables until it is known who reads them.
func (l *loader) leaveEnvToWorkers() {
	if nodes := l.Root.Get("nodes"); nodes != nil {
		l.LateEnv = l.LateEnv || slices.ContainsFunc(nodes.Items, func(v *document.Value) bool { return v.Get("queue") != nil })
	}
}

func (l *loader) checkQueue(n *Node) {
	refuse := func(message, fix string) { l.Error(n.At("queue"), "invalid_node", message, fix) }
	switch {
	case n.Executor == executor.Carrier:
		l.Error(n.At("executor"), "invalid_node", executor.Carrier+" only carries other executors' work", `Remove it, and add queue = "NAME".`)
	case !n.Has("queue"):
	case strings.TrimSpace(n.Queue) == "":
		refuse("queue is empty", "Name the workers' queue, or remove it.")
	case n.Spec != nil || n.Traits.Governed || n.Config["round_policy"] != nil:
		refuse("a command spec, bounded rounds and changes to GitHub need the runner's own files", "Remove queue.")
	case n.Mutates && l.c.Target.Path == "":
		refuse("a worker's change can only come back to a repository", "Set target.path.")
	case !l.knows(executor.Carrier) && !l.NoFiles && l.Catalog != nil:
		l.Error(
			n.At("queue"),
			"unknown_executor",
			"a queue needs the plugin "+executor.Carrier,
			"Run: tau-run plugin install \"$(command -v tau-executor-temporal)\"",
		)
	}
}
