package opinion

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/internal/problem"
	"github.com/tau-run/tau-run/internal/shellword"
)

// asUser runs a program as the user would, with their hooks and logins.
func asUser(ctx context.Context, repo *git.Repo, stdin string, argv ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = repo.Top, git.Environ(), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", argv[0], argv[1], err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), err
}

// Remote returns where a pull request's branch would go. Asking first saves paying for work that cannot be sent.
func Remote(ctx context.Context, repo *git.Repo) (string, error) {
	if _, err := exec.LookPath("gh"); err != nil {
		return "", problem.New(problem.Broken, "gh_missing", "install the GitHub CLI, or use --apply", "--pr needs gh, which is not on PATH")
	}
	listed, err := asUser(ctx, repo, "", "git", "remote")
	switch remotes := strings.Fields(listed); {
	case err != nil:
		return "", err
	case len(remotes) == 1:
		return remotes[0], nil
	case slices.Contains(remotes, "origin"):
		return "origin", nil
	}
	return "", problem.New(problem.Invalid, "no_remote", "add a remote named origin, or use --apply", "there is no remote to push to")
}

// Publish pushes the answer's branch and opens a pull request for it.
func (a *Answer) Publish(ctx context.Context, repo *git.Repo, remote string) error {
	title, _, _ := strings.Cut(a.Request, "\n")
	push := []string{"git", "push", "--", remote, "refs/heads/" + a.Branch}
	open := []string{"gh", "pr", "create", "--head=" + a.Branch, fmt.Sprintf("--title=%.72s", title), "--body-file=-"}
	// The user's branch is the base if the remote has it; otherwise gh takes the default one.
	if base, _ := asUser(ctx, repo, "", "git", "symbolic-ref", "--quiet", "--short", "HEAD"); base != "" {
		if _, err := repo.Resolve(ctx, "refs/remotes/"+remote+"/"+base); err == nil {
			open = append(open, "--base="+base)
		}
	}
	_, err := asUser(ctx, repo, "", push...)
	if err == nil {
		body := fmt.Sprintf("%s\n\nWritten by %s through tau-run (%s). No check has graded it.\n", a.Summary, a.Stats.Model, a.ID)
		a.PullRequest, err = asUser(ctx, repo, body, open...)
	}
	if err != nil {
		return problem.New(problem.Blocked, "publish_failed", shellword.Join(push...)+" && "+shellword.Join("gh", "pr", "create", "--head="+a.Branch),
			"the change is on %s, but %v", a.Branch, err)
	}
	return nil
}
