package git

import (
	"context"
)

// Ignored lists the ignored files of the user's checkout, from Top. A folder that is ignored as a whole is one entry, which ends in a slash.
func (r *Repo) Ignored(ctx context.Context) ([]string, error) {
	return r.listCheckout(ctx, "--others", "--ignored", "--exclude-standard", "--directory")
}

// Matching lists the untracked files of the user's checkout that a file in the form of .gitignore names.
func (r *Repo) Matching(ctx context.Context, file string) ([]string, error) {
	return r.listCheckout(ctx, "--others", "--ignored", "--exclude-from="+file, "--directory")
}

// NotIgnoredIn lists the files in a folder of the user's checkout, from Top, that git does not ignore.
func (r *Repo) NotIgnoredIn(ctx context.Context, dir string) ([]string, error) {
	return r.listCheckout(ctx, "--cached", "--others", "--exclude-standard", "--", ":(literal)"+dir)
}

func (r *Repo) listCheckout(ctx context.Context, args ...string) ([]string, error) {
	if r.Top == "" {
		return nil, nil
	}
	out, err := command{dir: r.Top}.run(ctx, append([]string{"ls-files", "-z"}, args...)...)
	return fields(out), err
}
