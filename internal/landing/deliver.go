package landing

import (
	"context"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/internal/landing/attest"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/plugins/github"
)

// checkDestination finds out, before any grading, if a pull request could not be opened.
func (l *landing) checkDestination(ctx context.Context) error {
	if !l.PullRequest || l.DryRun {
		return nil
	}
	to, err := l.destination(ctx)
	if err != nil {
		return err
	}
	return gate.Allowed(l.runner, to.Repo, github.Push, github.PullRequest)
}

func (l *landing) destination(ctx context.Context) (gate.Destination, error) {
	to := gate.Destination{Base: l.Onto}
	err := to.Fill(ctx, l.repo.Path, l.Onto)
	return to, err
}

// noteBranch says where to look for the changes that did not start from this branch.
func (t *train) noteBranch() error {
	for _, c := range slices.Concat(t.cars, t.present) {
		if c.Target.Onto == t.Onto {
			continue
		}
		if err := review.NoteBranch(c.RunDir, t.Onto); err != nil {
			return err
		}
	}
	return nil
}

// deliver stores the proof, and only then moves the branch, so that the branch is never on a commit without one.
func (t *train) deliver(ctx context.Context, passed *verdict, report *Report) error {
	proof := attest.Proof{Commit: report.Commit, Base: t.base, Changes: report.Landed}
	for i, terms := range passed.terms {
		project, err := git.Open(ctx, terms.Path)
		if err != nil {
			return err
		}
		proof.Gradings = append(proof.Gradings, attest.GradingOf(project, terms, passed.receipts[i]))
	}
	if err := attest.Write(ctx, t.repo, t.runner.Store, proof); err != nil {
		return err
	}
	if t.PullRequest {
		return t.propose(ctx, passed.last(), report)
	}
	err := t.repo.Advance(ctx, t.Onto, t.base, report.Commit)
	if git.Refused(err) {
		const next = "commit or stash what is in the way, then land again"
		return problem.New(problem.NotReady, "checkout_in_the_way", next, "nothing was landed, as git would not move %s: %v", t.Onto, err)
	}
	return err
}

func (t *train) propose(ctx context.Context, graded *receipt.Receipt, report *Report) error {
	to, err := t.destination(ctx)
	if err != nil {
		return err
	}
	proposed := *graded
	proposed.Branch = "tau/" + graded.RunID
	if len(t.cars) > 1 {
		for _, c := range t.cars {
			proposed.Goal += "\n- " + subjectOf(c)
		}
	}
	if err := t.repo.MoveBranch(ctx, proposed.Branch, report.Commit, nil); err != nil {
		return err
	}
	c, err := gate.Compile(t.runner, "pr", "A pull request that lands "+graded.RunID, to.Repo, to.Publication(&proposed))
	if err != nil {
		return err
	}
	sent, err := t.runner.Run(ctx, c, runner.Start{Apply: true})
	if err != nil {
		return err
	}
	if !sent.OK {
		return problem.New(
			sent.ExitCode(),
			"pull_request_failed",
			"tau-run status "+sent.RunID,
			"%s is graded, but not proposed: %s",
			proposed.Branch,
			sent.Reason(),
		)
	}
	report.PullRequest = gate.URL(sent, github.PullRequest)
	return nil
}
