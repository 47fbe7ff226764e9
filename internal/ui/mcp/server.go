// Package mcp serves the service's tools to coding agents. It has none that approves, lands or applies, as those are a person's.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner"
)

const instructions = `tau-run has agents do tasks in throwaway worktrees, and checks what they claim. A run passes only on checks that it ran itself.
Report a run's status, branch and proof as they are. Approving, landing and applying are for the person, in a terminal.`

// Serve returns when the client has gone, or ctx has ended.
func Serve(ctx context.Context, version string) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "tau-run", Version: version}, &sdk.ServerOptions{Instructions: instructions})
	add(server, "validate", reads, "List the mistakes in a contract file.", validate)
	add(server, "plan", reads, "Show a contract's chart, and the most attempts, time and money that it can take.", plan)
	add(server, "status", reads, "List runs, the most urgent first, or say how one stands and what it proves.", status)
	add(server, "diff", reads, "Show a run's change.", diff)
	add(server, "logs", reads, "Show what a run's nodes and checks printed.", readLogs)
	add(server, "verify", reads, "Check a run's signed receipt against its journal and its evidence.", verify)
	add(server, "submit", runs, "Put a contract in the inbox, for tau-run watch to run later.", submit)
	add(server, "do", runs, "Have a coding agent do a task on a new branch, proved by the project's tests. It takes minutes, and may cost money.", do)
	add(server, "prove", runs, "Grade commits by their tests: one must fail without them, and none may break.", proveCommits)
	add(server, "review", asks, "Have a second model review the commits since a base.", review)
	add(server, "explore", asks, "Have a second model read the repository and answer a question.", explore)
	add(server, "ask", asks, "Put a question to a seat, or to an agent of the pool.", ask)
	add(server, "one_shot", asks, "Get independent answers to a question from several seats.", oneShot)
	return server.Run(ctx, &sdk.StdioTransport{})
}

// The hints of a tool that only reads, of one that runs commands, and of one that asks a model.
var (
	reads = &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	runs  = &sdk.ToolAnnotations{}
	asks  = &sdk.ToolAnnotations{DestructiveHint: new(false)}
)

// add gives each call a service of its own, so that it has the settings as they are now, and hears only of its own runs.
func add[In, Out any](
	server *sdk.Server,
	name string,
	hints *sdk.ToolAnnotations,
	description string,
	handle func(context.Context, *app.Service, In) (Out, error),
) {
	tool := &sdk.Tool{Name: name, Description: description, Annotations: hints}
	sdk.AddTool(server, tool, func(ctx context.Context, request *sdk.CallToolRequest, in In) (_ *sdk.CallToolResult, out Out, err error) {
		observe, stop := reportProgress(ctx, request)
		defer stop()
		service, err := app.Open(observe)
		if err == nil {
			out, err = handle(ctx, service, in)
		}
		return nil, out, explained(err)
	})
}

func explained(err error) error {
	if err == nil {
		return nil
	}
	p := problem.Of(err)
	return errors.New(strings.TrimSuffix(fmt.Sprintf("%s [%s]\nnext: %s", clip(p.Message), p.Code, p.Next), "\nnext: "))
}

// reportProgress never makes a run wait for the client. It also repeats the last news, as clients give up on a call that is silent.
func reportProgress(ctx context.Context, request *sdk.CallToolRequest) (observe func(runner.Update), stop func()) {
	const heartbeat = 15 * time.Second
	token := request.Params.GetProgressToken()
	if token == nil {
		return func(runner.Update) {}, func() {}
	}
	news := make(chan string, 64)
	ctx, stop = context.WithCancel(ctx)
	go func() {
		message := "working"
		for count := 1.0; ; count++ {
			select {
			case message = <-news:
			case <-time.After(heartbeat):
			case <-ctx.Done():
				return
			}
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message})
		}
	}()
	return func(u runner.Update) {
		select {
		case news <- fmt.Sprintf("%.300s", strings.Join(strings.Fields(fmt.Sprintln(u.RunID, u.Task, u.Status, u.Summary)), " ")):
		default:
		}
	}, stop
}
