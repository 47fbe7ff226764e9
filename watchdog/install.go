package watchdog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
)

// drainDelay is the seconds that a sweep gets to submit its schedules before the inbox is drained.
const drainDelay = 20

// mostCronBytes is below the 1,000 characters at which Debian's cron refuses a command.
const mostCronBytes = 990

const tokenNote = `# A sweep has no GH_TOKEN. It reads the token for tickets from token_file in the settings of executor "github".`

// Installer makes cron or systemd run sweeps. Both start with a bare environment, so everything is spelt out.
type Installer struct {
	*Watchdog
	Program string
}

// name is the same for one home, so that installing again replaces what was installed.
func (in Installer) name() string { return "tau-run-" + digest.Of([]byte(in.Home)).Short(8) }

// jobs lists the commands to run. Schedules only submit, so with any the inbox must be drained too.
func (in Installer) jobs() ([][]string, error) {
	start := []string{"/usr/bin/env", "PATH=" + os.Getenv("PATH"), "TAU_HOME=" + string(in.Home), "TAU_CONFIG=" + in.Settings.Path, in.Program}
	if strings.ContainsAny(strings.Join(start, ""), "\n\\") || strings.Contains(in.Program, "=") {
		return nil, problem.New(
			problem.Invalid,
			"invalid_value",
			"use plainer paths",
			"a path or PATH holds a line end, a backslash or =, which cron cannot take",
		)
	}
	jobs := [][]string{append(start[:len(start):len(start)], "watchdog", "sweep")}
	if len(in.Settings.Schedules) > 0 {
		jobs = append(jobs, append(start, "watch", "--once"))
	}
	return jobs, nil
}

// minutes is the time between sweeps, as far as cron and systemd can both say it.
func (in Installer) minutes() int {
	first := in.Settings.Watchdog.Slots.Next(time.Now())
	return min(max(int(in.Settings.Watchdog.Slots.Next(first).Sub(first).Minutes()), 1), 30)
}

// CronLines is the crontab's entry. A sweep is silent unless something happens, so cron mails only then.
func (in Installer) CronLines() (lines string, err error) {
	jobs, err := in.jobs()
	if len(in.Settings.Tickets) > 0 {
		lines = tokenNote + " # " + in.name() + "\n"
	}
	for i, job := range jobs {
		command, err := in.cronCommand(job, i)
		if err != nil {
			return "", err
		}
		lines += fmt.Sprintf("*/%d * * * * %s\n", in.minutes(), command)
	}
	return lines, err
}

// cronCommand puts a job that is too long for cron, as it is with a long PATH, in a script in the home.
func (in Installer) cronCommand(job []string, number int) (string, error) {
	command := func(words ...string) string {
		wait := strings.Repeat(fmt.Sprintf("sleep %d; ", drainDelay), number)
		return wait + strings.ReplaceAll(shellword.Join(words...), "%", `\%`) + " # " + in.name()
	}
	if whole := command(job...); len(whole) <= mostCronBytes {
		return whole, nil
	}
	dir, err := in.Home.Make("watchdog")
	if err != nil {
		return "", err
	}
	script := filepath.Join(dir, "cron-"+job[len(job)-2]+".sh")
	return command("/bin/sh", script), durable.WriteFile(script, []byte("exec "+shellword.Join(job...)+"\n"))
}

func run(ctx context.Context, stdin string, argv ...string) (stdout string, err error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = problem.New(problem.Broken, "install_failed", "add what `tau-run watchdog install` prints by hand",
			"%s: %v %s", strings.Join(argv, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}

// ApplyCron puts the entry in the user's crontab, and keeps every other line.
func (in Installer) ApplyCron(ctx context.Context) error {
	ours, err := in.CronLines()
	if err != nil {
		return err
	}
	return in.setCron(ctx, ours)
}

// RemoveCron takes the entry out again.
func (in Installer) RemoveCron(ctx context.Context) error { return in.setCron(ctx, "") }

func (in Installer) setCron(ctx context.Context, ours string) error {
	// Taking any other failure for an empty table would erase the user's jobs.
	table, err := run(ctx, "", "crontab", "-l")
	if err != nil && !strings.Contains(err.Error(), "no crontab for") {
		return err
	}
	kept := ""
	for line := range strings.Lines(table) {
		line = strings.TrimSuffix(line, "\n")
		if !strings.HasSuffix(line, "# "+in.name()) {
			kept += line + "\n"
		}
	}
	_, err = run(ctx, kept+ours, "crontab", "-")
	return err
}

// Unit is a systemd file.
type Unit struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Units is a service and a timer for each job.
func (in Installer) Units() (units []Unit, err error) {
	jobs, err := in.jobs()
	note := ""
	if len(in.Settings.Tickets) > 0 {
		note = tokenNote + "\n"
	}
	for n, job := range jobs {
		name := in.name() + "-" + job[len(job)-2]
		words := make([]string, len(job))
		for i, word := range job {
			words[i] = `"` + strings.NewReplacer(`"`, `\"`, "%", "%%", "$", "$$").Replace(word) + `"`
		}
		units = append(
			units,
			Unit{
				name + ".service",
				note + fmt.Sprintf("[Unit]\nDescription=%s\n\n[Service]\nExecStart=%s\nSuccessExitStatus=1\n", name, strings.Join(words, " ")),
			},
			Unit{
				name + ".timer",
				fmt.Sprintf(
					"[Unit]\nDescription=%s\n\n[Timer]\nOnCalendar=*:0/%d:%02d\nAccuracySec=1s\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n",
					name,
					in.minutes(),
					n*drainDelay,
				),
			},
		)
	}
	return units, err
}

// ApplySystemd writes the user units and starts their timers.
func (in Installer) ApplySystemd(ctx context.Context) error {
	units, err := in.Units()
	if err != nil {
		return err
	}
	dir := unitsDir()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	enable := []string{"systemctl", "--user", "enable", "--now"}
	for _, unit := range units {
		if err := durable.WriteFile(filepath.Join(dir, unit.Name), []byte(unit.Text)); err != nil {
			return err
		}
		if filepath.Ext(unit.Name) == ".timer" {
			enable = append(enable, unit.Name)
		}
	}
	if _, err := run(ctx, "", "systemctl", "--user", "daemon-reload"); err != nil {
		return err
	}
	if _, err := run(ctx, "", enable...); err != nil {
		return err
	}
	return linger(ctx)
}

// linger keeps the user's timers running after they have logged out, which is when the night's work is done.
func linger(ctx context.Context) error {
	uid := strconv.Itoa(os.Getuid())
	if state, _ := run(ctx, "", "loginctl", "show-user", uid, "--property=Linger", "--value"); strings.TrimSpace(state) == "yes" {
		return nil
	}
	if _, err := run(ctx, "", "loginctl", "--no-ask-password", "enable-linger", uid); err != nil {
		next := "sudo loginctl enable-linger " + uid
		return problem.New(problem.NotReady, "not_lingering", next, "the timers are installed, but will stop when you log out: %v", err)
	}
	return nil
}

func unitsDir() string {
	user, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(user, ".config")), "systemd", "user")
}

// RemoveSystemd stops the timers and deletes the units.
func (in Installer) RemoveSystemd(ctx context.Context) error {
	names, err := fs.Glob(os.DirFS(unitsDir()), in.name()+"-*")
	for _, name := range names {
		if err == nil && filepath.Ext(name) == ".timer" {
			_, err = run(ctx, "", "systemctl", "--user", "disable", "--now", name)
		}
		if err == nil {
			err = os.Remove(filepath.Join(unitsDir(), name))
		}
	}
	if err == nil {
		_, err = run(ctx, "", "systemctl", "--user", "daemon-reload")
	}
	return err
}
