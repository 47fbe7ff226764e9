package contract

import (
	"maps"
	"os"
)

const agentExecutor, providersKey = "agent", "allowed_providers"

// lowerProvider gives one of Tau's provider nodes to the agent executor, unless it has an adapter program of its own.
func (l *loader) lowerProvider(n *Node) {
	if n.Provider == nil || n.Has("run") || n.Has("command") || n.Seat != "" || n.Executor != "" && n.Executor != Local && n.Executor != "provider" {
		return
	}
	if n.Has("command_spec") {
		// Tau's own adapter is part of Tau, and does what the agent executor does.
		if _, err := os.Stat(l.resolve(n.CommandSpec)); !os.IsNotExist(err) || n.Provider["adapter"] != "generic-provider-dag-node" {
			return
		}
		l.Warn(
			n.At("command_spec"),
			"adapter_replaced",
			"Tau's provider adapter is not here, so the agent executor runs this node",
			"Remove command_spec.",
		)
	}
	if n.Provider[providersKey] == nil {
		l.Error(
			n.At("provider"),
			"missing_key",
			"provider has no "+providersKey,
			`List the agents that may do the work, such as ["codex", "opencode"].`,
		)
		return
	}
	config := map[string]any{providersKey: n.Provider[providersKey]}
	if mode := n.Provider["cleanup_mode"]; mode == "audit" || mode == "dry-run" || mode == "apply" {
		config["cleanup"] = mode
	}
	maps.Copy(config, n.Config)
	n.Executor = agentExecutor
	n.CommandSpec = ""
	n.Config = config
}
