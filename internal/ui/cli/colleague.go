package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/plugins/colleague"
	"github.com/tau-run/tau-run/plugins/github"
)

// asking is the flags of the colleague's commands.
type asking struct {
	opinion.Request
	repo, format   string
	allowDirty, pr bool
	to             gate.Destination
}

func (q *asking) register(flags *pflag.FlagSet) {
	flags.StringVar(&q.repo, "repo", ".", "the repository's `PATH`")
	flags.StringVar(&q.Engine, "engine", "", "vllm-openai, or a seat of the colleague (default $COLLEAGUE_ENGINE, or vllm-openai)")
	flags.StringVar(&q.Model, "model", "", "the model (default $COLLEAGUE_MODEL, or the one that the server lists)")
	flags.StringVar(&q.BaseURL, "base-url", "", "an OpenAI-compatible `URL` (default $COLLEAGUE_BASE_URL, or http://localhost:8001/v1)")
	flags.IntVar(&q.MaxSteps, "max-steps", 0, "turns that the model gets (default 20)")
}

func (a *adapter) inRepo(
	q *asking,
	do func(ctx context.Context, repo *git.Repo, records opinion.Records, args []string) error,
) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		repo, err := opinion.OpenRepo(ctx, q.repo)
		if err != nil {
			return err
		}
		records, err := opinion.RecordsOf(repo.Top)
		if err != nil {
			return err
		}
		return do(ctx, repo, records, args)
	})
}

func (a *adapter) colleagueCommand() *cobra.Command {
	q := &asking{}
	verb := func(use, short, example string, least int) *cobra.Command {
		name, _, _ := strings.Cut(use, " ")
		return &cobra.Command{
			Use:     use,
			Short:   short,
			Example: example,
			Args:    cobra.MinimumNArgs(least),
			RunE: a.inRepo(q, func(ctx context.Context, repo *git.Repo, records opinion.Records, args []string) error {
				q.Verb = name
				q.Task = strings.Join(args, " ")
				q.Apply = q.Apply || q.pr
				return a.ask(ctx, q, repo, records)
			}),
		}
	}
	explore := verb("explore QUESTION", "Have it read the repository and answer", `  tau-run colleague explore "How are retries counted?"`, 1)
	review := verb("review [FOCUS]", "Have it review base...HEAD: exit 0 for PASS, 1 otherwise",
		"  tau-run colleague review\n  tau-run colleague review \"error handling\" --base release --format sarif", 0)
	review.Flags().StringVar(&q.Base, "base", "", "the `BRANCH` to compare with (default main, or else the default branch)")
	review.Flags().StringVar(&q.format, "format", "text", "text, json or sarif")
	write := verb("write TASK", "Have it make a change, and show the diff", `  tau-run colleague write "Add a --quiet flag" --apply`, 1)
	write.Flags().BoolVar(&q.Apply, "apply", false, "keep the change on a colleague/<id> branch")
	write.Flags().BoolVar(&q.pr, "pr", false, "also push the branch and open a pull request")
	write.Flags().BoolVar(&q.allowDirty, "allow-dirty", false, "apply although there are uncommitted edits, which are left out")

	command := &cobra.Command{
		Use:     "colleague",
		Short:   "Ask a second model, in a throwaway worktree",
		Example: strings.Join([]string{explore.Example, review.Example, write.Example}, "\n"),
	}
	q.register(command.PersistentFlags())
	command.AddCommand(explore, review, write, a.feedbackCommand(q), a.cleanCommand(q), a.whoamiCommand(q), a.colleagueDoctorCommand(q))
	return command
}

// prepareToAsk refuses what would fail only after the model has been paid.
func (a *adapter) prepareToAsk(ctx context.Context, q *asking, repo *git.Repo) error {
	if !slices.Contains([]string{"text", "json", "sarif"}, q.format) || q.Verb != colleague.Review && strings.TrimSpace(q.Task) == "" {
		return problem.New(
			problem.Invalid,
			"usage",
			"tau-run colleague "+q.Verb+" --help",
			"say what to ask, and give --format as text, json or sarif",
		)
	}
	if q.Apply && !q.allowDirty {
		if dirty, err := repo.Dirty(ctx); err != nil || len(dirty) > 0 {
			return cmp.Or(err, error(problem.New(problem.Blocked, "dirty_tree", "commit or stash them, or pass --allow-dirty",
				"there are uncommitted changes, which the colleague would not see")))
		}
	}
	if !q.pr {
		return nil
	} else if err := q.to.Fill(ctx, repo.Top, ""); err != nil {
		return err
	}
	return gate.Allowed(a.runner, q.to.Repo, github.Push, github.PullRequest)
}

func (a *adapter) publish(ctx context.Context, answer *opinion.Answer, to gate.Destination) error {
	r, err := gate.Publish(ctx, a.runner, answer.RunDir, to, true)
	a.display.Clear()
	if err == nil && !r.OK {
		err = problem.New(
			problem.Blocked,
			"publish_failed",
			"tau-run pr "+answer.ID,
			"the change is on %s, but %s",
			answer.Branch,
			r.Alerts[0].Message,
		)
	} else if err == nil {
		answer.PullRequest = gate.URL(r, github.PullRequest)
	}
	return err
}

func (a *adapter) ask(ctx context.Context, q *asking, repo *git.Repo, records opinion.Records) error {
	if err := a.prepareToAsk(ctx, q, repo); err != nil {
		return err
	}
	answer, err := q.Ask(ctx, a.runner, repo)
	a.display.Clear()
	if err != nil {
		return err
	}
	var published error
	if q.pr && answer.OK {
		published = a.publish(ctx, answer, q.to)
	}
	a.exit = answer.Exit
	if err := errors.Join(published, records.Keep(*answer, true)); err != nil {
		fmt.Fprintln(os.Stderr, describeProblem(problem.Of(err)))
		answer.OK = false
		a.exit = problem.Of(err).Exit
	}
	switch text := answer.Text(); {
	case q.format == "sarif":
		printJSON(answer.SARIF())
	case q.format == "json" || a.json:
		printJSON(answer)
	case stdoutIsTerminal():
		fmt.Fprint(stdout, logs.Printable(text))
	default:
		fmt.Fprint(stdout, text) // A diff must reach git apply as it is.
	}
	if answer.Stats.Turns > 0 {
		fmt.Fprintf(
			os.Stderr,
			"%s, %s; grade it: tau-run colleague feedback %s --rating N\n",
			logs.Printable(answer.Stats.Model),
			describeCost(answer),
			answer.ID,
		)
	}
	return nil
}

func describeCost(answer *opinion.Answer) string {
	return fmt.Sprintf("%.1f s, %s, %s, cost %s", answer.Stats.Seconds, count(answer.Stats.Steps, "step"),
		count(int(answer.Usage.InputTokens+answer.Usage.OutputTokens), "token"), cost(answer.Usage))
}
