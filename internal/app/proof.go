package app

import (
	"context"
	"encoding/base64"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/attest"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/internal/prove"
	"github.com/tau-run/tau-run/internal/task"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// PlanProof settles what is to be proved. A project's own contract for tasks says how, unless the request does.
func (s *Service) PlanProof(ctx context.Context, request prove.Request) (*prove.Plan, error) {
	repo, err := openRepo(ctx, request.Repo)
	if err != nil || request.Test != "" || task.Locate(repo) == "" {
		return prove.Settle(ctx, request)
	}
	own, err := task.For(ctx, request.Repo, task.Choices{}, nil)
	if err != nil {
		return nil, err
	}
	c, work, err := own.Work(s.Runner.ContractOptions())
	if err != nil {
		return nil, err
	}
	request.Repo = c.Target.Path
	request.Own = grading.TermsOf(c, work)
	request.OwnFile = own.Path
	return prove.Settle(ctx, request)
}

// Prove grades a commit, and leaves its proof in the repository.
func (s *Service) Prove(ctx context.Context, plan *prove.Plan) (*receipt.Receipt, error) {
	c, err := plan.Compile(s.Runner)
	if err != nil {
		return nil, err
	}
	proved, err := s.Runner.Run(ctx, c, runner.Start{})
	if err != nil {
		return nil, err
	}
	return proved, s.attest(ctx, proved)
}

// attest writes the note of a commit that prove has passed, whether at once or after a person's approval.
func (s *Service) attest(ctx context.Context, passed *receipt.Receipt) error {
	if !passed.OK || passed.DagID != prove.DagID || passed.Branch != "" || !passed.HasChange() {
		return nil
	}
	_, run, err := store.Read(passed.RunDir)
	if err != nil {
		return err
	}
	all, err := grading.Of(run, passed.RunDir)
	if err != nil {
		return err
	}
	repo, err := git.Open(ctx, passed.Target.Path)
	if err != nil {
		return err
	}
	proof := attest.Proof{Commit: passed.Target.Tip, Base: passed.Target.Base}
	for _, terms := range all {
		proof.Gradings = append(proof.Gradings, attest.GradingOf(repo, terms, passed))
	}
	err = attest.Write(ctx, repo, s.Runner.Store, proof)
	// A checkout that is mounted read-only can be proved all the same.
	if git.Refused(err) && s.Runner.Observe != nil {
		s.Runner.Observe(runner.Update{RunID: passed.RunID, Summary: "warning: its proof is not stored in the repository: " + err.Error()})
		return nil
	}
	return err
}

// CommitRequest asks whether a commit has been proved.
type CommitRequest struct {
	Repo, Rev string
	// Key is as for Verify.
	Key string
	// Rerun also grades the commit again, here.
	Rerun bool
}

// CommitReply is a commit's proof, and the runs that have graded it again.
type CommitReply struct {
	OK bool `json:"ok"`
	*attest.Proof
	PublicKey string   `json:"public_key"`
	Reruns    []string `json:"reruns,omitempty"`
}

// VerifyCommit checks the proof that a repository has for a commit.
func (s *Service) VerifyCommit(ctx context.Context, request CommitRequest) (*CommitReply, error) {
	trusted, err := s.TrustedKey(request.Key)
	if err != nil {
		return nil, err
	}
	repo, err := openRepo(ctx, request.Repo)
	if err != nil {
		return nil, err
	}
	proof, err := attest.Read(ctx, repo, request.Rev, trusted)
	if err != nil {
		return nil, err
	}
	reply := &CommitReply{OK: true, Proof: proof, PublicKey: base64.StdEncoding.EncodeToString(trusted)}
	if !request.Rerun {
		return reply, nil
	}
	receipts, err := proof.Rerun(ctx, s.Runner, repo)
	for _, again := range receipts {
		reply.Reruns = append(reply.Reruns, again.RunID)
		if err == nil && !again.OK {
			const message = "the proof is genuine, but %.12s does not pass here: %s"
			err = problem.New(problem.Blocked, "rerun_failed", "tau-run logs "+again.RunID, message, proof.Commit, again.Reason())
		}
	}
	return reply, err
}
