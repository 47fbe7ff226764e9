package agent

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
)

//go:embed presets.json
var builtInPresets []byte

// Preset is how to run one agent's CLI, which reads its prompt on stdin and prints JSON lines.
type Preset struct {
	Command    []string `json:"command" is:"required"`
	ModelFlag  string   `json:"model_flag"`
	BudgetFlag string   `json:"budget_flag" doc:"Takes what the run's money cap has left."`
	ReadOnly   Mode     `json:"read_only"`
	Writing    Mode     `json:"writing"`
	// These replace the two above in the sandbox, which bounds the agent, and in which its own sandbox may not start.
	ReadOnlyConfined *Mode             `json:"read_only_confined"`
	WritingConfined  *Mode             `json:"writing_confined"`
	Env              map[string]string `json:"env"`
	PassEnv          []string          `json:"pass_env" doc:"The variables that it gets in the sandbox. * is a wildcard."`
	Login            []string          `json:"login" doc:"The paths, from ~ or a variable, of which it gets a throwaway copy in the sandbox. Of a | b it gets the first whose variable is set."`
	LoginSkips       []string          `json:"login_skips" doc:"The names in those folders that are not copied, such as its history. * is a wildcard."`
	Refreshes        []string          `json:"refreshes" doc:"The files in them that hold its tokens, which return once it has refreshed them. Default the usual names."`
	Providers        []Provider        `json:"providers"`
	Instructions     []string          `json:"instructions" doc:"The repository's files for it, as patterns. The prompt gets those of the base commit, so the CLI should load none."`
	Skills           *Skills           `json:"skills"`
	Conversation     *Conversation     `json:"conversation"`
	Stall            *Stall            `json:"stall"`
	OutageExits      []int             `json:"outage_exits" doc:"The exit codes with which it says that its error is a provider that is down."`
	EscapesAt        bool              `json:"escapes_at" doc:"It takes @word for a file, unless a backslash comes first."`
	Events           []Rule            `json:"events" is:"required"`
}

// Mode is what a kind of node adds to the command. $SCRATCH stands for the folder that Files go in.
type Mode struct {
	Args  []string          `json:"args"`
	Env   map[string]string `json:"env"`
	Files map[string]string `json:"files"`
}

func presets() (all map[string]Preset) {
	_ = json.Unmarshal(builtInPresets, &all) // A test reads it strictly.
	return all
}

// granted returns the order with the preset's own variables, program and network, and no more. Unless it mutates, its worktree is read-only.
func (p Preset) granted(order executor.Order) executor.Order {
	if order.Sandbox == nil {
		return order
	}
	passed := slices.DeleteFunc(slices.Clone(order.HostEnv), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.ContainsFunc(p.PassEnv, func(pattern string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		})
	})
	sandbox := *order.Sandbox
	sandbox.Network = !order.Offline
	// A program that is named by its path, or its script, may be in the hidden home.
	for _, word := range p.Command {
		if filepath.IsAbs(word) {
			sandbox.Readable = append(slices.Clip(sandbox.Readable), word)
		}
	}
	order.Env = append(passed, order.Env...)
	order.Sandbox = &sandbox
	if !order.Mutates {
		order.Sandbox = sandbox.ReadOnly(order.Paths.Work)
	}
	return order
}

func fill(text string, order executor.Order) string {
	return strings.ReplaceAll(text, "$SCRATCH", order.Paths.Scratch)
}

func (p Preset) addEnv(cmd *executor.Cmd, order executor.Order, mode Mode) {
	for _, env := range []map[string]string{p.Env, mode.Env} {
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+fill(value, order))
		}
	}
}

// command prepares the CLI for an order that granted has been over.
func (p Preset) command(order executor.Order, config Config, reporter executor.Reporter, args []string) (*executor.Cmd, error) {
	mode := p.ReadOnly
	confined := p.ReadOnlyConfined
	if order.Mutates {
		mode = p.Writing
		confined = p.WritingConfined
	}
	if order.Sandbox != nil {
		mode = *cmp.Or(confined, &mode)
	}
	argv := slices.Clone(p.Command)
	if config.Model != "" && p.ModelFlag != "" {
		argv = append(argv, p.ModelFlag, config.Model)
	}
	if order.BudgetUSD > 0 && p.BudgetFlag != "" {
		argv = append(argv, p.BudgetFlag, strconv.FormatFloat(order.BudgetUSD, 'f', -1, 64))
	}
	for _, arg := range mode.Args {
		argv = append(argv, fill(arg, order))
	}
	cmd := executor.Command(order, reporter, slices.Concat(argv, args, config.Args)...)
	p.addEnv(cmd, order, mode)
	root, err := os.OpenRoot(order.Paths.Scratch)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for name, content := range mode.Files {
		err = errors.Join(err, root.WriteFile(filepath.Base(name), []byte(content), 0o600))
	}
	return cmd, err
}
