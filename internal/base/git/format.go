package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"hash"
)

// objectFormat is the hash by which a repository names its objects, as git spells it.
type objectFormat string

const sha1Format objectFormat = "sha1"

func (f objectFormat) idBytes() int {
	if f == sha1Format {
		return sha1.Size
	}
	return sha256.Size
}

func (f objectFormat) newHash() hash.Hash {
	if f == sha1Format {
		return sha1.New()
	}
	return sha256.New()
}
