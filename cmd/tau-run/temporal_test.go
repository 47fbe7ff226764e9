package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

var buildCarrier = sync.OnceValues(func() (string, error) {
	program := filepath.Join(filepath.Dir(binary), "tau-executor-temporal")
	if out, err := exec.Command("go", "build", "-o", program, "../tau-executor-temporal").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return program, nil
})

// temporal-server starts a real one on loopback, and sets $TEMPORAL_ADDRESS and $CARRIER.
func temporalServer(ts *testscript.TestScript, _ bool, _ []string) {
	program, err := buildCarrier()
	ts.Check(err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Check(free.Close())
	ts.Setenv("CARRIER", program)
	ts.Setenv("TEMPORAL_ADDRESS", free.Addr().String())
	spawnProgram(
		ts,
		"temporal",
		[]string{
			"temporal",
			"server",
			"start-dev",
			"--headless",
			"--log-level",
			"never",
			"--ip",
			"127.0.0.1",
			"--port",
			strconv.Itoa(free.Addr().(*net.TCPAddr).Port),
		},
	)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for exec.CommandContext(ctx, "temporal", "activity", "count", "--address", free.Addr().String()).Run() != nil {
		ts.Check(ctx.Err())
		time.Sleep(100 * time.Millisecond)
	}
}

// worker NAME starts one of the queue gpu with one slot, a home of its own, and the settings NAME.hcl.
func startWorker(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	for variable, value := range map[string]string{"TAU_HOME": ts.MkAbs(name + "-home"), "TAU_CONFIG": ts.MkAbs(name + ".hcl"), "WORKER": name, "GPU_LOGIN": "the-secret-of-a-worker"} {
		defer ts.Setenv(variable, ts.Getenv(variable))
		ts.Setenv(variable, value)
	}
	spawnProgram(ts, ts.Getenv("CARRIER"), []string{name, "worker", "--queue", "gpu", "--slots", "1", "--name", name})
}
