package watchdog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const deliveryTimeout = 30 * time.Second

func (s *sweep) channels() map[string]func(context.Context, []byte) error {
	channels := map[string]func(context.Context, []byte) error{}
	if len(s.Settings.Notify) > 0 {
		channels["notify"] = s.runNotify
	}
	if s.Settings.WantsWebhook {
		channels["webhook"] = s.post
	}
	return channels
}

// queue puts an alert in the outbox of each channel that has not had it. It stays there until delivered, even if it closes.
func (s *sweep) queue(a *Alert) error {
	for channel := range s.channels() {
		if slices.Contains(a.Queued, channel) {
			continue
		}
		message := *a
		message.Queued = nil
		line, _ := json.Marshal(message)
		if err := durable.WriteFile(s.path("outbox", a.FirstSeen.Format(stampFormat)+"-"+a.ID+"."+channel), append(line, '\n')); err != nil {
			return err
		}
		a.Queued = append(a.Queued, channel)
	}
	return nil
}

func (s *sweep) send(channel string, message []byte) error {
	ctx, cancel := context.WithTimeout(s.ctx, deliveryTimeout)
	defer cancel()
	return s.channels()[channel](ctx, message)
}

// deliver empties the outbox in order. A channel that fails three times is left until the next sweep.
func (s *sweep) deliver() error {
	const mostFailures = 3
	entries, err := os.ReadDir(s.path("outbox"))
	failures := map[string]int{}
	for _, entry := range entries {
		path := s.path("outbox", entry.Name())
		channel := strings.TrimPrefix(filepath.Ext(entry.Name()), ".")
		message, readErr := os.ReadFile(path)
		if s.channels()[channel] == nil || readErr != nil {
			continue
		}
		s.receipt.Undelivered++
		if failures[channel] == mostFailures {
			continue
		}
		if failure := s.send(channel, message); failure != nil {
			failures[channel]++
			s.receipt.DeliveryError = secret.FromEnvironment(os.Environ(), nil, s.Settings.EnvNames).String(channel + ": " + failure.Error())
			continue
		}
		s.receipt.Undelivered--
		s.happened("delivered %s", entry.Name())
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// sendDirectly gets word of a full disk out although the outbox cannot be written.
func (s *sweep) sendDirectly() {
	for _, a := range s.alerts {
		for channel := range s.channels() {
			if line, _ := json.Marshal(a); a.Code == lowDisk {
				_ = s.send(channel, append(line, '\n')) // The sweep is failing already.
			}
		}
	}
}

func (s *sweep) runNotify(ctx context.Context, message []byte) error {
	var output logs.Tail
	cmd := exec.CommandContext(ctx, s.Settings.Notify[0], s.Settings.Notify[1:]...)
	cmd.Dir = filepath.Dir(s.Settings.Path)
	cmd.Stdin = bytes.NewReader(message)
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w %s", err, guard.LastLine(output.String()))
	}
	return nil
}

func (s *sweep) post(ctx context.Context, message []byte) error {
	if s.Settings.Webhook == "" {
		return errors.New("its URL is empty, as env() is under cron: write it into the settings")
	}
	body, err := forChats(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Settings.Webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// These have ntfy show one field, and not the whole body.
	request.Header.Set("X-Template", "yes")
	request.Header.Set("X-Message", "{{.message}}")
	// A redirect would turn the POST into a GET that looks delivered.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, failed := errors.AsType[*url.Error](err); failed {
		return failure.Err // This leaves out the URL, which is often the secret.
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errors.New(response.Status)
	}
	return nil
}
