package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/pkg/executor/wire"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

func (a *adapter) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Say which build this is",
		Example: "  tau-run version --json",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			built := map[string]string{}
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if info, ok := debug.ReadBuildInfo(); ok {
				for _, setting := range info.Settings {
					built[setting.Key] = setting.Value
				}
			}
			if a.json {
				printJSON(versionReply{
					Version:        machine.Version(),
					Commit:         built["vcs.revision"],
					Modified:       built["vcs.modified"] == "true",
					Go:             runtime.Version(),
					Platform:       platform,
					DiskFormat:     engine.Format,
					PluginProtocol: wire.Handshake.ProtocolVersion,
				})
				return
			}
			fmt.Fprintf(
				stdout,
				"tau-run %s\ncommit %s, %s, %s\ndisk format %d, plugin protocol %d\n",
				machine.Version(),
				cmp.Or(built["vcs.revision"], "not recorded"),
				runtime.Version(),
				platform,
				engine.Format,
				wire.Handshake.ProtocolVersion,
			)
		},
	}
}
