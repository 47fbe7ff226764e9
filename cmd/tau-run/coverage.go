//go:build coverage

package main

import "os"

// coverageDir is set by the tests, when they build the program to measure what they cover.
var coverageDir string

// A plugin or a cron job starts with a bare environment, so the folder cannot be handed down in a variable.
// Variables are initialised before the coverage runtime reads it.
var _ = os.Setenv("GOCOVERDIR", whereToCount())

func init() { _ = os.Unsetenv("GOCOVERDIR") }

// whereToCount gives up the counts of the helper that records tests, which cannot write there from its sandbox.
func whereToCount() string {
	if len(os.Args) > 1 && os.Args[1] == "tau-record" {
		return os.TempDir()
	}
	return coverageDir
}
