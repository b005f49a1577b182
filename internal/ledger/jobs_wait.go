package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// questionLife is how long a job's input_required is handed to an identical call.
const questionLife = 10 * time.Minute

// A waiter is a call that is to get a job's result, or its status when time is up.
type waiter struct {
	toolRequest
	job     *job
	until   time.Time
	isRetry bool // it repeats the job's own call, and is no guard_wait
}

// waitFor is guard_wait.
func (p *jobsPolicy) waitFor(request toolRequest) {
	j, problem := p.jobField(request)
	seconds, given, secondsProblem := request.number("waitSeconds")
	if problem == "" {
		problem = secondsProblem
	}
	if problem != "" {
		p.refuse(request, problem)
		return
	}
	wait := p.after
	if given && seconds < wait.Seconds() {
		wait = time.Duration(seconds * float64(time.Second))
	}
	p.await(waiter{toolRequest: request, job: j, until: p.act.now.Add(wait)})
}

// handOnQuestion takes a call that repeats one whose job ended in a question to the client, which
// only the call itself can carry. Every other call runs, as the same arguments need not mean the same work.
func (p *jobsPolicy) handOnQuestion(c *call, request clientRequest) bool {
	hasQuestion := func(j *job) bool {
		return j.needsInput && !j.collected && j.endedIn == p.act.server.generation() && p.act.now.Sub(j.ended) < questionLife &&
			(j.call.serial == 0 || p.act.server.ready())
	}
	if c.wantsTask || !slices.ContainsFunc(p.jobs, hasQuestion) ||
		rawjson.Get(request.params, "inputResponses") != nil || rawjson.Get(request.params, "requestState") != nil {
		return false
	}
	arguments := digestArguments(briefParams(request.params))
	i := slices.IndexFunc(p.jobs, func(j *job) bool { return hasQuestion(j) && j.arguments == arguments })
	if i < 0 {
		return false
	}
	p.await(waiter{toolRequest: p.keep(c, request.params), job: p.jobs[i], isRetry: true})
	return true
}

func (p *jobsPolicy) await(w waiter) {
	w.arguments = nil
	switch w.job.status {
	case running:
		p.waiters = append(p.waiters, w)
	case stopped, restarted:
		p.deliver(w, nil)
	default:
		p.act.useFiles(func(files JobFiles) func() {
			result, err := files.Result(w.job.id)
			if err != nil {
				result = textResult(fmt.Sprintf("%sthe result of job %s cannot be read: %v", noise.Prefix, w.job.id, err), true)
			}
			return func() { p.deliver(w, result) }
		})
	}
}

// takeWaiters removes and returns those that match.
func (p *jobsPolicy) takeWaiters(matches func(waiter) bool) (taken []waiter) {
	p.waiters = slices.DeleteFunc(p.waiters, func(w waiter) bool {
		if matches(w) {
			taken = append(taken, w)
			return true
		}
		return w.call.worker == done
	})
	return taken
}

// wake gives the result of a job that has just ended to all who wait for it.
func (p *jobsPolicy) wake(j *job, result []byte) {
	for _, w := range p.takeWaiters(func(w waiter) bool { return w.job == j }) {
		p.deliver(w, result)
	}
}

// deliver answers a waiter whose job has ended. The result is nil if that was cancelled.
func (p *jobsPolicy) deliver(w waiter, result []byte) {
	j, now := w.job, p.act.now
	if w.call.worker == done {
		return
	}
	switch {
	case result == nil:
		result = j.result(now, fmt.Sprintf("Job %s was cancelled after %d s, and has no result.", j.id, j.elapsed(now)), true)
	case j.needsInput && !w.isRetry:
		text := fmt.Sprintf("Job %s needs input from the client. Call %s again with the same arguments to get its question.", j.id, j.tool)
		p.answer(w.call, j.result(now, text, false), w.stateless)
		return
	}
	p.collect(j)
	p.answer(w.call, result, w.stateless)
}

// endWaits tells the waiters whose time is up how their jobs stand.
func (p *jobsPolicy) endWaits() {
	for _, w := range p.takeWaiters(func(w waiter) bool { return p.act.expired(w.until) && w.call.worker != done }) {
		j := w.job
		text := fmt.Sprintf("Job %s, %s, is still running (%s). Call %s again.", j.id, j.tool, p.progressOf(j), waitTool)
		p.answer(w.call, j.result(p.act.now, text+p.newOutput(j, "New output"), false), w.stateless)
	}
}
