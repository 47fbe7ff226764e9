package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/shelltext"
)

// The variables that differ from one node, row or attempt to the next. Only a text that names one can read it.
const (
	InputVariables   = `TAU_(IN_|INPUT)`
	AttemptVariables = `TAU_(INPUT|OUTPUT|ARTIFACT_DIR|DEPS_DIR|RUN_ID|NODE_ID|ATTEMPT|IDEMPOTENCY_KEY)`
	// contractVariable leads to files that may be edited at any time.
	contractVariable = `TAU_CONTRACT_DIR`
)

// Reach tells what a command may read, from its text and its environment.
type Reach struct {
	Script string
	Env    []string
}

// Commands returns the words of each of the script's commands.
func (r Reach) Commands() [][]string {
	return shelltext.Commands(r.Script, func(name string) string { return environ.Get(r.Env, name) })
}

// IsOneStep reports whether the script runs just one program or pipeline.
func (r Reach) IsOneStep() bool {
	return shelltext.IsOneStep(r.Script, func(name string) string { return environ.Get(r.Env, name) })
}

// LookPath returns where the command's PATH has a program, or "".
func (r Reach) LookPath(program string) string {
	return environ.LookPath(environ.Get(r.Env, "PATH"), "/", program)
}

// Says looks for something in the script, and in the variables that it may evaluate.
func (r Reach) Says(isIn func(text string) bool) bool {
	return isIn(r.Script) || slices.ContainsFunc(r.Env, func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return strings.Contains(r.Script, name) && isIn(value)
	})
}

// outsideFiles lists the programs that the script runs, and the files that it names by their whole paths.
func (r Reach) outsideFiles() (files []string) {
	for _, argv := range r.Commands() {
		for _, word := range append(slices.Clone(argv), r.LookPath(argv[0])) {
			if filepath.IsAbs(word) {
				files = append(files, word)
			}
		}
	}
	return files
}

// Programs changes whenever one of the programs that the script runs does.
func (r Reach) Programs() (state []string) {
	for _, file := range r.outsideFiles() {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			state = append(state, fmt.Sprint(file, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return state
}

// Names reports whether the script, or one outside the repository that it runs, matches the pattern.
func (r Reach) Names(pattern string) bool {
	const mostScriptBytes = 256 << 10
	variable := regexp.MustCompile(pattern)
	return r.Says(variable.MatchString) || slices.ContainsFunc(r.outsideFiles(), func(file string) bool {
		text := startOfFile(file, mostScriptBytes)
		return len(text) < mostScriptBytes && variable.Match(text)
	})
}

func startOfFile(path string, most int64) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, most)) // What cannot be read here cannot be run either.
	return text
}

// MayRead reports whether a command, a script that it names or any file of the commit names a variable.
func (s *Source) MayRead(ctx context.Context, r Reach, commit, pattern string) (bool, error) {
	if r.Names(pattern) {
		return true, nil
	}
	return s.Repo.Mentions(ctx, commit, pattern)
}

// OwnTerms returns what keeps a command's result from standing for other nodes, or "". If it cannot read the node's inputs, it need not get them.
func (s *Source) OwnTerms(ctx context.Context, r Reach, commit string) (own string, withoutInputs bool, err error) {
	if r.Names(AttemptVariables) {
		return s.Owner + s.Inputs, false, nil
	}
	if r.Names(contractVariable) {
		own = s.Batch
	}
	if s.Inputs == "" {
		return own, false, nil
	}
	readsInputs, err := s.MayRead(ctx, r, commit, InputVariables)
	if readsInputs {
		own += s.Inputs
	}
	return own, !readsInputs, err
}
