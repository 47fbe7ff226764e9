package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// The file that a ref's commit holds: the runner's at first, and then the worker's.
const parcelName, replyName = "parcel.zip", "reply.zip"

// post moves one attempt's files through its ref on the git remote, by way of a throwaway repository.
type post struct {
	remote, ref, dir string
	env              []string
	// A push or a fetch is tried again for patience, and complain is told why.
	patience time.Duration
	complain func(string)
}

// openPost makes the repository under parent. It borrows the objects of the git directory lender, if there is one.
func openPost(ctx context.Context, remote, id, parent, lender, commit string, env []string) (*post, error) {
	if remote == "" {
		return nil, errors.New(`there is no git remote: put executor "temporal" { remote = "URL" } in the settings`)
	}
	dir, err := os.MkdirTemp(parent, "git")
	if err != nil {
		return nil, err
	}
	p := &post{remote: remote, ref: "refs/tau-run/" + id, dir: dir, env: env}
	if err = p.create(ctx, commit); err == nil && lender != "" {
		err = os.WriteFile(filepath.Join(dir, "objects", "info", "alternates"), []byte(filepath.Join(lender, "objects")+"\n"), 0o600)
	}
	return p, err
}

func (p *post) create(ctx context.Context, commit string) error {
	format := "sha1"
	if len(commit) == 64 {
		format = "sha256"
	}
	_, err := p.git(ctx, nil, "init", "--quiet", "--bare", "--template=", "--object-format="+format)
	return err
}

func (p *post) close() { _ = os.RemoveAll(p.dir) }

func (p *post) run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{
		"--git-dir", p.dir, "-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.compression=1",
		"-c", "user.name=tau-run", "-c", "user.email=tau-run@localhost", "-c", "push.gpgSign=false", "-c", "push.followTags=false",
	}, args)...)
	cmd.Env = append(slices.Clip(p.env), "GIT_TERMINAL_PROMPT=0")
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		// The URL may hold a token.
		return fmt.Errorf(
			"git %s: %w: %s",
			args[0],
			err,
			strings.Join(strings.Fields(strings.ReplaceAll(stderr.String(), p.remote, "the remote")), " "),
		)
	}
	return nil
}

func (p *post) git(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stdout bytes.Buffer
	err := p.run(ctx, stdin, &stdout, args...)
	return strings.TrimSpace(stdout.String()), err
}

func (p *post) insist(ctx context.Context, args ...string) error {
	for start, wait := time.Now(), time.Second; ; wait = min(2*wait, time.Minute) {
		_, err := p.git(ctx, nil, args...)
		if err == nil || time.Since(start)+wait > p.patience {
			return err
		}
		p.complain(err.Error() + "; trying again")
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// send commits a file on top of parent, and moves the ref there if it is at was ("" for nowhere).
func (p *post) send(ctx context.Context, name, file, parent, was string) (string, error) {
	blob, err := p.git(ctx, nil, "hash-object", "-w", "--no-filters", "--", file)
	if err != nil {
		return "", err
	}
	tree, err := p.git(ctx, strings.NewReader("100644 blob "+blob+"\t"+name+"\n"), "mktree")
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", name, tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	commit, err := p.git(ctx, nil, args...)
	if err == nil {
		err = p.insist(ctx, "push", "--quiet", "--no-recurse-submodules", "--force-with-lease="+p.ref+":"+was, "--", p.remote, commit+":"+p.ref)
	}
	return commit, err
}

func (p *post) exists(ctx context.Context) (bool, error) {
	listed, err := p.git(ctx, nil, "ls-remote", "--", p.remote, p.ref)
	return listed != "", err
}

func (p *post) fetch(ctx context.Context) error {
	return p.insist(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", p.remote, "+"+p.ref+":"+p.ref)
}

// extract writes a fetched file, such as COMMIT:NAME, durably.
func (p *post) extract(ctx context.Context, object, to string) error {
	f, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // It only removes what a failure left.
	if err := p.run(ctx, nil, f, "cat-file", "blob", object); err != nil {
		return err
	}
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (p *post) remove(ctx context.Context) error {
	_, err := p.git(ctx, nil, "push", "--quiet", "--", p.remote, ":"+p.ref)
	if err != nil {
		if there, unknown := p.exists(ctx); unknown == nil && !there {
			return nil
		}
	}
	return err
}
