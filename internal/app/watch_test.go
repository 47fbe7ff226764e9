package app

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/watchdog"
)

func openService(t *testing.T, settings string) *Service {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("TAU_HOME", filepath.Join(dir, "home"))
	t.Setenv("TAU_CONFIG", filepath.Join(dir, "config.hcl"))
	if err := os.WriteFile(filepath.Join(dir, "config.hcl"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Open(func(runner.Update) {})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAWatchdogThatKeepsGoingReadsTheSettingsAfresh(t *testing.T) {
	s := openService(t, "")
	const added = "schedule \"added\" {\n cron = \"0 2 * * *\"\n contract = \"c.yaml\"\n}"
	if err := os.WriteFile(s.Runner.Settings.Path, []byte(added), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	s.KeepWatch(ctx, func(*watchdog.Receipt, error) { stop() })
	known, err := os.ReadFile(s.Runner.Home.Path("watchdog", "schedules.json"))
	if err != nil || !strings.Contains(string(known), `"added"`) {
		t.Errorf("the schedule is not known: %s, %v", known, err)
	}
}

func TestReloadingTheSettingsKeepsEveryOtherOption(t *testing.T) {
	s := openService(t, "")
	was := reflect.ValueOf(s.Runner.Options)
	now := reflect.ValueOf(s.reloaded().Runner.Options)
	for i := range was.NumField() {
		if was.Field(i).IsZero() || now.Field(i).IsZero() {
			t.Errorf("%s is not set", was.Type().Field(i).Name)
		}
	}
}
