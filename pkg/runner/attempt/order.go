package attempt

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/command"
)

// orderWriter completes an attempt's order.
type orderWriter struct{ *frame }

// complete adds what depends on the settings and on the clock, and stores the work order.
func (o orderWriter) complete(seat config.Seat) (sha256 digest.Sum, err error) {
	order := &o.Order
	n := o.Node
	if n.Spec != nil && filepath.IsAbs(n.Spec.Cwd) {
		order.Paths.Work = n.Spec.Cwd
	} else if n.Spec != nil {
		order.Paths.Work = filepath.Join(order.Paths.Work, n.Spec.Cwd)
	}
	timeout := time.Now().Add(contract.Seconds(n.TimeoutSeconds)).UTC()
	if order.Deadline.IsZero() || timeout.Before(order.Deadline) {
		order.Deadline = timeout
	}
	if !n.RunsCommand() {
		if err := o.configure(seat); err != nil {
			return digest.Sum{}, err
		}
	}
	text, err := json.Marshal(order)
	if err != nil {
		return digest.Sum{}, err
	}
	text = append(o.files.Mask.JSON(text), '\n')
	// A command's config is the runner's own affair, and no part of the work order.
	if n.RunsCommand() {
		order.Config = contract.Fields(o.commandConfig())
	}
	return digest.Of(text), os.WriteFile(order.Paths.WorkOrder, text, 0o600)
}

// configure lays the node's config over the settings, and masks the values that are secret.
func (o orderWriter) configure(seat config.Seat) error {
	description, err := o.site.Plugins.Describe(o.Node.Executor)
	if err != nil {
		return err
	}
	if description.ReadsEnvironment {
		o.Order.HostEnv = o.site.Environ
	}
	o.Order.Config = o.site.configOf(o.Node, seat)
	o.files.Mask = maskConfig(o.files.Mask, o.Order.Config, description)
	return nil
}

func (s *Site) configOf(n *contract.Node, seat config.Seat) executor.Config {
	maps.Copy(seat.Config, expand(n.Config, s.Machine.Getenv).(map[string]any))
	return seat.Config
}

func maskConfig(mask secret.Masker, config executor.Config, description executor.Description) secret.Masker {
	var schema struct {
		Properties map[string]struct{ WriteOnly bool }
	}
	_ = json.Unmarshal(description.ConfigSchema, &schema) // Without one, the names have to tell.
	for key, value := range config {
		text, _ := value.(string)
		if schema.Properties[key].WriteOnly || secret.LooksSecret(key) {
			mask = mask.With(text)
		} else {
			mask = mask.WithPasswordOf(text)
		}
	}
	return mask
}

// expand returns a copy of v with its env() references bound.
func expand(v any, getenv func(string) string) any {
	switch v := v.(type) {
	case string:
		return document.ExpandEnv(v, getenv)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = expand(item, getenv)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = expand(item, getenv)
		}
		return fields
	}
	return v
}

func (o orderWriter) commandConfig() command.Config {
	n := o.Node
	switch {
	case n.Run != "":
		return command.Config{Command: command.Shell(string(n.Run))}
	case n.Generic != nil:
		return command.Config{
			Command: n.Command,
			Generic: &command.Generic{
				ReceiptPath:     n.Generic.ReceiptPath,
				WorkOrderSHA256: n.Generic.WorkOrderSHA256.String(),
				GoalHash:        n.Generic.GoalHash,
				ContextFrom:     n.Generic.ContextFrom,
			},
		}
	case n.Spec != nil:
		return command.Config{Command: o.site.argv(n), Handoff: o.handoff()}
	}
	return command.Config{Command: o.site.argv(n)}
}

func (o orderWriter) handoff() *command.Handoff {
	n := o.Node
	c := o.site.Contract
	carried := map[string]any{
		"provider":            n.Provider,
		"model_policy":        n.ModelPolicy,
		"prompt_contract":     n.PromptContract,
		"persistent_subagent": n.PersistentSubagent,
	}
	maps.DeleteFunc(carried, func(_ string, value any) bool { return value.(map[string]any) == nil })
	return &command.Handoff{
		Sequential:       c.Bound.Sequential,
		RunDir:           o.site.Dir,
		Registry:         o.site.Temp.Path(registryDir),
		Node:             carried,
		ContractPath:     o.site.contractCopy(),
		ContractSHA256:   c.Bound.SHA256.String(),
		RequiredEvidence: c.RequiredEvidence,
	}
}

// argv is a node's program and its arguments, with the paths that its sandbox has them at.
func (s *Site) argv(n *contract.Node) (argv []string) {
	if n.Spec == nil {
		for _, word := range n.Command {
			argv = append(argv, document.ExpandEnv(word, s.Machine.Getenv))
		}
		return argv
	}
	for _, word := range n.Spec.Command {
		if rest, beside := strings.CutPrefix(word, s.Contract.Bound.Dir+"/"); beside && s.contractDir != "" {
			word = filepath.Join(s.contractDir, rest)
		}
		argv = append(argv, word)
	}
	return argv
}

// contractCopy is the contract that a handoff points at. Tau's programs look for their files beside it.
func (s *Site) contractCopy() string {
	bound := s.Contract.Bound
	if hash, _ := digest.OfFile(bound.Path); hash == bound.SHA256 && !bound.Loose && s.contractDir == "" {
		return bound.Path
	}
	return filepath.Join(s.Dir, s.Contract.AdmittedName())
}
