// Package store keeps runs on disk: their ids and folders, the lock that makes one process a run's writer,
// the one way to read a run, and the requests that other processes leave for its writer.
package store

import (
	"crypto/ed25519"

	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// The files in a run's folder that are the store's own.
const (
	// lockName is the file whose lock says that the run is alive. Its time is that of the last start or resume.
	lockName = "lock"
	// unsealedName is there from a new event until the receipt that covers it.
	unsealedName = "unsealed"
	// inboxLinkName is a link, in the folder of a run from an inbox, to a file that is created whenever the run changes.
	inboxLinkName = "doorbell"
	// PreviousDir holds the earlier runs of a folder that has been used again.
	PreviousDir = "previous"
	// AuditDir holds the logs of the checks on the final tip.
	AuditDir = "final-checks"
)

// The codes of a run that cannot be had.
const (
	Active    = "run_active"
	NotFound  = "run_not_found"
	Ambiguous = "run_ambiguous"
	Damaged   = "journal_damaged"
)

// Store is the runs of one home.
type Store struct{ Home home.Home }

// PublicKey returns the key that this home's receipts are signed with, or nil if it has signed none.
func (s Store) PublicKey() ed25519.PublicKey {
	key, _ := receipt.ReadPublicKey(s.Home.Path("keys", receipt.PublicKeyName))
	return key
}

// SigningKey returns this home's key, which is made on first use.
func (s Store) SigningKey() (ed25519.PrivateKey, error) {
	return receipt.SigningKey(s.Home.Path("keys"))
}
