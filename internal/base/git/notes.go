package git

import "context"

// AddNote sets a commit's note under a ref, in the place of any other.
func (r *Repo) AddNote(ctx context.Context, ref, commit string, text []byte) error {
	blob, err := r.StoreBlob(ctx, string(text))
	if err != nil {
		return err
	}
	c := r.shared()
	c.finishes = true // Its lock file would otherwise stay.
	_, err = c.run(ctx, "notes", "--ref", ref, "add", "--force", "--reuse-message", blob, commit)
	return err
}

// Note returns a commit's note in the commit of a notes ref, or nil.
func (o *Objects) Note(notes, commit string) ([]byte, error) {
	head, err := o.Commit(notes)
	if err != nil {
		return nil, err
	}
	// Git spreads many notes over folders that are named after the first digits.
	for tree, rest := head.Tree, commit; len(rest) > 2; rest = rest[2:] {
		items, err := o.Tree(tree)
		switch {
		case err != nil:
			return nil, err
		case IsFile(items[rest].Mode):
			return o.Blob(items[rest].ID)
		case items[rest[:2]].Mode != Folder:
			return nil, nil
		}
		tree = items[rest[:2]].ID
	}
	return nil, nil
}
