package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/pkg/runner"
)

var hexadecimal = regexp.MustCompile(`^[0-9a-f]*$`)

type fleetWorker struct {
	queue, name string
	slots       int

	runner *runner.Runner
	client client.Client
	remote string
	// stopping ends when the worker is told to.
	stopping context.Context
}

func (w *fleetWorker) serve(ctx context.Context) (err error) {
	if w.runner, err = machine.Open(); err != nil {
		return err
	}
	w.remote, _ = w.runner.Settings.Resolve(executor.Carrier, "").Config["remote"].(string)
	if w.remote == "" || w.slots < 1 {
		return fmt.Errorf(`a worker needs a slot, and executor "temporal" { remote = "GIT URL" } in %s`, w.runner.Settings.Path)
	}
	if w.client, err = dial(ctx, os.Environ(), w.name); err != nil {
		return err
	}
	defer w.client.Close()
	w.stopping = ctx
	polling := worker.New(w.client, w.queue, worker.Options{
		MaxConcurrentActivityExecutionSize: w.slots,
		WorkerStopTimeout:                  stopPatience,
	})
	polling.RegisterActivityWithOptions(w.attempt, activity.RegisterOptions{Name: activityName})
	if err := polling.Start(); err != nil {
		return err
	}
	slog.Info("serving", "queue", w.queue, "worker", w.name, "slots", w.slots)
	<-ctx.Done()
	polling.Stop()
	return nil
}

// attempt is the activity. It ends on a cancel, and when its heartbeats no longer get through.
func (w *fleetWorker) attempt(ctx context.Context, t ticket) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.stopping, cancel)()
	var p *post
	remote := executor.Remote{ID: activity.GetInfo(ctx).ActivityID, Commit: t.Commit}
	slog.Info("starting", "attempt", remote.ID)
	heart := newHeart(ctx, w.client, w.runner.Settings.Sandbox != "off")
	if err := heart.start(cancel); err != nil {
		return temporal.NewApplicationError("its first heartbeat failed: "+err.Error(), notStarted)
	}
	live := heart.call()
	err := w.runner.Work(ctx, live, func(dir string) (_ executor.Remote, err error) {
		remote.Parcel = filepath.Join(dir, parcelName)
		if p, err = w.receive(ctx, t, &remote); err != nil {
			err = temporal.NewApplicationError(err.Error(), notStarted)
		}
		return remote, err
	}, func(reply string) error {
		p.patience = transferTime / 2
		p.complain = live.Progress // The work is done, and would be lost.
		_, err := p.send(ctx, replyName, reply, t.Parcel, t.Parcel)
		return err
	})
	if ctx.Err() != nil {
		return temporal.NewCanceledError()
	}
	return err
}

// receive fetches the parcel. The commit goes to a lasting cache, so that the next attempt fetches only what is new.
func (w *fleetWorker) receive(ctx context.Context, t ticket, remote *executor.Remote) (*post, error) {
	if !hexadecimal.MatchString(remote.ID + t.Parcel + t.Commit + t.Cache) {
		return nil, errors.New("the ticket is not one of tau-run's")
	}
	cache := &post{remote: w.remote, dir: w.runner.Home.Path("cache", "remote-"+t.Cache), env: os.Environ()}
	if t.Commit != "" {
		remote.Repository = cache.dir
		if err := os.MkdirAll(filepath.Dir(cache.dir), 0o700); err != nil {
			return nil, err
		}
		if err := caching(func() error { return cache.create(ctx, t.Commit) }); err != nil {
			return nil, err
		}
	}
	p, err := openPost(ctx, w.remote, remote.ID, filepath.Dir(remote.Parcel), remote.Repository, t.Commit, os.Environ())
	if err == nil {
		err = p.fetch(ctx)
	}
	if err == nil && t.Commit != "" {
		err = caching(func() error {
			_, err := cache.git(ctx, nil, "fetch", "--quiet", "--no-tags", "--", p.dir, "+"+t.Commit+":refs/tau-run/latest")
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return p, p.extract(ctx, t.Parcel+":"+parcelName, remote.Parcel)
}

var cacheLock sync.Mutex

func caching(write func() error) error {
	cacheLock.Lock()
	defer cacheLock.Unlock()
	return write()
}
