package main

import (
	"flag"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

var momentSeed = flag.Uint64("moment-seed", 1, "the seed of the moments at which the world changes under a script")

// moment NAME MOST sets $MOMENT to a number below MOST, which the seed and the name decide.
func moment(ts *testscript.TestScript, _ bool, args []string) {
	most, err := strconv.Atoi(args[1])
	ts.Check(err)
	name := fnv.New64()
	_, _ = name.Write([]byte(args[0]))
	chosen := rand.New(rand.NewPCG(*momentSeed, name.Sum64())).IntN(most)
	ts.Logf("the moment is %d", chosen)
	ts.Setenv("MOMENT", strconv.Itoa(chosen))
}

// maintainer changes things on the hub. A file named meanwhile says what, and after how many more requests.
type maintainer struct {
	// Late lists what was done for the first issue after it had been changed.
	Late []string `json:"late"`

	hasActed bool
	requests int
	// branches is what the repository had then.
	branches string
}

func (h *hub) meanwhile(r hubRequest) {
	if h.hasActed {
		h.noteLate(r)
		return
	}
	var act string
	var after int
	plan, _ := os.ReadFile(filepath.Join(h.work, "meanwhile"))
	// Until the issues have been listed, nothing has been decided.
	if _, err := fmt.Sscan(string(plan), &act, &after); err != nil || strings.HasSuffix(r.URL.Path, "/issues") {
		return
	}
	h.requests++
	if h.requests <= after {
		return
	}
	h.once("meanwhile")
	issue := h.Issues[0]
	// A write that is on its way cannot be called back, and after the closing only its label is left.
	h.hasActed = issue.State == "open" && r.Method != http.MethodPatch
	h.branches = h.listBranches()
	switch act {
	case "close":
		issue.State = "closed"
		issue.StateReason = "not_planned"
	case "rewrite":
		issue.Body = "Something else."
	case "hold":
		issue.label([]string{"needs-human"})
	case "delete":
		issue.Deleted = true
	case "reject":
		h.Issues[len(h.Issues)-1].State = "closed"
	}
	h.save()
}

func (h *hub) listBranches() string {
	listed, _ := exec.Command("git", "-C", h.work+"/acme/app.git", "for-each-ref").Output()
	return string(listed)
}

func (h *hub) noteLate(r hubRequest) {
	isRelease := r.Method == http.MethodDelete || strings.Contains(r.sent.Body, "has released")
	if r.Method != http.MethodGet && !isRelease {
		h.Late = append(h.Late, r.Method+" "+r.URL.Path)
	}
	if now := h.listBranches(); now != h.branches {
		h.branches = now
		h.Late = append(h.Late, "git push")
	}
	h.save()
}

// relay ADDRESS sets $RELAY to a loopback address that leads there. While there is a file named down, it holds back every byte.
func relay(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	ts.Setenv("RELAY", listener.Addr().String())
	down := ts.MkAbs("down")
	carry := func(to, from net.Conn) {
		defer func() { _ = to.Close() }()
		_, _ = io.Copy(heldBack{to, down}, from)
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", args[0])
			if err != nil {
				_ = near.Close()
				continue
			}
			go carry(near, far)
			go carry(far, near)
		}
	}()
}

type heldBack struct {
	to    io.Writer
	while string
}

func (h heldBack) Write(p []byte) (int, error) {
	for {
		if _, err := os.Stat(h.while); err != nil {
			return h.to.Write(p)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
