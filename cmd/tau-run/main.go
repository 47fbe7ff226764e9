// Command tau-run runs contracts and checks what their nodes claim.
package main

import (
	"os"

	_ "github.com/tau-run/tau-run/cmd/tau-run/internal/early" // It acts before main.
	"github.com/tau-run/tau-run/internal/ui/cli"
	"github.com/tau-run/tau-run/pkg/machine"
)

func main() {
	machine.ServeBuiltIn()
	os.Exit(cli.Main(os.Args[1:]))
}
