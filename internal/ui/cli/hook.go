package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/colleague/hook"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/plugins/colleague"
)

type hooking struct {
	asking
	failOn string
	limit  time.Duration
}

func (h *hooking) check(names ...string) error {
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(hook.Names, name) }):
		return problem.New(problem.Invalid, "usage", "tau-run hook --help", "the hooks are pre-push, pre-commit and post-commit")
	case h.failOn != "" && colleague.Severity(h.failOn) == "" || h.limit <= 0:
		return problem.New(
			problem.Invalid,
			"usage",
			"tau-run hook --help",
			"--fail-on takes info, warning or error, and --timeout a duration above 0",
		)
	case h.failOn != "" && slices.Contains(names, hook.PostCommit):
		return problem.New(
			problem.Invalid,
			"usage",
			"tau-run hook install pre-commit --fail-on "+h.failOn,
			"post-commit comes too late to stop anything",
		)
	}
	return nil
}

func (a *adapter) hookCommand() *cobra.Command {
	h := &hooking{}
	command := &cobra.Command{
		Use:     "hook",
		Short:   "Have the colleague review what you commit or push",
		Example: "  tau-run hook install\n  tau-run hook install pre-commit --fail-on error\n  tau-run hook uninstall",
	}
	flags := command.PersistentFlags()
	h.register(flags)
	flags.StringVar(&h.failOn, "fail-on", "", "stop git at a finding of this `SEVERITY` (info, warning or error), or when there is no review")
	flags.DurationVar(&h.limit, "timeout", hook.DefaultLimit, "how long a review may hold git up")
	install := &cobra.Command{
		Use:       "install [pre-push|pre-commit|post-commit]...",
		Short:     "Install hooks (default pre-push), keeping any that are there",
		Example:   command.Example,
		ValidArgs: hook.Names,
		RunE: a.inRepo(&h.asking, func(ctx context.Context, repo *git.Repo, _ opinion.Records, names []string) error {
			var passed []string
			flags.VisitAll(func(f *pflag.Flag) {
				if f.Changed && f.Name != "repo" {
					passed = append(passed, "--"+f.Name+"="+f.Value.String())
				}
			})
			program, err := os.Executable()
			if err != nil {
				return err
			}
			return a.eachHook(h, names, hook.Names[:1], func(name string) (*hook.Installation, error) {
				return hook.Install(ctx, repo, name, program, passed, h.failOn != "")
			})
		}),
	}
	uninstall := &cobra.Command{
		Use:       "uninstall [pre-push|pre-commit|post-commit]...",
		Short:     "Remove hooks (default all), and put back those that were there",
		Example:   command.Example,
		ValidArgs: hook.Names,
		RunE: a.inRepo(&h.asking, func(ctx context.Context, repo *git.Repo, _ opinion.Records, names []string) error {
			return a.eachHook(h, names, hook.Names, func(name string) (*hook.Installation, error) {
				return hook.Uninstall(ctx, repo, name)
			})
		}),
	}
	run := &cobra.Command{
		Use:     "run HOOK [-- GIT'S ARGUMENTS]",
		Short:   "What an installed hook runs",
		Example: `  tau-run hook run pre-push -- "$@"`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := h.check(args[0]); err != nil {
				return err
			}
			// Without a gate nothing may stop git, not even a mistake in the settings.
			if err := a.action(func(ctx context.Context, args []string) error {
				return a.runHook(ctx, h, args)
			})(command, args); err != nil {
				a.notReviewed(h, err)
			}
			return command.Context().Err()
		},
	}
	command.AddCommand(install, uninstall, run)
	return command
}

func (a *adapter) eachHook(h *hooking, names, otherwise []string, do func(name string) (*hook.Installation, error)) error {
	if len(names) == 0 {
		names = otherwise
	}
	if err := h.check(names...); err != nil {
		return err
	}
	var done []*hook.Installation
	for _, name := range names {
		in, err := do(name)
		if err != nil {
			return err
		}
		done = append(done, in)
		switch {
		case a.json:
		case in.Manager != "" && in.Snippet != "":
			fmt.Fprintf(stdout, "not installed: %s owns this repository's hooks. Add this:\n\n%s", in.Manager, in.Snippet)
		case in.Kept != "":
			fmt.Fprintf(stdout, "%s %s; the hook that was there is at %s, and still runs\n", in.Action, in.Path, in.Kept)
		default:
			fmt.Fprintf(stdout, "%s %s\n", in.Action, in.Path)
		}
	}
	if a.json {
		printJSON(done)
	}
	return nil
}

func (a *adapter) notReviewed(h *hooking, err error) {
	a.display.Println(logs.Printable("tau-run: not reviewed: " + err.Error()))
	if h.failOn != "" {
		a.exit = problem.Blocked
	}
}

func (a *adapter) runHook(ctx context.Context, h *hooking, args []string) error {
	deadline := time.Now().Add(h.limit)
	repo, err := opinion.OpenRepo(ctx, h.repo)
	if err != nil {
		return err
	}
	ranges, err := hook.Ranges(ctx, repo, args[0], append(args, "")[1], os.Stdin)
	if err != nil {
		return err
	}
	a.observe = func(u runner.Update) {
		if u.Task == "" {
			a.display.Println("tau-run: asking the colleague, for up to " + time.Until(deadline).Round(time.Second).String())
		}
	}
	reviewer := hook.Reviewer{Runner: a.runner, Repo: repo, Request: h.Request}
	for _, change := range ranges {
		if args[0] == hook.PostCommit {
			submitted, err := reviewer.Submit(ctx, change, a.service.Inbox)
			if submitted {
				a.display.Println("tau-run: the review of " + change.Name + " is in the inbox, for tau-run watch")
			}
			return err
		}
		if change.Drops {
			a.display.Println("tau-run: " + logs.Printable(change.Name) + ": the commits that this push replaces or drops are not reviewed")
		}
		switch answer, reused, err := reviewer.Review(ctx, change, deadline); {
		case err != nil:
			a.notReviewed(h, fmt.Errorf("%s: %w", change.Name, err))
		case answer != nil:
			a.display.Println(
				logs.Printable(fmt.Sprintf("tau-run: %s%s: %s", change.Name, map[bool]string{true: " (reviewed before)"}[reused], answer.Text())),
			)
			if h.failOn != "" && hook.Stops(answer, colleague.Severity(h.failOn)) {
				a.exit = problem.Blocked
			}
		}
	}
	if a.exit != problem.Passed {
		a.display.Println("tau-run: stopped by --fail-on " + h.failOn + "; git's --no-verify skips the review")
	}
	return nil
}
