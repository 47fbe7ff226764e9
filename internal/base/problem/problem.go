// Package problem is how tau-run's errors reach people and scripts.
package problem

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// Exit codes.
const (
	Passed      = 0
	Blocked     = 1
	Invalid     = 2
	NotReady    = 3
	Broken      = 4
	Interrupted = 130
)

// Problem is an error with a stable code, a next step and an exit code.
type Problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Next    string `json:"next,omitempty"`
	Exit    int    `json:"-"`
}

func (p *Problem) Error() string { return p.Message }

// New makes a Problem.
func New(exit int, code, next, format string, args ...any) *Problem {
	return &Problem{code, fmt.Sprintf(format, args...), next, exit}
}

// Of returns err as a Problem. One that nobody foresaw means tau-run could not work.
func Of(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, context.Canceled):
		return New(Interrupted, "interrupted", "", "interrupted")
	case IsFull(err):
		return New(Broken, "disk_full", "free some space, then try again", "%v", err)
	}
	return New(Broken, "system_error", "fix the cause, then try again", "%v", err)
}

// IsFull reports whether a write failed for lack of room.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}
