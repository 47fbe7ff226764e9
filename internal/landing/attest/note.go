package attest

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// key signs and verifies for the DSSE library. private is nil if it only verifies.
type key struct {
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func (k key) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private, data), nil
}

func (k key) Verify(_ context.Context, data, signature []byte) error {
	if len(k.public) != ed25519.PublicKeySize || !ed25519.Verify(k.public, data, signature) {
		return errors.New("the signature is not that key's")
	}
	return nil
}

func (k key) KeyID() (string, error) { return base64.StdEncoding.EncodeToString(k.public), nil }

func (k key) Public() crypto.PublicKey { return k.public }

// Write signs a proof with the home's key, and makes it the note of its commit.
func Write(ctx context.Context, repo *git.Repo, runs store.Store, p Proof) error {
	private, err := runs.SigningKey()
	if err != nil {
		return err
	}
	if p.Tree, err = repo.TreeOf(ctx, p.Commit); err != nil {
		return err
	}
	statement, err := p.statement()
	if err != nil {
		return err
	}
	signer, err := dsse.NewEnvelopeSigner(key{public: private.Public().(ed25519.PublicKey), private: private})
	if err != nil {
		return err
	}
	envelope, err := signer.SignPayload(ctx, payloadType, statement)
	if err != nil {
		return err
	}
	// Of two notes that git adds at the same moment, it would lose one.
	lock := flock.New(runs.Home.Path("keys", "notes.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return repo.AddNote(ctx, NotesRef, p.Commit, append(contract.JSON(envelope), '\n'))
}

// Read returns the proof of a commit's files, if the trusted key has signed one.
// A merge that changes nothing, as that of an up-to-date pull request, has the proof of the commit that it merges.
func Read(ctx context.Context, repo *git.Repo, rev string, trusted ed25519.PublicKey) (*Proof, error) {
	id, err := repo.Resolve(ctx, rev)
	if err != nil {
		return nil, problem.New(problem.Invalid, "invalid_target", "name a commit, a branch or a tag", "%.200s is not a commit in %s", rev, repo.Path)
	}
	objects := repo.Objects(ctx)
	defer objects.Close()
	commit, err := objects.Commit(id)
	if err != nil {
		return nil, err
	}
	notes, _ := repo.Resolve(ctx, NotesRef) // A clone does not bring it.
	for _, bearer := range append([]string{id}, commit.Parents...) {
		if same, err := objects.Commit(bearer); notes == "" || err != nil || same.Tree != commit.Tree {
			continue
		}
		note, err := objects.Note(notes, bearer)
		if err != nil {
			return nil, err
		}
		if note != nil {
			return open(ctx, note, bearer, commit.Tree, trusted)
		}
	}
	const next = "git fetch origin " + NotesRef + ":" + NotesRef + "; verify the last commit of its landing, which has the proof of all; or tau-run prove it"
	return nil, problem.New(problem.Blocked, "proof_missing", next, "%.12s has no proof in %s", id, NotesRef)
}

func open(ctx context.Context, note []byte, commit, tree string, trusted ed25519.PublicKey) (*Proof, error) {
	statement, err := signedPayload(ctx, note, trusted)
	if err != nil {
		const next = "pass --key with keys/" + receipt.PublicKeyName + " from the machine that proved it"
		return nil, problem.New(problem.Blocked, "signature_invalid", next, "the note of %.12s is not signed by the trusted key", commit)
	}
	p, err := fromStatement(statement)
	if err == nil && (p.Commit != commit || p.Tree != tree) {
		err = fmt.Errorf("it is about %.12s", p.Commit)
	}
	if err != nil {
		return nil, problem.New(problem.Blocked, "proof_mismatch", "tau-run prove "+commit, "the note of %.12s is no proof of it: %v", commit, err)
	}
	return p, nil
}

func signedPayload(ctx context.Context, note []byte, trusted ed25519.PublicKey) ([]byte, error) {
	var envelope dsse.Envelope
	if err := json.Unmarshal(note, &envelope); err != nil {
		return nil, err
	}
	if envelope.PayloadType != payloadType {
		return nil, errors.New("it holds no in-toto statement")
	}
	verifier, err := dsse.NewEnvelopeVerifier(key{public: trusted})
	if err != nil {
		return nil, err
	}
	if _, err := verifier.Verify(ctx, &envelope); err != nil {
		return nil, err
	}
	return envelope.DecodeB64Payload()
}

// Rerun grades the commit again, on this machine, with the checks that its proof names.
func (p *Proof) Rerun(ctx context.Context, r *runner.Runner, repo *git.Repo) ([]*receipt.Receipt, error) {
	var all []grading.Terms
	for _, g := range p.Gradings {
		terms := grading.Terms{Checks: slices.Clone(g.Checks)}
		terms.Path = filepath.Join(cmp.Or(repo.Top, repo.Path), g.Dir)
		terms.Setup = document.Script(g.Setup)
		terms.Env = g.Env
		for i := range terms.Checks {
			terms.Checks[i].ChangedExpectations = contract.Allow // Whoever signed has settled that.
		}
		all = append(all, terms)
	}
	return grading.Grade(ctx, r, all, grading.OfCommit("verify", fmt.Sprintf("Grade %.12s again", p.Commit), p.Base, p.Commit))
}
