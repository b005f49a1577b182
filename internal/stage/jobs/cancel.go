package jobs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/jobstore"
	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
	"github.com/mcpguard/mcp-guard/internal/stage/tools"
)

// mostCasualties is how many of the calls that a forced restart failed are named.
const mostCasualties = 20

// cancel is guard_cancel.
func (s *Stage) cancel(ctx context.Context, request tools.Request) ([]byte, error) {
	job, err := s.jobField(rawjson.Get(request.Arguments, "jobId"))
	if err != nil {
		return nil, err
	}
	force := rawjson.Get(request.Arguments, "force")
	if rawjson.Present(force) && string(force) != "true" && string(force) != "false" {
		return nil, fmt.Errorf("force must be true or false, not %s", s.Excerpt(force))
	}
	text, failed := s.stop(ctx, job.ID, string(force) == "true")
	job, _ = s.store.Get(job.ID)
	return about(job, text, failed), nil
}

// stop cancels a job of this guard's, and says what came of that.
func (s *Stage) stop(ctx context.Context, id string, force bool) (text string, failed bool) {
	var wasScript, mayRunOn bool
	var casualties []string
	hasStarted := make(chan bool, 1)
	s.Do(func() {
		if r := s.byID[id]; r != nil {
			wasScript = r.call.ForGuard
			s.cancelRun(r)
		}
		mayRunOn = slices.Contains(slices.Collect(maps.Values(s.mayRunOn)), id)
		if mayRunOn && force {
			casualties, s.forcings = s.callsAtServer(), append(s.forcings, hasStarted)
			cause := fmt.Sprintf("the guard stopped the server, as %s forced an end to job %s", cancelTool, id)
			s.ToServer(line.Message{Kind: line.Replace, Ending: &line.Ending{Cause: cause}})
		}
	})
	job, _ := s.store.Get(id)
	switch job = s.store.Await(ctx, job); {
	case mayRunOn && force:
		return s.awaitForcing(ctx, id, hasStarted, casualties)
	case mayRunOn:
		return fmt.Sprintf("The server was only asked to stop job %s. A blocking tool, its native code and its child processes go on. "+
			"To end them, call %s with force: true, which restarts the server and loses its state.", id, cancelTool), false
	case wasScript:
		return fmt.Sprintf("Job %s is stopped. If it is a session's cell, that was interrupted; reset ends one that goes on.", id), false
	case job.Status == jobstore.Cancelled || job.Status == jobstore.Restarted:
		return fmt.Sprintf("Job %s is stopped.", id), false
	}
	return fmt.Sprintf("Job %s had ended already; %s has its result.", id, waitTool), false
}

func (s *Stage) cancelRun(r *run) {
	s.store.End(r.id, jobstore.Ending{Status: jobstore.Cancelled, Output: s.forget(r)})
	s.ToServer(r.call.Cancel("cancelled with " + cancelTool))
	s.noteIfRunsOn(r)
	if !r.announced {
		s.ToClient(r.call.Fail(line.Failure{Cause: "the call was cancelled as job " + r.id}))
	}
	s.tellIfBlocked()
}

// callsAtServer names the tool calls that would fail if the server were stopped now.
func (s *Stage) callsAtServer() (names []string) {
	for _, c := range line.InOrder(maps.Keys(s.runs)) {
		switch r := s.runs[c]; {
		case !c.AtWork || c.ForGuard:
		case r.announced:
			names = append(names, fmt.Sprintf("job %s (%s)", r.id, noise.First(c.Tool, 80)))
		default:
			names = append(names, fmt.Sprintf("request %s (%s)", noise.First(c.ID, 40), noise.First(c.Tool, 80)))
		}
	}
	return names
}

// awaitForcing returns once the old server's processes are gone, and the next has started or cannot.
func (s *Stage) awaitForcing(ctx context.Context, id string, hasStarted <-chan bool, casualties []string) (text string, failed bool) {
	text = "Job %s is stopped. The server was started again, and its state is lost. "
	select {
	case <-ctx.Done():
	case started := <-hasStarted:
		if failed = !started; failed {
			text = "Job %s is stopped, but the server could not be started again. Its state is lost. "
		}
	}
	s.store.Change(id, func(job *jobstore.Job) {
		if job.Status == jobstore.Cancelled {
			job.Status = jobstore.Restarted
		}
	})
	return fmt.Sprintf(text, id) + nameCasualties(casualties), failed
}

func nameCasualties(names []string) string {
	switch {
	case len(names) == 0:
		return "No other call was open."
	case len(names) > mostCasualties:
		names = append(names[:mostCasualties], fmt.Sprintf("and %d more", len(names)-mostCasualties))
	}
	return "These other calls failed: " + strings.Join(names, ", ") + "."
}
