package pane

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/shellword"
)

type tmux struct{ terminal }

var noServer = lazy.Regexp(`no server running|server exited unexpectedly|error connecting to .*\(No such file`)

func (t tmux) argv(args ...string) []string {
	if t.Socket != "" {
		args = append([]string{"-S", t.Socket}, args...)
	}
	return append([]string{"tmux"}, args...)
}

func (t tmux) open(argv []string) error {
	session := t.Name + "-" + t.Owner
	args := t.argv(
		"new-session",
		"-d",
		"-P",
		"-F",
		"#{pane_id} #{socket_path}",
		"-s",
		session,
		"-n",
		t.Name,
		"/bin/sh",
		"-c",
		shellword.Join(argv...)+" #",
		";",
		"set-option",
		"-p",
		"-t",
		session+":",
		"@tau_owner",
		t.Owner,
		";",
		"select-pane",
		"-t",
		session+":",
		"-T",
		t.Name,
	)
	out, err := t.run(args...)
	if err != nil && noServer.MatchString(err.Error()) { // It was ending with another attempt's pane.
		out, err = t.run(args...)
	}
	if err == nil {
		t.ID, t.Socket, _ = strings.Cut(out, " ")
	}
	return err
}

func (t tmux) find() (ids []string, err error) {
	out, err := t.run(t.argv("list-panes", "-a", "-F", "#{pane_id} #{@tau_owner}")...)
	if err != nil && (noServer.MatchString(err.Error()) || strings.Contains(err.Error(), "no current target")) {
		return nil, nil
	}
	for line := range strings.SplitSeq(out, "\n") {
		if id, owner, _ := strings.Cut(line, " "); owner == t.Owner {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (t tmux) closing(id string) []string { return t.argv("kill-pane", "-t", id) }

// herdr gives each attempt a workspace, which its label marks.
type herdr struct{ terminal }

func (h herdr) label() string { return h.Name + "-" + h.Owner }

func (h herdr) open(argv []string) error {
	for _, pair := range h.env {
		if socket, isSet := strings.CutPrefix(pair, "HERDR_SOCKET_PATH="); isSet && h.Socket == "" {
			h.Socket = socket
		}
	}
	var made struct {
		Result struct {
			RootPane struct {
				ID string `json:"pane_id"`
			} `json:"root_pane"`
		}
	}
	out, err := h.run("herdr", "workspace", "create", "--label", h.label(), "--no-focus")
	if err == nil {
		err = json.Unmarshal([]byte(out), &made)
	}
	h.ID = made.Result.RootPane.ID
	if err == nil {
		_, err = h.run("herdr", "pane", "rename", h.ID, h.Name)
	}
	if err == nil {
		_, err = h.run("herdr", "pane", "run", h.ID, shellword.Join(argv...))
	}
	return err
}

func (h herdr) find() (ids []string, err error) {
	var listed struct {
		Result struct {
			Workspaces []struct {
				ID    string `json:"workspace_id"`
				Label string
			}
		}
	}
	out, err := h.run("herdr", "workspace", "list")
	if err != nil {
		return nil, err
	} else if json.Unmarshal([]byte(out), &listed) != nil || listed.Result.Workspaces == nil {
		return nil, errors.New("herdr workspace list gave no list")
	}
	for _, workspace := range listed.Result.Workspaces {
		if !strings.HasSuffix(workspace.Label, h.label()) {
			continue
		} else if slices.Contains(h.env, "HERDR_WORKSPACE_ID="+workspace.ID) {
			return nil, errors.New("this command is running in it")
		}
		ids = append(ids, workspace.ID)
	}
	return ids, nil
}

func (herdr) closing(id string) []string { return []string{"herdr", "workspace", "close", id} }
