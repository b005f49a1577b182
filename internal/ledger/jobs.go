package ledger

import (
	"bytes"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// mostJobs is how many jobs are remembered. While so many run, no further call becomes one.
const mostJobs = 100

// jobsPolicy answers a long call early, and keeps its result until that is asked for: --jobs.
//
//	jobs.go         when a call becomes a job, and how a job ends
//	jobs_job.go     one job, and the words for its state
//	jobs_wait.go    calls that wait for a job: guard_wait, and a call that is to get its question
//	jobs_cancel.go  guard_cancel
//	jobs_blocked.go answers in place of a server that a job blocks
//	jobs_output.go  the record of the output
//	jobs_page.go    guard_output
//	jobs_tools.go   the three tools' definitions and fields
type jobsPolicy struct {
	noPolicy
	table *requestTable
	act   actor
	tools *addedTools
	after time.Duration

	candidates map[*call][]byte // the params of the calls that can become jobs
	byCall     map[*call]*job   // the open calls that are jobs, or have output on record
	jobs       []*job           // oldest first, from the moment that their calls are due
	waiters    []waiter
	forcings   []*forcing
	record     outputRecord
	reports    map[string]report // the workers' last progress, by the key of the token
	// abandonedWork is set from the early end of a job until the server answers something. It may be blocked meanwhile.
	abandonedWork bool
}

func newJobsPolicy(config Config, table *requestTable, act actor) *jobsPolicy {
	return &jobsPolicy{
		table: table, act: act, after: config.JobAfter, record: newOutputRecord(config.AttachToCrashes),
		candidates: map[*call][]byte{}, byCall: map[*call]*job{}, reports: map[string]report{},
	}
}

func (p *jobsPolicy) request(c *call, request clientRequest) bool {
	switch {
	case c.method != mcp.CallTool:
		return p.mayBeBlocked() && p.answerForServer(c, request.raw)
	case len(p.jobs) > 0 && (p.takeOwnTool(c, request) || p.handOnQuestion(c, request)):
		return true
	case !c.wantsTask:
		p.candidates[c] = briefParams(request.params)
	}
	return false
}

// answer ends a call with a result of the policy's own.
func (p *jobsPolicy) answer(c *call, result []byte, stateless bool) {
	if c.worker != done {
		p.table.answer(c, reply{origin: fromPolicy, raw: mcp.Response([]byte(c.id), withResultType(result, stateless))})
	}
}

// notification notes progress for the status, and keeps that of a job from the client.
func (p *jobsPolicy) notification(m frame.Message) (kept bool) {
	if string(m.Method) != mcp.Progress {
		return false
	}
	key := string(mcp.Key(rawjson.Get(m.Params, "progressToken")))
	isJobs := slices.ContainsFunc(p.jobs, func(j *job) bool { return j.status == running && j.call.token != nil && j.call.token.key == key })
	isOpen := p.table.tokens.open[key] != nil
	if isJobs || isOpen {
		p.reports[key] = readReport(m.Params, p.table.masker)
	}
	return !isOpen && (isJobs || p.table.tokens.reserved.has(key))
}

func (p *jobsPolicy) reply(c *call, r reply) (reply, bool) {
	if r.origin == fromServer {
		p.abandonedWork = false
	}
	if r.origin == fromCrash {
		p.noteCasualty(c)
	}
	return r, false
}

func (p *jobsPolicy) lateResponse(*frame.Message) { p.abandonedWork = false }

func (p *jobsPolicy) serverStarted() { p.abandonedWork = false }

func (p *jobsPolicy) closed(c *call) {
	delete(p.candidates, c)
	if c.token != nil {
		delete(p.reports, c.token.key)
	}
	if j := p.byCall[c]; j != nil {
		delete(p.byCall, c)
		if !j.announced {
			p.forget(j)
		}
	}
}

// oldestCandidate returns the call that is next to become a job.
func (p *jobsPolicy) oldestCandidate() *call {
	if len(p.candidates) == 0 {
		return nil
	}
	for c := range p.table.calls() {
		if p.candidates[c] != nil {
			return c
		}
	}
	return nil
}

func (p *jobsPolicy) deadline() (deadline time.Time) {
	if c := p.oldestCandidate(); c != nil {
		deadline = c.began.Add(p.after)
	}
	for _, j := range p.jobs {
		if !j.announced {
			deadline = earliest(deadline, j.announceAt)
		}
	}
	for _, w := range p.waiters {
		deadline = earliest(deadline, w.until)
	}
	return deadline
}

func (p *jobsPolicy) advance() {
	p.finishForcings()
	if !p.act.isTick() {
		return
	}
	for c := p.oldestCandidate(); c != nil && p.act.expired(c.began.Add(p.after)); c = p.oldestCandidate() {
		p.begin(c)
	}
	for _, j := range slices.Clone(p.jobs) {
		if !j.announced && j.call.worker != done && (j.call.token == nil || p.act.expired(j.announceAt)) {
			p.announce(j)
		}
	}
	p.endWaits()
}

// begin makes a call a job. Its progress ends now, and the client hears of the job a moment later.
func (p *jobsPolicy) begin(c *call) {
	params := p.candidates[c]
	delete(p.candidates, c)
	if !p.makeRoom() {
		p.act.sayOnce("too many jobs are running, so a call stays an ordinary one")
		return
	}
	j := p.jobOf(c)
	j.describe(params)
	j.announceAt = p.act.now.Add(progress.Distance)
	p.jobs = append(p.jobs, j)
	p.table.mute(c)
}

func (p *jobsPolicy) announce(j *job) {
	j.announced = true
	p.table.answerEarly(j.call, withResultType(p.interim(j), j.stateless), func(r reply) { p.finish(j, r) })
	if j.call.worker == atServer {
		p.answerStalled()
	}
}

// makeRoom forgets the oldest job that has ended, if need be, and for choice one that was collected.
func (p *jobsPolicy) makeRoom() bool {
	if len(p.jobs) < mostJobs {
		return true
	}
	i := slices.IndexFunc(p.jobs, func(j *job) bool { return j.collected })
	if i < 0 {
		i = slices.IndexFunc(p.jobs, func(j *job) bool { return j.status != running })
	}
	if i >= 0 {
		p.forget(p.jobs[i])
	}
	return i >= 0
}

// forget leaves a result that nobody has seen on the disk.
func (p *jobsPolicy) forget(j *job) {
	p.jobs = slices.DeleteFunc(p.jobs, func(other *job) bool { return other == j })
	removeFiles := j.collected || !j.announced
	p.act.useFiles(func(files JobFiles) func() {
		files.Forget(j.id, removeFiles)
		return nil
	})
}

// collect records that the client has seen how a job ended, so that its files may be swept.
func (p *jobsPolicy) collect(j *job) {
	if j.collected {
		return
	}
	j.collected = true
	p.act.useFiles(func(files JobFiles) func() {
		files.Collected(j.id)
		return nil
	})
}

// finish takes the reply that ends a job.
func (p *jobsPolicy) finish(j *job, r reply) {
	status := succeeded
	if r.failed {
		status = failed
	}
	p.end(j, status, r.origin != fromFault)
	result := bytes.Clone(rawjson.Get(r.raw, "result"))
	if r.failed {
		result = j.result(p.act.now, errorText(r, p.table.masker), true)
	} else if mcp.IsToolError(result) {
		j.status = failed
	}
	j.needsInput = rawjson.String(result, "resultType") == "input_required"
	p.act.useFiles(func(files JobFiles) func() {
		files.SaveResult(j.id, result)
		return nil
	})
	p.wake(j, result)
}

// end records how a job ended, and whether its work is known to have stopped.
func (p *jobsPolicy) end(j *job, status jobStatus, workStopped bool) {
	j.status, j.ended, j.endedIn = status, p.act.now, p.act.server.generation()
	if !workStopped && j.call.serial > 0 {
		j.runsOnIn, p.abandonedWork = p.act.server.generation(), true
	}
	p.closeRecord(j)
}

// pending reports whether a job runs, and whether one has a result that nobody has seen.
func (p *jobsPolicy) pending() (isRunning, isUncollected bool) {
	for _, j := range p.jobs {
		isRunning = isRunning || j.status == running
		isUncollected = isUncollected || !j.collected
	}
	return isRunning, isUncollected
}
