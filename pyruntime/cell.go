package pyruntime

import (
	"cmp"
	"context"
	"time"
)

// runCell runs a cell, in a new process if the session has none. An error is a refusal.
func (r *Runtime) runCell(ctx context.Context, s *session, j *job, request Request) (*run, *workspace, error) {
	if s.worker != nil && isClosed(s.worker.process.Exited()) {
		r.noteDeath(s)
	}
	space, state := s.space, stateKept
	var python string
	var launchError error
	if s.worker == nil {
		releasePlace, err := r.sessions.takePlace(s.name)
		if err != nil {
			return nil, nil, err
		}
		space, state = r.newWorkspace(), stateNew
		j.avoidRoot(space)
		python, launchError = findInterpreter(j.python)
		if launchError == nil {
			launchError = s.begin(j, python, space, releasePlace)
		} else {
			releasePlace()
		}
	} else {
		python = s.python
		space.restore()
		err := s.checkFixed(j)
		if err != nil {
			return nil, nil, err
		}
	}

	if state == stateNew {
		s.masker = r.masker
	}
	s.masker = s.masker.With(j.variables(), j.args)
	j.masker = s.masker
	ended := r.record(j)
	run := newRun(j, space)
	run.python, run.launchError = python, launchError
	run.cell = &cellOutcome{state: state, earlierLoss: s.untoldLoss}
	if launchError != nil {
		run.cell.state = stateLost
	} else if !s.execute(ctx, r.sessions.closing, j, run, request) {
		ended("The session had died, and the cell did not run.")
		run.close()
		r.noteDeath(s)
		return r.runCell(ctx, s, j, request)
	}
	s.untoldLoss, s.untoldOutput = "", background{}
	ended(ending(j, run))
	return run, space, nil
}

// execute fills in the run. It reports false if the process turns out to have died before the cell.
func (s *session) execute(ctx context.Context, closing <-chan struct{}, j *job, r *run, request Request) bool {
	w, overLimit := s.worker, make(chan struct{}, 1)
	capture := newCapture(j, r, request, func() { notify(overLimit) })
	folder := ""
	if j.dirGiven {
		folder = j.dir
	}
	c := w.send(cellRequest{Inline: j.inline, Path: j.script, Arguments: j.args, Stdin: string(j.stdin), Folder: folder}, capture.add)
	if request.Report != nil {
		over := make(chan struct{})
		defer close(over)
		go capture.reportBars(over, request.Report)
	}
	s.await(ctx, closing, overLimit, c, j.timeout, r)

	reply, replied := w.replyOf(c)
	if replied && !r.cell.killed {
		r.exit.Status, r.cell.value = reply.ExitCode, reply.Value
		j.dir = cmp.Or(reply.Folder, j.dir)
	} else {
		if r.cell.state == stateKept && !isClosed(c.begun) && !r.timedOut && !r.stopped {
			return false
		}
		r.detached, r.ended = w.end(), w.process.Ended()
		s.releasePlace()
		s.worker, r.exit, r.cell.state = nil, w.process.Exit(), stateLost
	}
	capture.finish()
	r.cell.background = backgroundText(r.stdout.space, s.untoldOutput, w.takeBackground())
	return true
}

// await returns when the cell or its process has ended, and stops them when that is due.
func (s *session) await(ctx context.Context, closing, overLimit <-chan struct{}, c *cell, timeout time.Duration, r *run) {
	w, cancelled, timedOut := s.worker, ctx.Done(), time.After(timeout)
	// Each of these is nil until it counts.
	var interruptible, resetWaits <-chan struct{}
	var overdue <-chan time.Time
	for {
		select {
		case <-c.ended:
			return
		case <-w.drained:
			return
		case <-cancelled:
			r.stopped, cancelled, interruptible, resetWaits = true, nil, c.begun, s.resetWaits
		case <-timedOut:
			r.timedOut, overLimit, interruptible, overdue = true, nil, c.begun, time.After(killAfter)
		case <-overLimit:
			timedOut, overLimit, interruptible, overdue = nil, nil, c.begun, time.After(killAfter)
		case <-interruptible:
			interruptible = nil
			w.interrupt()
		case <-overdue:
			r.cell.killed = true
			w.process.Kill()
		case <-resetWaits: // Nobody waits for this cell, and its session is to end.
			r.cell.killed, resetWaits = true, nil
			w.process.Stop()
		case <-closing:
			r.stopped, r.cell.killed, closing = true, true, nil
			w.process.Stop()
		}
	}
}
