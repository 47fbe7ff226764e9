package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// patience is how long a test waits for something that must happen. It is no measure of speed.
const patience = time.Minute

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	// tau EXIT[:CODE] ARGS... runs tau-run. If it prints a receipt, $RUN, $ID and $BRANCH are set.
	"tau": func(ts *testscript.TestScript, _ bool, args []string) {
		exit, code, _ := strings.Cut(args[0], ":")
		checkExit(ts, exit, ts.Exec("tau-run", args[1:]...))
		checkCode(ts, exit, code)
		rememberRun(ts, ts.ReadFile("stdout"))
	},
	// json FILE PATH VALUE... checks pairs of a dotted path and its value, or ~regexp. A list is indexed by number or node_id.
	"json": func(ts *testscript.TestScript, _ bool, args []string) {
		for pair := range slices.Chunk(args[1:], 2) {
			got, want := lookUp(ts, ts.ReadFile(args[0]), pair[0]), pair[1]
			if pattern, isPattern := strings.CutPrefix(want, "~"); got != want && (!isPattern || !regexp.MustCompile(pattern).MatchString(got)) {
				ts.Fatalf("%s is %s, want %s", pair[0], got, want)
			}
		}
	},
	// capture NAME FILE PATH sets a variable from JSON.
	"capture": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], lookUp(ts, ts.ReadFile(args[1]), args[2]))
	},
	// blocked CODE ARGS... runs a contract that must end BLOCKED, first of all for that reason, with a receipt that verifies.
	"blocked": func(ts *testscript.TestScript, _ bool, args []string) {
		checkExit(ts, "1", ts.Exec("tau-run", append([]string{"run", "--json"}, args[1:]...)...))
		printed := ts.ReadFile("stdout")
		if got := lookUp(ts, printed, "alerts.0.code"); got != args[0] || lookUp(ts, printed, "status") != "BLOCKED" {
			ts.Fatalf("the run ended with %s, want %s", got, args[0])
		}
		rememberRun(ts, printed)
		ts.Check(ts.Exec("tau-run", "verify", ts.Getenv("RUN")))
		ts.Check(ts.Exec("cat", filepath.Join(ts.Getenv("RUN"), "dag-receipt.json")))
	},
	// await GLOB [REGEXP] waits for a file, and for it to match.
	"await": func(ts *testscript.TestScript, neg bool, args []string) {
		pattern := regexp.MustCompile(append(args, "")[1])
		waitFor(ts, strings.Join(args, " "), func() bool {
			paths, _ := filepath.Glob(ts.MkAbs(args[0]))
			return neg != slices.ContainsFunc(paths, func(path string) bool {
				text, _ := os.ReadFile(path)
				return pattern.Match(text)
			})
		})
	},
	// write FILE TEXT writes a file.
	"write": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(args[1]), 0o600))
	},
	// count N GLOB checks how many files match.
	"count": func(ts *testscript.TestScript, _ bool, args []string) {
		if paths, _ := filepath.Glob(ts.MkAbs(args[1])); strconv.Itoa(len(paths)) != args[0] {
			ts.Fatalf("%s matches %q, want %s", args[1], paths, args[0])
		}
	},
	// gone FILE waits until the processes whose ids a node wrote there have ended.
	"gone": func(ts *testscript.TestScript, _ bool, args []string) {
		pids := strings.Fields(ts.ReadFile(args[0]))
		if len(pids) == 0 {
			ts.Fatalf("%s names no process", args[0])
		}
		waitFor(ts, "the end of "+strings.Join(pids, " "), func() bool { return !slices.ContainsFunc(pids, isRunning) })
	},
	// suspended FILE waits until the process whose id a node wrote there stands still.
	"suspended": func(ts *testscript.TestScript, _ bool, args []string) {
		pid := strings.TrimSpace(ts.ReadFile(args[0]))
		waitFor(ts, "the suspension of "+pid, func() bool { return strings.HasPrefix(processState(pid), "T") })
	},
	"model-server": modelServer, "pool-server": poolServer, "webhook": webhook, "alerts": checkAlerts,
	"chat-site": chatSite, "tab": openTab, "fill": fill, "brave-server": braveServer,
	"github-server": githubServer, "memory-server": memoryServer, "viewer": serveViewer, "request": request, "page": page,
	"memory-chat-server": memoryChatServer, "screen": screen, "moment": moment, "relay": relay,
	"spawn": spawn, "signal": signalProcess, "reap": reap, "temporal-server": temporalServer, "worker": startWorker,
	// private-tmux sets $SOCKET, and ends the server on it with the script.
	"private-tmux": func(ts *testscript.TestScript, _ bool, _ []string) {
		dir, err := os.MkdirTemp("/tmp", "tmux") // A socket's path must be short.
		ts.Check(err)
		ts.Setenv("SOCKET", dir+"/socket")
		ts.Defer(func() {
			_ = exec.Command("tmux", "-S", dir+"/socket", "kill-server").Run()
			_ = os.RemoveAll(dir)
		})
	},
	// plugin NAME installs the scripted executor under a name.
	"plugin": func(ts *testscript.TestScript, _ bool, args []string) {
		self, err := os.Executable()
		dir := filepath.Join(ts.Getenv("TAU_HOME"), "plugins")
		ts.Check(errors.Join(err, os.MkdirAll(dir, 0o700), os.Symlink(self, filepath.Join(dir, "tau-executor-"+args[0]))))
	},
	// repo DIR [INIT-FLAGS...] commits a folder, without configuring an identity.
	"repo": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.Exec("git", append([]string{"init", "-q", "-b", "main", args[0]}, args[1:]...)...))
		ts.Check(ts.Exec("git", "-C", args[0], "add", "-A"))
		ts.Check(ts.Exec("git", "-C", args[0], "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "first"))
	},
	// untouched DIR remembers a checkout at its first use, and then checks that only objects, notes and tau/ branches have been added.
	"untouched": func(ts *testscript.TestScript, _ bool, args []string) {
		now, key := fingerprint(ts, ts.MkAbs(args[0])), "UNTOUCHED_"+args[0]
		if ts.Getenv(key) == "" {
			ts.Setenv(key, now)
		} else if ts.Getenv(key) != now {
			ts.Fatalf("%s has changed:\n%s\nwas:\n%s", args[0], now, ts.Getenv(key))
		}
		if left, _ := filepath.Glob(filepath.Join(ts.Getenv("TAU_HOME"), "tmp", "*")); len(left) > 0 {
			ts.Fatalf("worktrees were left behind: %q", left)
		}
	},
}

func checkExit(ts *testscript.TestScript, want string, err error) {
	code := 0
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
}

// checkCode makes a script say why it expects a failure, which could otherwise be any.
func checkCode(ts *testscript.TestScript, exit, code string) {
	if code == "" && slices.Contains([]string{"1", "2", "4"}, exit) {
		ts.Fatalf("name the code that is expected, as in: tau %s:CODE", exit)
	}
	printed := ts.ReadFile("stdout") + ts.ReadFile("stderr")
	if code != "" && !regexp.MustCompile(`\b`+regexp.QuoteMeta(code)+`\b`).MatchString(printed) {
		ts.Fatalf("it did not fail with %s", code)
	}
}

func rememberRun(ts *testscript.TestScript, printed string) {
	var r struct {
		Dir    string `json:"run_dir"`
		ID     string `json:"run_id"`
		Branch string `json:"branch"`
	}
	if json.Unmarshal([]byte(printed), &r) == nil && r.Dir != "" {
		ts.Setenv("RUN", r.Dir)
		ts.Setenv("ID", r.ID)
		ts.Setenv("BRANCH", r.Branch)
	}
}

func lookUp(ts *testscript.TestScript, text, path string) string {
	var value any
	ts.Check(json.Unmarshal([]byte(text), &value))
	for key := range strings.SplitSeq(path, ".") {
		switch container := value.(type) {
		case map[string]any:
			value = container[key]
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil {
				i = slices.IndexFunc(container, func(item any) bool {
					fields, _ := item.(map[string]any)
					return fields["node_id"] == key
				})
			}
			value = nil
			if key == "length" {
				value = len(container)
			} else if i >= 0 && i < len(container) {
				value = container[i]
			}
		default:
			value = nil
		}
	}
	if text, isText := value.(string); isText {
		return text
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func waitFor(t interface{ Fatalf(string, ...any) }, what string, happened func() bool) {
	for giveUp := time.Now().Add(patience); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func isRunning(pid string) bool {
	state := processState(pid)
	return state != "" && !strings.HasPrefix(state, "Z")
}

// processState is empty for a process that does not exist.
func processState(pid string) string {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return string(bytes.TrimSpace(state))
}

func fingerprint(ts *testscript.TestScript, dir string) (listing string) {
	ts.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		ours := []string{"/objects", "/refs/heads/tau", "/refs/tau", "/refs/notes", "/.colleague"}
		if slices.ContainsFunc(ours, func(ending string) bool { return strings.HasSuffix(path, ending) }) {
			return fs.SkipDir
		}
		hash, _ := digest.OfFile(path)
		info, err := entry.Info()
		listing += fmt.Sprintln(path, info.Mode(), hash)
		return err
	}))
	return listing
}

type spawnedKey struct{}

type spawned struct {
	*exec.Cmd
	stdout bytes.Buffer
}

// spawn NAME ARGS... starts tau-run in the background. Its stderr goes to NAME.log.
func spawn(ts *testscript.TestScript, _ bool, args []string) { spawnProgram(ts, binary, args) }

func spawnProgram(ts *testscript.TestScript, program string, args []string) {
	ts.Check(ts.Exec("env"))
	log, err := os.Create(filepath.Join(ts.Getenv("WORK"), args[0]+".log"))
	ts.Check(err)
	defer log.Close()
	p := &spawned{Cmd: exec.Command(program, args[1:]...)}
	p.Env = slices.DeleteFunc(strings.Split(ts.ReadFile("stdout"), "\n"), func(pair string) bool {
		return !strings.Contains(pair, "=")
	})
	p.Dir, p.Stdout, p.Stderr = ts.MkAbs("."), &p.stdout, log
	ts.Check(p.Start())
	ts.Value(spawnedKey{}).(map[string]*spawned)[args[0]] = p
	ts.Defer(func() {
		_ = p.Process.Kill()
		_ = p.Wait()
		if text, _ := os.ReadFile(log.Name()); len(text) > 0 {
			ts.Logf("%s:\n%s", log.Name(), text)
		}
	})
}

// signal SIGNAL NAME signals a spawned tau-run, or the process whose id a node wrote to the file NAME.
func signalProcess(ts *testscript.TestScript, _ bool, args []string) {
	signal := unix.SignalNum("SIG" + args[0])
	if p := ts.Value(spawnedKey{}).(map[string]*spawned)[args[1]]; p != nil {
		ts.Check(p.Process.Signal(signal))
		return
	}
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[1])))
	ts.Check(err)
	ts.Check(syscall.Kill(pid, signal))
}

// reap NAME EXIT waits for a spawned tau-run, and gives its stdout. A killed one exits with -1.
func reap(ts *testscript.TestScript, _ bool, args []string) {
	p := ts.Value(spawnedKey{}).(map[string]*spawned)[args[0]]
	giveUp := time.AfterFunc(patience, func() { _ = p.Process.Signal(syscall.SIGQUIT) })
	defer giveUp.Stop()
	checkExit(ts, args[1], p.Wait())
	rememberRun(ts, p.stdout.String())
	_, _ = ts.Stdout().Write(p.stdout.Bytes())
}
