package executortest

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const largeBytes, atOnce = 6 << 20, 8

var tests = []struct {
	name string
	run  func(*Kit, context.Context) error
}{
	{"describe", (*Kit).describe}, {"bad config", (*Kit).badConfig}, {"its own work", (*Kit).ownWork},
	{"logs", (*Kit).logs}, {"large and non-UTF-8 data", (*Kit).largeData}, {"checkpoints", (*Kit).checkpoints},
	{"sandbox", (*Kit).sandbox}, {"cancellation", (*Kit).cancellation}, {"concurrent attempts", (*Kit).concurrency},
	{"death of the host", (*Kit).hostDeath},
}

func (k *Kit) describe(context.Context) (err error) {
	if k.description, err = k.plugins.Describe(subject); err != nil {
		return err
	}
	var schema any
	if k.description.Name == "" || k.description.Version == "" || document.UnmarshalJSON(k.description.ConfigSchema, &schema) != nil {
		return errors.New("a description needs a name, a version and a config_schema")
	}
	_, err = document.CompileSchema(schema)
	return err
}

// lost returns an error that means the plugin's process was lost, or that it broke the protocol.
func lost(err error) error {
	if failure, _ := errors.AsType[*executor.Error](err); err != nil &&
		(failure == nil || failure.Code == string(engine.PluginCrashed) || failure.Code == string(engine.PluginHung) || strings.Contains(failure.Message, "without a result")) {
		return err
	}
	return nil
}

func (k *Kit) badConfig(ctx context.Context) error {
	var schema struct{ Properties map[string]struct{ Type any } }
	_ = document.UnmarshalJSON(k.description.ConfigSchema, &schema)
	t := k.trial()
	t.Order.Config = executor.Config{}
	for key, property := range schema.Properties {
		if property.Type == "string" {
			t.Order.Config[key] = []int{1}
		} else if _, hasOneType := property.Type.(string); hasOneType {
			t.Order.Config[key] = "wrong"
		}
	}
	if len(t.Order.Config) == 0 {
		return skip("its schema gives no key a type")
	}
	result, err := k.plugins.Execute(ctx, subject, t.Call)
	if err == nil && result.Status == executor.Pass {
		return errors.New("it passed with a value of the wrong type in every key")
	}
	return lost(err)
}

func together(do func(i int) error) error {
	var running sync.WaitGroup
	errs := make([]error, atOnce)
	for i := range errs {
		running.Go(func() { errs[i] = do(i) })
	}
	running.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// ownWork runs the executor itself: several attempts at once, of which the last is cancelled as it starts.
func (k *Kit) ownWork(ctx context.Context) error {
	if k.Config == nil {
		k.Config = k.description.ExampleConfig
	}
	if k.Config == nil {
		return skip("it has no example_config: pass --config")
	}
	return together(func(i int) error {
		t := k.trial()
		t.Order.Config = k.Config
		if i < atOnce-1 {
			_, err := k.pass(ctx, t)
			return err
		}
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		_, err := k.plugins.Execute(brief, subject, t.Call)
		return lost(err)
	})
}

func (k *Kit) logs(ctx context.Context) error {
	t := k.drill("echo out; echo err >&2; cat")
	if _, err := k.pass(ctx, t); err != nil || t.stdout.String() == "out\n" && t.stderr.String() == "err\n" {
		return err
	}
	return fmt.Errorf("got %q on stdout and %q on stderr", &t.stdout, &t.stderr)
}

func (k *Kit) largeData(ctx context.Context) error {
	t := k.drill(fmt.Sprintf(`printf '\377\376'; head -c %d /dev/zero`, largeBytes))
	text := strings.Repeat("é", largeBytes/2)
	t.Order.Inputs = map[string]any{"text": text}
	result, err := k.pass(ctx, t)
	inputs, _ := result.Output["inputs"].(map[string]any)
	if err == nil && (inputs["text"] != text || !bytes.Equal(t.stdout.Bytes(), append([]byte{0xff, 0xfe}, make([]byte, largeBytes)...))) {
		return errors.New("the data did not come back whole")
	}
	return err
}

func (k *Kit) checkpoints(ctx context.Context) error {
	t := k.drill(`touch "$SHARED/after-checkpoint"`)
	state := []byte("\x00\xffstate")
	early := false
	var saved []byte
	t.Order.Drill.Checkpoint = state
	t.Order.Checkpoint = state
	t.Checkpoint = func(sent []byte) error {
		slow, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		saved, early = sent, k.awaitFile(slow, "after-checkpoint") == nil
		return nil
	}
	switch result, err := k.pass(ctx, t); {
	case err != nil:
		return err
	case early:
		return errors.New("it went on before its checkpoint was durable")
	case !bytes.Equal(saved, state) || result.Output["checkpoint"] != base64.StdEncoding.EncodeToString(state):
		return errors.New("a checkpoint was not saved, or not read back, as it was")
	}
	return nil
}

func (k *Kit) sandbox(ctx context.Context) (err error) {
	if err := executor.CanConfine(false); err != nil {
		return skip(err.Error())
	}
	t := k.drill(`touch inside && ! touch "$SHARED/outside"`)
	if t.Order.Sandbox, err = (executor.Sandbox{Writable: []string{t.Order.Paths.Work}}).WithPrefix(); err != nil {
		return err
	}
	if _, err = k.pass(ctx, t); err != nil {
		return fmt.Errorf("a command must run behind sandbox.prefix: %w", err)
	}
	return nil
}

func (k *Kit) cancellation(ctx context.Context) error {
	attempt, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_ = k.awaitFile(attempt, "sleeping") // The call then says what went wrong.
	}()
	result, err := k.plugins.Execute(attempt, subject, k.drill(`trap '' TERM; touch "$SHARED/sleeping"; sleep 600`).Call)
	cancel()
	if err == nil && result.Status == executor.Pass {
		return errors.New("a cancelled attempt claimed PASS")
	}
	return lost(err)
}

func (k *Kit) concurrency(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	return together(func(i int) error {
		// None can end until all have started.
		t := k.drill(fmt.Sprintf(`cd "$SHARED"; touch met.%d; until set -- met.*; [ $# = %d ]; do sleep 0.02; done; printf %[1]d`, i, atOnce))
		if _, err := k.pass(ctx, t); err != nil || t.stdout.String() != fmt.Sprint(i) {
			return errors.Join(errors.New("attempts did not run side by side, each with its own log"), err)
		}
		return nil
	})
}

func (k *Kit) hostDeath(ctx context.Context) error {
	tag := k.tag + "held/"
	defer process.Sweep(tag, 0)
	held := exec.CommandContext(ctx, k.HostCommand[0], append(k.HostCommand[1:], k.dir, tag)...)
	if err := held.Start(); err != nil {
		return err
	}
	err := k.awaitFile(ctx, "held")
	process.Sweep(tag+process.SentinelTag, 0) // It would do the plugin's job.
	_, _ = held.Process.Kill(), held.Wait()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return await(ctx, "the plugin and its commands to end at the lifeline's EOF", func() bool {
		return len(process.Find(tag, 0)) == 0
	})
}
