package ledger

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/output"
	"github.com/mcpguard/mcp-guard/internal/progress"
)

const (
	// largestOutput is how much of the start of a job's output is saved.
	largestOutput = 64 << 20
	// earlyOutput is how much output a call may have in memory. With more it goes on record before it is a job.
	earlyOutput = 256 << 10
	// mostEarlyRecords is for how many calls at a time that is done.
	mostEarlyRecords = 16
	// mostUnwritten is how much output may wait for a slow disk. More is left out, so that the server is not slowed.
	mostUnwritten = 8 << 20

	pageSize   = 31_000 // which leaves room for the lines around it in 32,000 bytes
	pageWindow = 4 << 20
	barWindow  = 16 << 10

	withheld = "The output is withheld (--attach never)."
)

// JobFiles keeps the output and the results of jobs. Its methods may wait, so only a [FileWork] calls them.
type JobFiles interface {
	AddOutput(job string, output []byte)
	// Output returns what there is even with an error.
	Output(job string, offset int64, n int) (output []byte, size int64, path string, err error)
	SaveResult(job string, result []byte)
	Result(job string) ([]byte, error)
	Collected(job string)
	Forget(job string, removeFiles bool)
}

// A FileWork is run outside the ledger, in the order of the actions. What it
// returns, unless that is nil, is then given to [Ledger.Resume].
type FileWork func(JobFiles) (then func())

// An outputRecord is what the policy knows of the server's output.
type outputRecord struct {
	shown      bool
	server     *output.Digest // its marks are the table's outputSize
	lastShared int64          // the mark after the last output that came while several calls were at work
	unwritten  *atomic.Int64  // the bytes in FileWork that has not run yet
}

func newOutputRecord(shown bool) outputRecord {
	return outputRecord{shown: shown, server: &output.Digest{Tail: output.Tail{Keep: 2 * earlyOutput}}, unwritten: &atomic.Int64{}}
}

// A jobOutput is one job's part of the output.
type jobOutput struct {
	digest      *output.Digest // the server's, or a script's own; nil once the job has ended
	start, seen int64          // marks in digest: where the job began, and how far the client has been shown
	saved       int64
	skipped     int64         // the bytes since the last that were saved
	shared      bool          // some may be another call's
	masked      maskedStreams // of a script
}

func (p *jobsPolicy) openRecord(j *job) {
	j.digest, j.start = p.record.server, j.call.outputBefore
	switch {
	case j.call.worker == atTool || !p.record.shown:
		j.digest, j.start = &output.Digest{}, 0
	case j.call.worker == queued:
		j.start = j.digest.Mark()
	}
	j.seen, j.shared = j.start, j.call.worker == atServer && p.record.lastShared > j.start
	early := j.digest.Raw(j.start)
	j.skipped = j.digest.Mark() - j.start - int64(len(early))
	p.save(j, early)
}

// closeRecord saves the end of the output too, if that was being left out.
func (p *jobsPolicy) closeRecord(j *job) {
	j.masked.flush(func(from stream, data []byte) { p.addToolOutput(j, from, data) })
	j.masked = maskedStreams{}
	if j.skipped > 0 && p.record.shown {
		end := j.digest.Raw(j.digest.Mark() - min(j.skipped, pageSize))
		j.skipped -= int64(len(end))
		p.write(j, end)
	}
	j.digest = nil
}

func (p *jobsPolicy) output(from stream, data []byte) {
	if !p.record.shown {
		return
	}
	digest := p.record.server
	if c := p.oldestUnrecorded(); c != nil && digest.Mark()+int64(len(data))-c.outputBefore > earlyOutput {
		for c := range p.table.calls() {
			if p.isUnrecorded(c) && len(p.byCall) < len(p.jobs)+mostEarlyRecords {
				p.jobOf(c)
			}
		}
	}
	digest.AddFrom(int(from), data)
	shared := p.table.hasSeveralAtWork()
	if shared {
		p.record.lastShared = digest.Mark()
	}
	for _, j := range p.byCall {
		if j.digest == digest {
			j.shared = j.shared || shared
			p.save(j, data)
		}
	}
}

func (p *jobsPolicy) isUnrecorded(c *call) bool {
	return c.worker == atServer && p.candidates[c] != nil && p.byCall[c] == nil
}

func (p *jobsPolicy) oldestUnrecorded() *call {
	for c := range p.table.calls() {
		if p.isUnrecorded(c) {
			return c
		}
	}
	return nil
}

// toolOutput takes what a script has printed.
func (p *jobsPolicy) toolOutput(c *call, from stream, data []byte) {
	if !p.record.shown || p.byCall[c] == nil && p.candidates[c] == nil {
		return
	}
	j := p.jobOf(c)
	if j.digest == p.record.server { // It became a job before it was known to be a script.
		j.digest, j.start, j.seen, j.shared = &output.Digest{}, 0, 0, false
	}
	p.addToolOutput(j, from, j.masked.mask(p.table.masker, from, data))
}

func (p *jobsPolicy) addToolOutput(j *job, from stream, data []byte) {
	if len(data) > 0 {
		j.digest.AddFrom(int(from), data)
		p.save(j, data)
	}
}

func (p *jobsPolicy) save(j *job, data []byte) {
	switch {
	case len(data) == 0:
	case j.saved >= largestOutput || p.record.unwritten.Load() > mostUnwritten:
		j.skipped += int64(len(data))
	default:
		p.write(j, data)
	}
}

func (p *jobsPolicy) write(j *job, data []byte) {
	if j.skipped > 0 {
		data = append(fmt.Appendf(nil, "\n[%s%d bytes of output are left out here]\n", noise.Prefix, j.skipped), data...)
	} else {
		data = bytes.Clone(data)
	}
	j.saved, j.skipped = j.saved+int64(len(data)), 0
	unwritten := p.record.unwritten
	unwritten.Add(int64(len(data)))
	p.act.useFiles(func(files JobFiles) func() {
		files.AddOutput(j.id, data)
		unwritten.Add(-int64(len(data)))
		return nil
	})
}

// newOutput returns, to follow a sentence, the output that the client has not been shown.
func (p *jobsPolicy) newOutput(j *job, title string) string {
	text := j.digest.Summary(j.seen)
	j.seen = j.digest.Mark()
	if j.shared {
		title += sharedNote
	}
	return quoteOutput(title, text)
}

// lastBar returns the last state of a progress bar that can only be this job's.
func (o *jobOutput) lastBar() (last progress.Bar, found bool) {
	if !o.shared {
		var reader progress.Reader
		reader.Read(o.digest.Raw(max(o.start, o.digest.Mark()-barWindow)), func(bar progress.Bar) { last, found = bar, true })
	}
	return last, found
}
