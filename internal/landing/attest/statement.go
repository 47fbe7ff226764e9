// Package attest keeps the proof of a commit with the commit: a signed in-toto statement, in a DSSE envelope, in a git note.
package attest

import (
	"encoding/json"
	"errors"
	"maps"

	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const (
	// NotesRef is where the envelopes are.
	NotesRef = "refs/notes/tau"

	predicateType = "https://github.com/tau-run/tau-run/proof/v1"
	payloadType   = "application/vnd.in-toto+json"
)

// Proof is a statement: its subject, and then its predicate.
type Proof struct {
	Commit string `json:"commit"`
	Tree   string `json:"tree"`

	Base     string    `json:"base"`
	Gradings []Grading `json:"gradings"`
	// Changes has what a landing has put together.
	Changes []Change `json:"changes,omitempty"`
}

// Grading is one run in which the commit passed. It has nothing of the machine that made it.
type Grading struct {
	RunID   string `json:"run_id"`
	Journal string `json:"journal_sha256"`
	// Dir is the project's folder in the repository.
	Dir    string            `json:"dir,omitempty"`
	Setup  string            `json:"setup,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	Checks []contract.Check  `json:"checks"`
	// HeldOut names the checks whose tests are not in the repository.
	HeldOut []string      `json:"held_out,omitempty"`
	Tests   *engine.Tests `json:"tests,omitempty"`
}

// Change is a run's part in a landing.
type Change struct {
	RunID  string `json:"run_id"`
	Proved string `json:"proved"`
	Commit string `json:"commit"`
}

// GradingOf describes a run that has passed under some terms.
func GradingOf(repo *git.Repo, terms grading.Terms, passed *receipt.Receipt) Grading {
	g := Grading{
		RunID:   passed.RunID,
		Journal: passed.Journal.Hash.String(),
		Dir:     repo.Prefix,
		Setup:   string(terms.Setup),
		Env:     maps.Clone(terms.Env),
		Checks:  []contract.Check{},
		Tests:   passed.Tests,
	}
	maps.DeleteFunc(g.Env, func(_, value string) bool { return document.HasEnvReference(value) })
	for _, check := range terms.Checks {
		if check.HeldOut != "" {
			g.HeldOut = append(g.HeldOut, check.Name)
		} else {
			g.Checks = append(g.Checks, check)
		}
	}
	return g
}

func (p Proof) statement() ([]byte, error) {
	fields := contract.Fields(p)
	delete(fields, "commit")
	delete(fields, "tree")
	predicate := &structpb.Struct{}
	if err := protojson.Unmarshal(contract.JSON(fields), predicate); err != nil {
		return nil, err
	}
	return protojson.Marshal(&intoto.Statement{
		Type:          intoto.StatementTypeUri,
		Subject:       []*intoto.ResourceDescriptor{{Digest: map[string]string{"gitCommit": p.Commit, "gitTree": p.Tree}}},
		PredicateType: predicateType,
		Predicate:     predicate,
	})
}

func fromStatement(text []byte) (*Proof, error) {
	var statement intoto.Statement
	if err := protojson.Unmarshal(text, &statement); err != nil {
		return nil, err
	}
	if statement.GetPredicateType() != predicateType || len(statement.GetSubject()) != 1 {
		return nil, errors.New("it is not a proof by tau-run")
	}
	p := &Proof{}
	if err := json.Unmarshal(contract.JSON(statement.GetPredicate().AsMap()), p); err != nil {
		return nil, err
	}
	subject := statement.GetSubject()[0].GetDigest()
	p.Commit = subject["gitCommit"]
	p.Tree = subject["gitTree"]
	return p, nil
}
