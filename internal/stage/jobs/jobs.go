// Package jobs answers a long tool call early, and keeps its result until that is asked for: --jobs.
//
// The [Stage] decides when a call becomes a job, and tells the store how each job goes on.
// The tools guard_wait, guard_output and guard_cancel run on goroutines, and read the store.
package jobs

import (
	"bytes"
	"time"

	"github.com/mcpguard/mcp-guard/internal/jobstore"
	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// progressInterval is how often a job's record follows the progress that its worker reports.
const progressInterval = 250 * time.Millisecond

// A Stage follows every tool call that can become a job.
type Stage struct {
	line.Link
	after       time.Duration
	showsOutput bool
	store       *jobstore.Store
	reader      reader

	runs      map[*line.Call]*run
	byID      map[string]*run   // the unfinished jobs
	twins     map[digest]string // the latest job with each tool and arguments
	questions map[digest]*question

	output   *jobstore.Output // the server's; nil while it has no call that can become a job
	atServer int              // how many such calls it has

	blocking   int                   // how many of those are jobs
	mayRunOn   map[*line.Call]string // the jobs that have ended, though the server may still be at work on them
	unanswered bool                  // the server has answered nothing since one of those ended, or is gone
	isBlocked  bool                  // as the line was last told
	forcings   []chan<- bool         // each is told whether another server has started
}

// A run is a tool call that has not ended. It is a job once it has an id.
type run struct {
	call      *line.Call
	arguments []byte
	timer     *line.Timer
	id        string
	announced bool // the client has had the interim answer

	output      *jobstore.Output // nil until it is at work
	outputStart int64

	progress      []byte // the params of its worker's last report
	progressTimer *line.Timer
}

// New returns a stage that makes a job of each call that is still open after some time.
// Without showsOutput, what the server prints is neither kept nor shown.
func New(store *jobstore.Store, after time.Duration, showsOutput bool) *Stage {
	return &Stage{
		after: after, showsOutput: showsOutput, store: store, reader: reader{store: store, seen: map[string]int64{}},
		runs: map[*line.Call]*run{}, byID: map[string]*run{}, twins: map[digest]string{},
		questions: map[digest]*question{}, mayRunOn: map[*line.Call]string{},
	}
}

// FromClient begins to follow a tool call.
func (s *Stage) FromClient(m line.Message) {
	switch c := m.Call; {
	case m.Kind == line.Request && c.Method == mcp.CallTool && !c.WantsTask:
		r := &run{call: c, arguments: briefArguments(m.Params)}
		if s.handOnQuestion(r, m.Params) {
			return
		}
		r.timer, s.runs[c] = s.After(s.after, func() { s.becomeJob(r) }), r
	case m.Kind == line.Cancel && s.runs[c] != nil:
		s.dropUnannounced(s.runs[c])
	}
	s.ToServer(m)
}

// FromServer keeps from the client what belongs to a job.
func (s *Stage) FromServer(m line.Message) {
	defer s.tellIfBlocked()
	r := s.runs[m.Call]
	switch m.Kind {
	case line.Sent:
		if r != nil {
			s.beginWork(r)
		}
	case line.Output:
		if r != nil && r.call.ForGuard {
			r.output.Add(m.Raw, false)
		} else if s.output != nil && s.showsOutput && (m.Call == nil || !m.Call.ForGuard) {
			s.output.Add(m.Raw, m.Shared)
		}
	case line.Notification:
		if r != nil && s.noteProgress(r, m.Params) {
			return
		}
	case line.Response:
		s.unanswered = s.unanswered && (m.Failure != nil || m.Call == nil || m.Call.ForGuard)
		if r != nil && r.announced {
			s.finish(r, m)
			return
		} else if r != nil {
			s.dropUnannounced(r)
		}
	case line.Finished:
		s.unanswered = s.unanswered && m.Call.ForGuard
		if !m.Failed { // An error may only confirm the cancellation, while a thread or a child goes on.
			delete(s.mayRunOn, m.Call)
		}
	case line.Started, line.Ended:
		s.serverChanged(m)
	}
	s.ToClient(m)
}

func (s *Stage) serverChanged(m line.Message) {
	clear(s.mayRunOn)
	clear(s.questions)
	s.unanswered = m.Kind == line.Ended && len(s.twins) > 0
	if m.Kind == line.Started || m.Ending.Final {
		for _, forcing := range s.forcings {
			forcing <- m.Kind == line.Started
		}
		s.forcings = nil
	}
}

// tellIfBlocked tells the line when the server may be unable to answer. A blocking tool stalls the whole server.
func (s *Stage) tellIfBlocked() {
	if isBlocked := s.blocking > 0 || s.unanswered; isBlocked != s.isBlocked {
		s.isBlocked = isBlocked
		s.ToClient(line.Message{Kind: map[bool]line.Kind{true: line.Blocked, false: line.Unblocked}[isBlocked]})
	}
}

func (s *Stage) beginWork(r *run) {
	switch {
	case r.output != nil: // The server got a second start.
		return
	case r.call.ForGuard:
		r.output = s.store.NewOutput()
	default:
		if s.atServer++; s.atServer == 1 {
			s.output = s.store.NewOutput()
		}
		r.output = s.output
	}
	r.outputStart = r.output.Begin()
	if r.id != "" {
		s.recordWork(r)
	}
}

// recordWork is for a run that is both a job and at work.
func (s *Stage) recordWork(r *run) {
	part := r.output.Part(r.outputStart)
	s.store.Change(r.id, func(job *jobstore.Job) { job.Output = part })
	if !r.call.ForGuard {
		s.blocking++
	}
}

// noteProgress reports whether the call is a job, whose progress the client no longer expects.
func (s *Stage) noteProgress(r *run, params []byte) (isJob bool) {
	r.progress = append(r.progress[:0], params...)
	if r.id != "" && !r.progressTimer.Running() {
		r.progressTimer = s.After(progressInterval, func() {
			s.store.Change(r.id, func(job *jobstore.Job) { job.Progress = s.progressInWords(r.progress) })
		})
	}
	return r.id != ""
}

// becomeJob ends a call's progress now, and tells the client of the job once that is on record.
func (s *Stage) becomeJob(r *run) {
	key := digestOf(r)
	twin := s.twins[key]
	r.id = s.store.Add(jobstore.Job{
		Tool: r.call.Tool, Status: jobstore.Running, Began: r.call.Began, Withheld: !s.showsOutput, Progress: s.progressInWords(r.progress),
	})
	s.byID[r.id], s.twins[key] = r, r.id
	if r.output != nil {
		s.recordWork(r)
	}
	s.tellIfBlocked()
	go func() {
		if r.call.Token != "" {
			time.Sleep(progress.Distance)
		}
		interim := s.reader.interim(r.id, twin)
		s.Do(func() {
			if s.runs[r.call] == r {
				r.announced = true
				s.ToClient(r.call.Reply(interim))
			}
		})
	}()
}

// forget ends the following of a call, and returns its part of the output if it is a job.
func (s *Stage) forget(r *run) (part jobstore.Part) {
	r.timer.Stop()
	r.progressTimer.Stop()
	delete(s.runs, r.call)
	delete(s.byID, r.id)
	if r.output == nil {
		return part
	}
	if r.id != "" {
		part = r.output.Part(r.outputStart)
	}
	if r.call.ForGuard {
		r.output.Close()
		return part
	}
	if r.id != "" {
		s.blocking--
	}
	if s.atServer--; s.atServer == 0 {
		s.output.Close()
		s.output = nil
	}
	return part
}

// dropUnannounced forgets a call that ends before the client has heard of a job.
func (s *Stage) dropUnannounced(r *run) {
	if s.forget(r); r.id != "" {
		s.store.Discard(r.id)
		s.tellIfBlocked()
	}
}

// finish takes the response that ends a job.
func (s *Stage) finish(r *run, response line.Message) {
	part := s.forget(r)
	status, result := jobstore.Done, bytes.Clone(rawjson.Get(response.Whole(), "result"))
	switch {
	case response.Failed:
		status, result = jobstore.Failed, mcp.TextResult(s.errorText(response), true)
		s.noteIfRunsOn(r)
	case mcp.IsToolError(result):
		status = jobstore.Failed
	case needsInput(result):
		s.keepQuestion(r, result)
	}
	s.store.End(r.id, jobstore.Ending{Status: status, Output: part, Result: result, IsGuards: response.Failed})
}

func (s *Stage) noteIfRunsOn(r *run) {
	if r.call.AtWork && !r.call.ForGuard {
		s.mayRunOn[r.call], s.unanswered = r.id, true
	}
}
