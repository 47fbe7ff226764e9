package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
)

// panelMode is a one-shot, a roundtable or a competition.
type panelMode interface {
	Contracts() ([]json.RawMessage, error)
	Run(context.Context) (panel.Outcome, error)
}

func pinRepo(ctx context.Context, p *panel.Panel) error {
	if p.Repo == "" {
		return nil
	}
	repo, err := opinion.OpenRepo(ctx, p.Repo)
	if err == nil {
		p.Repo = repo.Top
		p.Commit, err = repo.Resolve(ctx, "HEAD")
	}
	return err
}

// panelCommand adds what the modes share. prepare returns the mode, and how many handlers it needs.
func (a *app) panelCommand(command *cobra.Command, p *panel.Panel, prepare func() (panelMode, int, error)) *cobra.Command {
	var handlers []string
	var printContract bool
	command.Args = cobra.MinimumNArgs(1)
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		p.Mode, p.Question, p.Runner, a.display.ManyRuns = command.Name(), strings.Join(args, " "), a.runner, true
		p.Show = func(chart string) { a.display.Println(logs.Printable(strings.TrimSpace(chart))) }
		mode, least, err := prepare()
		if err != nil {
			return err
		} else if err := p.Seat(handlers, least); err != nil {
			return err
		} else if err := pinRepo(ctx, p); err != nil {
			return err
		}
		// Every contract is checked before anyone is asked.
		if contracts, err := mode.Contracts(); err != nil {
			return err
		} else if printContract {
			printJSON(contracts)
			return nil
		}
		outcome, err := mode.Run(ctx)
		if err != nil {
			return err
		}
		a.display.Clear()
		if a.exit = outcome.Exit; a.json {
			printJSON(outcome.Verdict)
		} else {
			fmt.Print(logs.Printable(outcome.Text))
		}
		return nil
	})
	flags := command.Flags()
	flags.StringArrayVar(&handlers, "handler", nil, "a `SEAT`, or executor:name; give it once for each")
	flags.StringVar(&p.Dir, "out", "", "the `DIR` for the verdict and the lanes (default a new one in the home)")
	flags.StringVar(&p.Repo, "repo", "", "give each seat a worktree of the repository at `PATH`")
	flags.DurationVar(&p.Timeout, "timeout", 15*time.Minute, "how long each seat has")
	flags.BoolVar(&printContract, "print-contract", false, printContractHelp)
	return command
}

func (a *app) oneShotCommand() *cobra.Command {
	o := panel.OneShot{Panel: &panel.Panel{}}
	command := a.panelCommand(&cobra.Command{
		Use: "one-shot QUESTION", Short: "Get independent answers from several seats",
		Example: `  tau-run one-shot "What could go wrong with this migration?" --handler pool:devops --handler model:qwen3`,
	}, o.Panel, func() (panelMode, int, error) { return o, max(o.MinAnswered, 1), nil })
	command.Flags().IntVar(&o.MinAnswered, "min-answered", 1, "with fewer answers, exit 3")
	return command
}

func (a *app) roundtableCommand() *cobra.Command {
	t := panel.Roundtable{Panel: &panel.Panel{}}
	var synthesizer string
	command := a.panelCommand(&cobra.Command{
		Use: "roundtable QUESTION", Short: "Have seats deliberate, and get a synthesis with checked quotes",
		Example: `  tau-run roundtable "Should we split the service?" --handler pool:devops --handler pool:reviewer --handler model:qwen3`,
	}, t.Panel, func() (panelMode, int, error) {
		if t.Quorum < 2 || t.Rounds < 1 || t.Rounds > 10 {
			return nil, 0, problem.New(problem.Invalid, "usage", "tau-run roundtable --help", "--quorum is at least 2, and --rounds from 1 to 10")
		} else if synthesizer == "" {
			return t, t.Quorum, nil
		}
		writer, err := panel.ParseHandler(a.runner.Settings, synthesizer)
		t.Synthesizer = &writer
		return t, t.Quorum, err
	})
	command.Flags().IntVar(&t.Quorum, "quorum", 3, "seats that must answer in each round")
	command.Flags().IntVar(&t.Rounds, "rounds", 3, "the most rounds")
	command.Flags().StringVar(&synthesizer, "synthesizer", "", "the `HANDLER` that writes it up (default the first seat that answered)")
	return command
}

func (a *app) competeCommand() *cobra.Command {
	c := panel.Compete{Panel: &panel.Panel{}}
	var judge string
	command := a.panelCommand(&cobra.Command{
		Use: "compete TASK", Short: "Have seats work apart, and a judge pick one or none",
		Example: `  tau-run compete "Fix the date parser" --handler agent:claude --handler agent:codex --judge-handler model:qwen3 \
    --repo . --check "go test ./..." --pinned "**/*_test.go"`,
	}, c.Panel, func() (_ panelMode, _ int, err error) {
		if judge == "" || len(c.Checks) > 0 && c.Repo == "" || len(c.Pinned) > 0 && len(c.Checks) == 0 {
			return nil, 0, problem.New(problem.Invalid, "usage", "tau-run compete --help", "give --judge-handler; --check needs --repo, and --pinned needs --check")
		}
		c.Judge, err = panel.ParseHandler(a.runner.Settings, judge)
		return c, 2, err
	})
	command.Flags().StringVar(&judge, "judge-handler", "", "the `HANDLER` that judges, which may not compete")
	command.Flags().StringArrayVar(&c.Checks, "check", nil, "a `COMMAND` that a change must pass in order to win")
	command.Flags().StringArrayVar(&c.Pinned, "pinned", nil, "a `PATTERN` of files that are put back before the checks, such as the tests")
	return command
}
