package local

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/command"
)

// Files in the scratch folder.
const (
	usageName = "usage.jsonl"
)

// Linux takes 128 KiB in one variable; macOS takes 1 MiB in all.
const maxInputBytes, maxInputsBytes = 120 << 10, 512 << 10

var notInName = lazy.Regexp(`[^A-Z0-9_]`)

func environment(order executor.Order) ([]string, error) {
	env := []string{
		"TAU_RUN_ID=" + order.RunID,
		"TAU_NODE_ID=" + order.NodeID,
		"TAU_ATTEMPT=" + strconv.Itoa(order.Attempt),
		"TAU_IDEMPOTENCY_KEY=" + order.IdempotencyKey,
		"TAU_CONTRACT_DIR=" + order.Paths.Contract,
		"TAU_ARTIFACT_DIR=" + order.Paths.Artifacts,
		"TAU_DEPS_DIR=" + order.Paths.Deps,
		"TAU_INPUT=" + order.Paths.WorkOrder,
		"TAU_OUTPUT=" + filepath.Join(order.Paths.Scratch, command.OutputName),
		"TAU_USAGE=" + filepath.Join(order.Paths.Scratch, usageName),
	}
	total := 0
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(order.Inputs)) {
		variable := "TAU_IN_" + notInName.ReplaceAllString(strings.ToUpper(name), "_")
		if other, taken := names[variable]; taken {
			return nil, executor.Errorf("invalid_inputs", "the inputs %q and %q would both be %s: rename one", other, name, variable)
		}
		value := inputText(order.Inputs[name])
		total += len(value)
		if len(value) > maxInputBytes || total > maxInputsBytes || strings.Contains(value, "\x00") {
			return nil, executor.Errorf("input_too_large",
				"input %q (%d bytes) does not fit the environment: drop it, and read the value from the file that TAU_INPUT names", name, len(value))
		}
		names[variable] = name
		env = append(env, variable+"="+value)
	}
	return env, nil
}

func inputText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
