package config

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzSettings(f *testing.F) {
	f.Add(`sandbox = "off"
budget { usd_per_day = 5 }
seat "a" { executor = "model" }
schedule "n" {
  cron     = "@daily"
  contract = "c.hcl"
}
retention {
  max_age  = "30d"
  max_size = "10GB"
}`)
	path := filepath.Join(f.TempDir(), "config.hcl")
	f.Setenv("TAU_CONFIG", path)
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		settings, err := Load()
		if err != nil && settings.Sandbox != "" {
			t.Fatalf("refused settings have set the sandbox to %q", settings.Sandbox)
		}
		settings.Resolve("model", "a")
	})
}
