package receipt

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
)

// The key pair's files, both PEM.
const (
	privateKeyName = "ed25519"
	PublicKeyName  = "ed25519.pub"
)

// The signature covers every byte before this.
const signatureStart = ",\n  \"signature\": \""

// SigningKey returns the key in dir, making it on first use.
func SigningKey(dir string) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	path := filepath.Join(dir, privateKeyName)
	publicPath := filepath.Join(dir, PublicKeyName)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		_, key, _ := ed25519.GenerateKey(nil)
		private, _ := x509.MarshalPKCS8PrivateKey(key)
		public, _ := x509.MarshalPKIXPublicKey(key.Public())
		if err := durable.WriteFile(publicPath, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})); err != nil {
			return nil, err
		}
		return key, durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	} else if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, isKey := parsed.(ed25519.PrivateKey); isKey {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 private key: restore it, or move it away to have a new one made", path)
}

// ReadPublicKey reads a key from a PEM file, or from the base64 that a receipt shows.
func ReadPublicKey(pathOrKey string) (ed25519.PublicKey, error) {
	if key, err := base64.StdEncoding.DecodeString(pathOrKey); err == nil && len(key) == ed25519.PublicKeySize {
		return key, nil
	}
	text, err := document.ReadFile(pathOrKey)
	if err == nil {
		text, err = document.Text(text)
	}
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, isKey := parsed.(ed25519.PublicKey); isKey {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 public key", pathOrKey)
}

// Text is the receipt as JSON: for a signed one, the very bytes.
func (r *Receipt) Text() ([]byte, error) {
	if r.sealed != nil {
		return r.sealed, nil
	}
	return document.Encode(r)
}

// Sign seals the receipt, and returns its text.
func (r *Receipt) Sign(key ed25519.PrivateKey) (text []byte, err error) {
	r.PublicKey = PublicKeyOf(key)
	r.sealed, r.Signature, err = SignJSON(r, key)
	return r.sealed, err
}

// PublicKeyOf is a key's public half, as receipts show it.
func PublicKeyOf(key ed25519.PrivateKey) string {
	return base64.StdEncoding.EncodeToString(key.Public().(ed25519.PublicKey))
}

// SignJSON encodes an object that has no signature yet, and adds one as its last member.
func SignJSON(object any, key ed25519.PrivateKey) (text []byte, signature string, err error) {
	text, err = document.Encode(object)
	if err != nil {
		return nil, "", err
	}
	body := bytes.TrimSuffix(text, []byte("\n}\n"))
	signature = base64.StdEncoding.EncodeToString(ed25519.Sign(key, body))
	return append(body, ending(signature)...), signature, nil
}

// IsSigned reports whether a text is as SignJSON made it, with this signature and with the private half of key.
func IsSigned(text []byte, signature string, key ed25519.PublicKey) bool {
	decoded, _ := base64.StdEncoding.Strict().DecodeString(signature) // What is not base64 verifies nothing.
	body, ends := bytes.CutSuffix(text, []byte(ending(signature)))
	return ends && len(key) == ed25519.PublicKeySize && ed25519.Verify(key, body, decoded)
}

func ending(signature string) string { return signatureStart + signature + "\"\n}\n" }

// Read returns the receipt that is stored in a run's folder, without checking it.
func Read(dir string) (*Receipt, error) {
	text, err := os.ReadFile(filepath.Join(dir, Name))
	if err != nil {
		return nil, err
	}
	r := &Receipt{sealed: text}
	return r, document.UnmarshalJSON(text, r)
}

// Intact reports whether the receipt is as the key that it names signed it.
func (r *Receipt) Intact() bool {
	key, _ := base64.StdEncoding.DecodeString(r.PublicKey)
	return IsSigned(r.sealed, r.Signature, key)
}
