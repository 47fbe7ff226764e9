package repository

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

const mostListed = 100

// runnersOwn is what a run whose folder is in the checkout has put there.
var runnersOwn = lazy.Regexp(
	`^(lock$|unsealed$|events\.jsonl$|dag-(chart\.|receipt\.json$)|contract\.admitted\.|nodes/[a-z]+-(repository|readiness)/|previous/\d{8}T|results/repository-)`,
)

// inspect reads the person's own checkout, and changes nothing.
func (s *step) inspect() (executor.Result, error) {
	top, err := s.git(rounds.Anchor(s.order, s.Path), "rev-parse", "--show-toplevel")
	if err != nil {
		return executor.Result{}, executor.Errorf("invalid_target", "%s is not a git checkout: %v", s.Path, err)
	}
	status, err := s.git(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
	if err != nil {
		return executor.Result{}, err
	}
	run, _ := filepath.EvalSymlinks(s.order.Paths.Run)
	dirty := []string{}
	unfinished := ""
	for entry := range strings.SplitSeq(status, "\x00") {
		if len(entry) < 4 {
			continue
		}
		if name, inRun := strings.CutPrefix(filepath.Join(top, entry[3:]), run+"/"); !inRun || entry[0] != '?' || !runnersOwn.MatchString(name) {
			dirty = append(dirty, entry[3:])
		}
		if strings.Contains(entry[:2], "U") {
			unfinished = "conflict"
		}
	}
	optional := func(args ...string) string {
		if out, err := s.git(top, args...); err == nil {
			return out
		}
		return ""
	}
	for _, operation := range [][2]string{{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}} {
		if _, err := os.Stat(optional("rev-parse", "--path-format=absolute", "--git-path", operation[0])); err == nil {
			unfinished = operation[1]
		}
	}
	commit := optional("rev-parse", "--verify", "HEAD")
	return passed(map[string]any{
		"repository":           top,
		"commit":               commit,
		"branch":               optional("branch", "--show-current"),
		"upstream":             optional("rev-parse", "--abbrev-ref", "@{upstream}"),
		"commits_ahead":        optional("rev-list", "--count", "@{upstream}.."),
		"commits_behind":       optional("rev-list", "--count", "..@{upstream}"),
		"clean":                len(dirty) == 0,
		"dirty_count":          len(dirty),
		"dirty_files":          dirty[:min(len(dirty), mostListed)],
		"unfinished_operation": unfinished,
		"project":              project.Detect(project.InFolder(top)),
		"readme":               readme(top),
	}, "%s at %.12s, with %d changed or untracked files", top, cmp.Or(commit, "no commit"), len(dirty))
}

func (s *step) validate() (executor.Result, error) {
	facts := s.found()
	facts["status"] = "READY"
	facts["require_clean"] = s.RequireClean
	facts["does_not_prove"] = []string{"that the repository builds, or that its tests pass"}
	result := executor.Result{Status: executor.Blocked, Output: facts}
	switch commit, _ := facts["commit"].(string); {
	case commit == "":
		result.Code = "empty_repository"
		result.Summary = "there is no commit: make one"
	case facts["unfinished_operation"] != "":
		result.Code = "operation_in_progress"
		result.Summary = fmt.Sprintf("a %s is under way: finish or abort it", facts["unfinished_operation"])
	case s.RequireClean && facts["clean"] != true:
		result.Code = "dirty_repository"
		result.Summary = fmt.Sprintf("%v files are changed or untracked: commit or stash them, and run the workflow again", facts["dirty_count"])
	default:
		return passed(facts, "READY")
	}
	facts["status"] = "NOT_READY"
	facts["blocker"] = result.Summary
	return result, s.writeReport(facts)
}
