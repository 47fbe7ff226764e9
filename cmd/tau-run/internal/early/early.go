// Package early does what must come before the program's libraries are initialised, which takes most of its start.
// Go initialises a package as soon as its imports allow, so this one must import little.
package early

import (
	"os"

	"github.com/tau-run/tau-run/internal/base/headstart"
)

func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector()
	}
	// Nearly every run has a command or a check.
	if len(os.Args) > 1 && os.Args[1] == "run" {
		headstart.Give("local")
	}
}
