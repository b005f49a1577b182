package pyruntime

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// cancelWait is how long a cancelled call waits for its cell, which may run on without it.
const cancelWait = time.Second

// A session is a named interpreter. But for the first three fields, it belongs to the call whose turn it is.
type session struct {
	name       string
	lastCall   chan struct{} // closed when the latest call has ended; the table's mu guards the field
	resetWaits chan struct{} // has a value while a call with reset waits for its turn

	worker       *worker // nil unless the session has begun
	space        *workspace
	releasePlace func()
	python       string
	env          map[string]string
	masker       *secret.Masker // knows the secrets of all its cells
	// untoldLoss is how the last process ended, if no caller has been told.
	untoldLoss string
	// untoldOutput is what that process printed after its last cell.
	untoldOutput background
}

func (r *Runtime) startInSession(ctx context.Context, name string, resets bool, request Request) (wait func() json.RawMessage) {
	structured := r.options.Structured.appliesTo(request.Client)
	results := make(chan json.RawMessage, 1)
	if !r.sessions.enqueue(name, resets, func(s *session) { results <- r.runInSession(ctx, s, request, structured) }) {
		results <- refusal(errClosed.Error(), structured)
	}
	return func() json.RawMessage {
		select {
		case result := <-results:
			return result
		case <-ctx.Done():
		}
		select {
		case result := <-results:
			return result
		case <-time.After(cancelWait):
			return refusal("the call was stopped while the session was still busy", structured)
		}
	}
}

// runInSession checks the arguments only now, as an earlier cell may have made the file or folder that they name.
func (r *Runtime) runInSession(ctx context.Context, s *session, request Request, structured bool) json.RawMessage {
	j, err := parseArguments(request.Arguments, r.options)
	if err != nil {
		return refusal(err.Error(), structured)
	}
	j.structured = structured
	if ctx.Err() != nil || isClosed(r.sessions.closing) {
		return refusal("the call was stopped before the cell started", structured)
	}
	if j.reset {
		old := s.worker
		detached := s.end()
		s.untoldLoss, s.untoldOutput = "", background{}
		if old != nil && len(old.process.Ended()) > 0 {
			j.notes = append(j.notes, fmt.Sprintf("Child processes of the old session were ended with it: %v.", old.process.Ended()))
		}
		if len(detached) > 0 {
			j.notes = append(j.notes, fmt.Sprintf("Processes of the old session were %v.", detached))
		}
		if j.inline == "" && j.script == "" {
			return resetResult(j, old != nil)
		}
	}
	run, space, err := r.runCell(ctx, s, j, request)
	if err != nil {
		return refusal(err.Error(), structured)
	}
	defer run.close()
	if s.worker == nil {
		space.isInUse = len(run.detached) > 0
		defer space.tidy()
	}
	if ctx.Err() != nil { // Nobody may read this result.
		r.sayDetached(run.detached)
		s.untoldLoss = run.cell.earlierLoss
		if run.cell.state == stateLost {
			s.untoldLoss = fmt.Sprintf("its Python %v in a cell that was cancelled", run.exit)
		}
	}
	return captureResult(j, run, space)
}

// begin starts the session's process.
func (s *session) begin(j *job, python string, space *workspace, releasePlace func()) error {
	spec, err := workerSpec(j, python, space)
	if err == nil {
		s.worker, err = startWorker(spec)
	}
	if err != nil {
		releasePlace()
		return err
	}
	s.space, s.releasePlace, s.python, s.env = space, releasePlace, python, j.env
	go func(exited <-chan struct{}) {
		<-exited
		releasePlace()
	}(s.worker.process.Exited())
	return nil
}

// checkFixed refuses a call that asks for another interpreter or environment than the session has.
func (s *session) checkFixed(j *job) error {
	const advice = "leave it out, or give reset: true to start anew without the session's variables"
	if j.pythonGiven {
		python, _ := findInterpreter(j.python)
		if python != s.python {
			return fmt.Errorf("pythonExecutable is fixed, and session %q runs on %s; %s", s.name, s.python, advice)
		}
	}
	for name, value := range j.env {
		fixed, ok := s.env[name]
		if !ok || value != fixed {
			return fmt.Errorf("environment is fixed, and session %q did not begin with this value of %.100q; %s", s.name, name, advice)
		}
	}
	return nil
}

// end ends the session's processes, if it has any, and returns those that are left running.
func (s *session) end() child.Detached {
	if s.worker == nil {
		return nil
	}
	detached := s.worker.end()
	s.releasePlace()
	s.space.isInUse = len(detached) > 0
	s.space.tidy()
	s.worker = nil
	return detached
}

// noteDeath ends a session whose process has exited between calls, and keeps the cause for the next cell.
func (r *Runtime) noteDeath(s *session) {
	w := s.worker
	r.sayDetached(s.end())
	s.untoldLoss, s.untoldOutput = fmt.Sprintf("its Python %v between calls", w.process.Exit()), w.takeBackground()
}
