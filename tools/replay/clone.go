package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// clone is a temporary copy of the repository.
type clone struct{ dir string }

// change is a commit that changes both code and tests.
type change struct {
	id, subject string
	tests       []string
}

func cloneOf(repo string) (*clone, error) {
	dir, err := os.MkdirTemp("", "replay")
	if err != nil {
		return nil, err
	}
	if out, err := exec.Command("git", "clone", "--quiet", "--shared", "--", repo, dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cannot clone %s: %s", repo, out)
	}
	return &clone{dir}, nil
}

func (c *clone) remove() { _ = durable.RemoveAll(c.dir) }

func (c *clone) git(args ...string) (string, error) {
	identity := []string{"-c", "user.name=replay", "-c", "user.email=replay@localhost", "-c", "commit.gpgSign=false", "--literal-pathspecs"}
	cmd := exec.Command("git", append(identity, args...)...)
	cmd.Dir = c.dir
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

func (c *clone) lastChanges(from string, count int) (changes []change, err error) {
	log, err := c.git("log", "--no-merges", "--min-parents=1", "--format=%H %s", "--end-of-options", from)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(log) {
		id, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		listed, err := c.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", id+"^", id)
		if err != nil {
			return nil, err
		}
		files := strings.FieldsFunc(listed, func(r rune) bool { return r == 0 })
		isCode := func(name string) bool { return source.IsCode(name) && !source.IsTestSide(name) }
		if slices.ContainsFunc(files, isCode) && slices.ContainsFunc(files, source.IsTestFile) {
			tests := slices.DeleteFunc(files, func(name string) bool { return !source.IsTestSide(name) })
			changes = append(changes, change{id, subject, tests})
		}
		if len(changes) == count {
			break
		}
	}
	return changes, nil
}

// variants makes a commit with only the change's tests, and one that undoes the change.
func (c *clone) variants(of change) (onlyTests, undone string, err error) {
	if _, err := c.git("checkout", "--quiet", "--force", "--detach", of.id+"^"); err != nil {
		return "", "", err
	}
	if _, err := c.git(append([]string{"checkout", "--quiet", "--no-overlay", of.id, "--"}, of.tests...)...); err != nil {
		return "", "", err
	}
	tree, err := c.git("write-tree")
	if err != nil {
		return "", "", err
	}
	if onlyTests, err = c.git("commit-tree", "-p", of.id+"^", "-m", "Only the tests of: "+of.subject, tree); err != nil {
		return "", "", err
	}
	undone, err = c.git("commit-tree", "-p", of.id, "-m", "Undo: "+of.subject, of.id+"^^{tree}")
	return onlyTests, undone, err
}

// truth is what a commit's tests do in a plain checkout.
type truth string

const (
	isFix        truth = "fails before, passes after"
	passesBefore truth = "passes before and after"
	failsAfter   truth = "fails after"
)

func (c *clone) truthOf(o options, of change, onlyTests string) (truth, error) {
	if passes, err := c.passesPlainly(o, of.id); err != nil || !passes {
		return failsAfter, err
	}
	if passes, err := c.passesPlainly(o, onlyTests); err != nil || passes {
		return passesBefore, err
	}
	return isFix, nil
}

func (c *clone) passesPlainly(o options, commit string) (bool, error) {
	if _, err := c.git("checkout", "--quiet", "--force", "--detach", commit); err != nil {
		return false, err
	}
	if _, err := c.git("clean", "--quiet", "-ffdx"); err != nil {
		return false, err
	}
	detected := project.Detect(project.InFolder(c.dir))
	cmd := exec.Command("/bin/sh", "-ec", cmp.Or(o.setup, detected.Setup, "true")+"\n"+cmp.Or(o.test, detected.Test, "false"))
	cmd.Dir = c.dir
	return cmd.Run() == nil, nil
}

func (c *clone) prove(o options, commit string) (result outcome, err error) {
	args := []string{"prove", commit, "--repo", c.dir, "--json"}
	if o.test != "" {
		args = append(args, "--test", o.test)
	}
	if o.setup != "" {
		args = append(args, "--setup", o.setup)
	}
	out, err := exec.Command(o.program, args...).Output()
	if len(out) == 0 {
		return result, fmt.Errorf("%s printed no receipt: %w", o.program, err)
	}
	return result, json.Unmarshal(out, &result)
}
