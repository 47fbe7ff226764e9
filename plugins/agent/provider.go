package agent

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/environ"
)

// Provider is a cloud that a CLI can be told to use. Its credentials reach the agent only if it has been chosen.
type Provider struct {
	Variable string   `json:"variable" is:"required" doc:"It is chosen if this is set."`
	Settings string   `json:"settings" doc:"A JSON file, named as in login, whose env may set that too."`
	PassEnv  []string `json:"pass_env"`
	Login    []string `json:"login"`
}

func (p Provider) isChosen(env []string) bool {
	var settings struct{ Env map[string]string }
	if variable, rest := firstSet(p.Settings, env); variable != "" {
		text, _ := os.ReadFile(filepath.Join(environ.Get(env, variable), rest))
		_ = json.Unmarshal(text, &settings) // The CLI reports a file that it cannot read.
	}
	value := strings.ToLower(cmp.Or(settings.Env[p.Variable], environ.Get(env, p.Variable)))
	return !slices.Contains([]string{"", "0", "false"}, value)
}

// withProvider adds what the user's choice of provider needs.
func (p Preset) withProvider(env []string) Preset {
	for _, provider := range p.Providers {
		if provider.isChosen(env) {
			p.PassEnv = slices.Concat(p.PassEnv, []string{provider.Variable}, provider.PassEnv)
			p.Login = slices.Concat(p.Login, provider.Login)
		}
	}
	return p
}
