package github

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor"
)

var (
	ownBranch = lazy.Regexp(`^(tau|colleague)/[\w.-]+$`)
	commitID  = lazy.Regexp(`^[0-9a-f]{40,64}$`)
	// refusedRef is how "git push --porcelain" reports that a rule, a hook or other commits stand in the way.
	refusedRef = lazy.Regexp(`(?m)^!\t\S+\t(\[(?:remote )?rejected\].*)`)
)

// refspec has no "+", so a push never replaces anyone's commits.
func (c *change) refspec() string { return c.Commit + ":refs/heads/" + c.Branch }

func (c *change) branchIsThere() error {
	var ref struct{ Object struct{ SHA string } }
	err := c.get("/git/ref/heads/"+c.Branch, &ref)
	if githubapi.IsMissing(err) || err == nil && ref.Object.SHA != c.Commit {
		return executor.Errorf(
			"github_branch_missing",
			"%s does not have %s at %.12s: a push must come first, and go to that repository",
			c.Repo,
			c.Branch,
			c.Commit,
		)
	}
	return err
}

// push goes as the user would, with their logins and hooks, through their remote for the repository.
func (c *change) push(repo repository) error {
	local, err := git.Open(c.ctx, c.Path)
	if err != nil {
		return executor.Errorf("invalid_config", "cannot push from %s: %v", c.Path, err)
	}
	remotes, err := local.Remotes(c.ctx)
	remotes = slices.DeleteFunc(remotes, func(r git.Remote) bool { return !strings.EqualFold(r.Repo(), c.Repo) })
	if err != nil || len(remotes) == 0 {
		return cmp.Or(err, executor.Errorf("no_remote", "no remote of the repository pushes to %s: git remote add origin %s", c.Repo, repo.CloneURL))
	}
	// A mirror may have the same name.
	remote := remotes[max(slices.IndexFunc(remotes, func(r git.Remote) bool {
		return slices.Contains([]string{repo.CloneURL, repo.SSHURL}, strings.TrimSuffix(r.URL, ".git")+".git")
	}), 0)]
	if c.ForPullRequest {
		if _, err := c.proposals(); err != nil {
			return err
		}
	}
	if err := c.lookAgain(); err != nil {
		return err
	}
	var said, refs logs.Tail
	argv := []string{"git", "push", "--porcelain", "--no-follow-tags", "--no-recurse-submodules", "--", remote.Name, c.refspec()}
	cmd := executor.Command(c.order, c.reporter, argv...)
	tag := slices.DeleteFunc(cmd.Env, func(pair string) bool { return !strings.HasPrefix(pair, process.TagVar+"=") })
	cmd.Dir = c.Path
	cmd.Env = slices.Concat(c.order.HostEnv, tag, []string{"GIT_TERMINAL_PROMPT=0"})
	cmd.Stdout = &refs
	cmd.Stderr = &said
	exit, err := cmd.Run(c.ctx)
	c.api.Requests = append(c.api.Requests, githubapi.Request{
		Method: "git push",
		URL:    remote.Name,
		Body:   map[string]any{"refspec": c.refspec(), "exit_code": exit},
	})
	if refusal := refusedRef.FindStringSubmatch(refs.String()); err == nil && refusal != nil {
		return &overtaken{PushRefused, fmt.Sprintf("%s does not take %s: %s\n%s", c.Repo, c.Branch, refusal[1], logs.Last(said.String(), 2<<10))}
	}
	if err != nil || exit != 0 {
		return cmp.Or(err, executor.Errorf("push_failed", "git push exited %d:\n%s", exit, logs.Last(said.String(), 2<<10)))
	}
	return c.branchIsThere()
}
