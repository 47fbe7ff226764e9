// Package starter writes a first contract.
package starter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/project"
)

const header = `# Check it with "tau-run validate", and run it with "tau-run run".
dag_id = %s

goal {
  summary = %s
}
`

const target = `
# Each attempt gets a throwaway worktree of the last commit. Your checkout is never touched.
target {
  path = %s
%s}
`

const inventory = `
node "inventory" {
  run = <<-EOT
    %s > "$TAU_ARTIFACT_DIR/files.txt"
    wc -l < "$TAU_ARTIFACT_DIR/files.txt"
  EOT

  # The runner copies and hashes the file. Without it the node fails, whatever it exits with.
  required_evidence = ["files.txt"]
}
`

const tests = `
node "test" {
  run = %s
}
`

func quoted(text string) []byte { return hclwrite.TokensForValue(cty.StringVal(text)).Bytes() }

// Write puts a contract for the current folder's project at path, which must be new.
func Write(ctx context.Context, path string) error {
	if !strings.EqualFold(filepath.Ext(path), ".hcl") {
		return problem.New(problem.Invalid, "usage", "tau-run init contract.hcl", "the contract is written in HCL, so its name must end in .hcl")
	}
	full, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(full), 0o755)
	}
	if err != nil {
		return err
	}
	f, err := os.OpenFile(full, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return problem.New(problem.Invalid, "file_exists", "tau-run init another-name.hcl", "%s is there already", path)
	} else if err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(full))
	if err == nil {
		_, err = f.Write(hclwrite.Format(contractFor(ctx, dir)))
	}
	return errors.Join(err, f.Close())
}

func contractFor(ctx context.Context, dir string) []byte {
	root := dir
	list := "find . -type f ! -path './.git/*' | sort"
	committed := false
	if repo, err := git.Open(ctx, dir); err == nil && repo.Top != "" {
		if _, err := repo.Resolve(ctx, "HEAD"); err == nil {
			root = repo.Top
			list = "git ls-files"
			committed = true
		}
	}
	goal := "The project's files are listed."
	test := ""
	setup := ""
	if p := project.Detect(project.InFolder(root)); p.Test != "" {
		goal = "The project's tests pass."
		test = p.Test
		if p.Setup != "" {
			setup = fmt.Sprintf("setup = %s\n", quoted(p.Setup))
		}
	}
	text := fmt.Appendf(nil, header, quoted(filepath.Base(root)), quoted(goal))
	if committed {
		relative, _ := filepath.Rel(dir, root)
		text = fmt.Appendf(text, target, quoted(relative), setup)
	}
	text = fmt.Appendf(text, inventory, list)
	if test != "" {
		text = fmt.Appendf(text, tests, quoted(test))
	}
	return text
}
