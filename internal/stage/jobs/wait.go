package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/mcpguard/mcp-guard/internal/jobstore"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
	"github.com/mcpguard/mcp-guard/internal/stage/tools"
)

// wait is guard_wait.
func (s *Stage) wait(ctx context.Context, request tools.Request) ([]byte, error) {
	job, err := s.jobField(rawjson.Get(request.Arguments, "jobId"))
	if err != nil {
		return nil, err
	}
	seconds, err := s.numberField(request, "waitSeconds", s.after.Seconds())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(seconds, s.after.Seconds())*float64(time.Second)))
	defer cancel()
	job = s.store.Await(ctx, job)
	result, isFinal, err := s.reader.outcome(job)
	if isFinal {
		request.OnDelivery(func() { s.store.Collect(job.ID) })
	}
	return result, err
}

// outcome returns a job's result or else its status, and whether that leaves nothing more to collect.
func (r *reader) outcome(job jobstore.Job) (result []byte, isFinal bool, err error) {
	switch job.Status {
	case jobstore.Running:
		text := fmt.Sprintf("Job %s, %s, is still running (%s). Call %s again.", job.ID, toolName(job), r.progressOf(job), waitTool)
		return about(job, text+r.newOutput(job, "New output"), false), false, nil
	case jobstore.Cancelled, jobstore.Restarted:
		return about(job, fmt.Sprintf("Job %s was cancelled after %d s, and has no result.", job.ID, job.Seconds()), true), true, nil
	}
	result, err = r.store.Result(job.ID)
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("the result of job %s cannot be read: %w", job.ID, err)
	case needsInput(result):
		text := fmt.Sprintf("Job %s needs input from the client. Call %s again with the same arguments to get its question.", job.ID, toolName(job))
		return about(job, text, false), false, nil
	case job.ResultIsGuards:
		result = rawjson.Set(result, statusOf(job), "_meta", metaJob)
	}
	return result, true, nil
}
