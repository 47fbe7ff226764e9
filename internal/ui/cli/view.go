package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/ui/web"
	"github.com/tau-run/tau-run/pkg/runner"
)

func (a *adapter) viewCommand() *cobra.Command {
	var port int
	var idle time.Duration
	var noOpen, capabilities bool
	command := &cobra.Command{
		Use:               "view [RUN]",
		Short:             "Watch runs in the browser; it only reads",
		Example:           "  tau-run view\n  tau-run view last --no-open --port 8700",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if capabilities {
				printJSON(web.Capabilities)
				return nil
			}
			server, err := web.Listen(a.service, port)
			if err != nil {
				return problem.New(problem.NotReady, "port_unavailable", "leave out --port", "%v", err)
			}
			address := server.URL()
			if len(args) > 0 {
				dir, err := a.runner.Store.Find(args[0])
				if err != nil {
					return err
				}
				address += runFragment(server.Include(dir))
			}
			if a.json {
				printJSON(viewReply{OK: true, URL: address, PID: os.Getpid()})
			} else {
				fmt.Fprintln(stdout, address)
			}
			if !noOpen && stdoutIsTerminal() {
				openBrowser(address)
			}
			return server.Serve(ctx, idle)
		}),
	}
	command.Flags().IntVar(&port, "port", 0, "on 127.0.0.1 (default a free one)")
	command.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	command.Flags().DurationVar(&idle, "idle", 0, "exit once no page has been open for this long")
	command.Flags().BoolVar(&capabilities, "capabilities", false, "print what the viewer can do, as JSON")
	return command
}

func runFragment(name string) string { return "#/run/" + url.PathEscape(name) }

// openBrowser may fail: the address has been printed.
func openBrowser(address string) {
	opener := map[string]string{"darwin": "open"}[runtime.GOOS]
	preferred, _, _ := strings.Cut(os.Getenv("BROWSER"), ":")
	cmd := exec.Command(cmp.Or(preferred, opener, "xdg-open"), address)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() == nil {
		go cmd.Wait() //nolint:errcheck // Only reaped.
	}
}

// viewOnStart opens the next run in a viewer of its own, which outlasts this command until its page is closed.
func (a *adapter) viewOnStart() {
	observe := a.observe
	a.observe = func(u runner.Update) {
		observe(u)
		if u.Task != "" {
			return
		}
		address, pid, err := startViewer()
		if err != nil {
			a.display.Println("the viewer did not start: " + err.Error())
			return
		}
		a.display.Println(fmt.Sprintf("viewer (process %d): %s", pid, address+runFragment(u.RunID)))
		openBrowser(address + runFragment(u.RunID))
	}
}

func startViewer() (address string, pid int, err error) {
	self, err := os.Executable()
	cmd := exec.Command(self, "view", "--json", "--idle", "10m")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	printed, pipeErr := cmd.StdoutPipe()
	if err = errors.Join(err, pipeErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", 0, err
	}
	var started struct{ URL string }
	if err = json.NewDecoder(printed).Decode(&started); err == nil && started.URL == "" {
		err = errors.New("try tau-run view")
	}
	return started.URL, cmd.Process.Pid, err
}
