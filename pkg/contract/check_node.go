package contract

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

const (
	defaultTimeoutSeconds = 1800
	defaultMaxItems       = 1000
)

var (
	validID        = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	validGenericID = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
	commandKeys    = []string{"run", "command", "command_spec", "commit"}
	workKeys       = append([]string{
		"seat", "fallback", "queue", "config", "env", "inputs", "for_each", "mutates", "checks", "required_evidence", "reviewer", "provider",
	}, commandKeys...)
)

func (l *loader) checkID(at document.Pos, id string) bool {
	valid := validID.MatchString(id) || l.c.Generic() && validGenericID.MatchString(id)
	if !valid && id != "" {
		l.Error(at, "invalid_id", fmt.Sprintf("%.80q cannot be a name", id), "Start with a letter, and use at most 64 letters, digits, - and _.")
	}
	return valid
}

func (l *loader) checkNode(n *Node) {
	l.checkID(n.At("id"), n.ID)
	n.Exclusive = n.Provider != nil
	l.lowerProvider(n)
	l.chooseExecutor(n)
	if !n.Works() {
		l.checkIdle(n)
		return
	}
	l.checkCommand(n)
	l.describe(n)
	l.checkFallback(n)
	l.checkQueue(n)
	l.checkEnvNames(n.Source, "env", slices.Sorted(maps.Keys(n.Env)))
	l.checkEnvNames(n.Source, "pass_env", n.PassEnv)
	for _, paths := range [][]string{n.Readable, n.Writable} {
		for i, path := range paths {
			paths[i] = l.resolve(path)
		}
	}
	for key, needed := range map[string]string{
		"max_items":    "for_each",
		"max_failures": "for_each",
		"may_be_empty": "mutates",
	} {
		if n.Has(key) && !n.Has(needed) {
			l.Error(n.At(key), "missing_key", key+" needs "+needed, "Add "+needed+", or remove "+key+".")
		}
	}
	n.MaxAttempts = cmp.Or(n.MaxAttempts, 1)
	if n.ForEach != nil {
		n.MaxItems = cmp.Or(n.MaxItems, defaultMaxItems)
	}
	n.TimeoutSeconds = cmp.Or(l.timeout(n), defaultTimeoutSeconds)
	l.checkChecks(n)
	l.checkCommit(n)
}

// timeout is the shorter of what the contract and the command spec allow.
func (l *loader) timeout(n *Node) float64 {
	limits := l.c.Limits
	own := cmp.Or(n.TimeoutSeconds, limits.DefaultTimeoutSeconds)
	if n.Spec == nil {
		return own
	}
	spec := n.Spec.TimeoutSeconds
	if n.Provider != nil {
		spec = cmp.Or(spec, limits.ProviderTimeout, limits.ProviderTimeoutS)
	}
	return min(cmp.Or(own, spec), cmp.Or(spec, own))
}

func (l *loader) chooseExecutor(n *Node) {
	hasCommand := slices.ContainsFunc(commandKeys, n.Has) && n.Executor != agentExecutor
	if n.Seat != "" {
		var seats map[string]string
		if l.Catalog != nil {
			seats = l.Catalog.Seats()
		}
		executor, known := seats[n.Seat]
		if !known {
			l.unknown(n.At("seat"), "seat", n.Seat, slices.Sorted(maps.Keys(seats)), fmt.Sprintf("Add seat %q { ... } to the settings.", n.Seat))
		} else if n.Executor != "" && n.Executor != executor {
			l.Error(n.At("executor"), "invalid_value", fmt.Sprintf("seat %q uses the executor %s", n.Seat, executor), "Remove executor.")
		}
		n.Executor = executor
	}
	switch {
	case n.Executor == "provider" && n.Has("command_spec"):
		n.Executor = Local
	case n.Executor != "" && n.Executor != Local, hasCommand, n.Seat != "":
	case n.ID == Human && !n.Has("executor"):
		n.Executor = Human
	case n.JoinPolicy() != "" || n.Terminal:
		n.Executor = Scheduler
	}
	if n.Seat == "" || hasCommand {
		n.Executor = cmp.Or(n.Executor, Local)
	}
}

// unknown reports a name that this machine lacks. With NoFiles only a likely typo is an error.
func (l *loader) unknown(at document.Pos, kind, name string, known []string, otherwise string) {
	suggestion := l.Suggest(name, slices.Values(known), otherwise)
	report := l.Error
	if l.NoFiles && suggestion == otherwise {
		report = l.Warn
	}
	report(at, "unknown_"+kind, fmt.Sprintf("there is no %s %q", kind, name), suggestion)
}

// checkIdle refuses work on a node that does none, which would otherwise pass with it undone.
func (l *loader) checkIdle(n *Node) {
	for _, key := range workKeys {
		if v := n.Raw(key); n.Has(key) && v.Text != "false" && (v.Kind != document.List || len(v.Items) > 0) {
			l.Error(n.At(key), "invalid_node", fmt.Sprintf("node %q runs nothing, so it cannot have %s", n.ID, key),
				"Move it to a node that has a command.")
		}
	}
}

func (l *loader) checkCommand(n *Node) {
	given := slices.DeleteFunc(slices.Clone(commandKeys), func(key string) bool { return !n.Has(key) })
	switch {
	case n.Generic != nil, n.Config[providersKey] != nil && n.Provider != nil:
	case n.Executor != Local && len(given) > 0:
		if l.knows(n.Executor) {
			l.Error(n.At(given[0]), "invalid_node", given[0]+" is for the local executor, not "+n.Executor, "Put the executor's settings in config.")
		}
	case n.Executor != Local:
	case len(given) == 0:
		l.Error(n.At("id"), "missing_command", fmt.Sprintf("node %q has nothing to run", n.ID),
			`Add run, command or command_spec. A node that only routes has executor = "scheduler".`)
	case len(given) > 1:
		l.Error(n.At(given[1]), "invalid_node", fmt.Sprintf("node %q has both %s and %s", n.ID, given[0], given[1]), "Keep one of them.")
	case isBlank(n.Raw(given[0])):
		l.Error(n.At(given[0]), "missing_command", given[0]+" is empty", "Say what to run.")
	case n.Has("config"):
		l.Error(n.At("config"), "invalid_node", "the local executor takes no config", "Pass values in env or inputs.")
	case n.CommandSpec != "":
		l.loadSpec(n)
	}
	l.anchorProgram(n)
}

func isBlank(v *document.Value) bool {
	if v.Kind == document.List {
		return len(v.Items) == 0 || isBlank(v.Items[0])
	}
	return v.Kind == document.String && strings.TrimSpace(v.Text) == ""
}

func (l *loader) executors() []string {
	names := []string{Local, Human, Scheduler}
	if l.Catalog != nil {
		names = append(names, l.Catalog.Executors()...)
	}
	return names
}

func (l *loader) knows(executor string) bool {
	return executor == Local || slices.Contains(l.executors(), executor)
}

func (l *loader) describe(n *Node) {
	switch {
	case n.Executor == "":
		return
	case !l.knows(n.Executor) && slices.Contains([]string{"claude", "codex", "opencode", "gemini"}, n.Executor) && !l.NoFiles:
		l.Error(
			n.At("executor"),
			"unknown_executor",
			n.Executor+" is a preset, not an executor",
			fmt.Sprintf(`Write executor = "agent", and preset = %q in config.`, n.Executor),
		)
		return
	case !l.knows(n.Executor):
		l.unknown(n.At("executor"), "executor", n.Executor, l.executors(),
			"Add it with `tau-run plugin install`.")
		return
	case l.Catalog == nil || l.NoFiles && !l.Catalog.BuiltIn(n.Executor):
		return
	}
	traits, mistakes, err := l.Catalog.Describe(n)
	for _, mistake := range mistakes {
		l.reportConfig(n, mistake)
	}
	n.Traits = traits
	if err != nil {
		l.Error(n.At("executor"), "plugin_failed", err.Error(), "Fix or replace the plugin.")
	}
	capped := l.c.Limits.MaxCostUSD > 0 || l.Capped || l.Catalog.HasDailyBudget()
	if capped && (n.Seat != "" || n.Traits.Model) && !n.Traits.Priced && err == nil {
		l.Error(n.At("seat"), "price_unknown", fmt.Sprintf("there is a money cap, and the price of %s is not known", cmp.Or(n.Seat, n.Executor)),
			"Give it price { input = ..., output = ... } in the settings, in USD per million tokens; 0 for a free one.")
	}
}

func (l *loader) reportConfig(n *Node, mistake ConfigMistake) {
	v := n.Raw("config")
	at := n.At("config")
	where := strings.Join(append([]string{"config"}, mistake.Path...), ".")
	for _, key := range mistake.Path {
		if i, err := strconv.Atoi(key); err == nil && v != nil && i >= 0 && i < len(v.Items) {
			v = v.Items[i]
		} else {
			v = v.Get(key)
		}
		if v != nil {
			at = v.Pos
		}
	}
	if v == nil && len(mistake.Path) > 0 && n.Config[mistake.Path[0]] == nil {
		where += " (from the settings)"
	}
	switch {
	case mistake.Known != nil:
		l.Error(
			at,
			"unknown_key",
			fmt.Sprintf("the %s executor has no %s", n.Executor, where),
			l.OneOf(mistake.Path[len(mistake.Path)-1], mistake.Known),
		)
	case v == nil || v.Kind != document.Unknown:
		l.Error(at, "invalid_config", where+": "+mistake.Message, "`tau-run plugin list` shows each executor's keys.")
	}
}

// Within reports whether path is dir or lies under it, once symbolic links are followed.
func Within(dir, path string) bool {
	real := func(p string) string {
		resolved, _ := filepath.EvalSymlinks(p)
		return cmp.Or(resolved, p)
	}
	rel, err := filepath.Rel(real(dir), real(path))
	return err == nil && filepath.IsLocal(rel)
}
