package pyruntime

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mcpguard/mcp-guard/internal/child"
)

// A run is what became of a script or a cell.
type run struct {
	python         string
	launchError    error
	exit           child.Exit
	detached       child.Detached
	ended          child.Members // the processes that were ended with it
	stdout, stderr *capturedStream

	timedOut, stopped, overLimit bool
	problem                      string // what is wrong with the script's own result

	cell *cellOutcome // nil for a script
}

// newRun returns a run with empty outputs. The caller closes it once its result is built.
func newRun(j *job, space *workspace) *run {
	r := &run{stdout: newCapturedStream("stdout", space), stderr: newCapturedStream("stderr", space)}
	r.stdout.cutsMiddle, r.stderr.cutsMiddle = j.cutsOutput, j.cutsOutput
	return r
}

func (r *run) close() {
	r.stdout.close()
	r.stderr.close()
}

func (r *run) succeeded() bool {
	if r.cell != nil && r.cell.state == stateLost {
		return false
	}
	return r.launchError == nil && r.exit.Status == 0 && !r.timedOut && !r.stopped && !r.overLimit && r.problem == ""
}

// otherProcesses names the processes that were ended with the script and those that outlive it, or is empty.
func (r *run) otherProcesses() string {
	text := ""
	if len(r.ended) > 0 {
		text = fmt.Sprintf("Child processes were still running, and were ended with it: %v. ", r.ended)
		if r.succeeded() {
			text += "To let one finish, wait for it. "
		}
	}
	if len(r.detached) > 0 {
		text += fmt.Sprintf("Processes were %v. The script's stdout and stderr are closed now, so they must write to files.", r.detached)
	}
	return strings.TrimSpace(text)
}

func execute(ctx context.Context, j *job, space *workspace, request Request) *run {
	r := newRun(j, space)
	if r.python, r.launchError = findInterpreter(j.python); r.launchError != nil {
		return r
	}
	process, err := child.Start(launchSpec(j, r.python, space))
	if err != nil {
		r.launchError = err
		return r
	}
	// The script gets the signal before its children do, as a pool whose workers have died cannot be closed.
	stop := sync.OnceFunc(func() { process.StopWith(syscall.SIGTERM) })
	c := newCapture(j, r, request, stop)
	var streams sync.WaitGroup
	streams.Go(func() {
		_, _ = process.Stdin.Write(j.stdin) // a script need not read it
		_ = process.Stdin.Close()
	})
	streams.Go(func() { c.read(process.Stdout, false) })
	streams.Go(func() { c.read(process.Stderr, true) })
	if request.Report != nil {
		go c.reportBars(process.Exited(), request.Report)
	}

	select {
	case <-process.Exited():
	case <-time.After(j.timeout):
		r.timedOut = true
	case <-ctx.Done():
		r.stopped = true
	}
	stop()
	r.detached, r.ended = process.Detached(), process.Ended()
	_ = process.Stdin.Close()
	streams.Wait()
	r.exit = process.Exit()
	c.finish()
	return r
}
