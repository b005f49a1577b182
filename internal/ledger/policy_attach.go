package ledger

import (
	"strings"
	"time"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/output"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// attachPolicy shows the client the server's last output: --attach.
type attachPolicy struct {
	noPolicy
	table     *requestTable
	clock     *clock
	toErrors  bool // not only to crashes
	toResults bool // and to every result of a tool

	tail       output.Digest
	lastShared int64 // the mark after the last output that came while several calls were at work
	// These are marks in tail, of the current server or the one that has just ended.
	serverStart int64
	lastAnswer  int64 // at its last response; at serverStart if there was none
	hasAnswered bool
}

// earlierOutputSize is how much a crash report quotes of the output from before the call.
const earlierOutputSize = 1000

func (p *attachPolicy) output(from stream, data []byte) {
	if !p.toErrors {
		p.tail.Add(data)
		return
	}
	p.tail.AddFrom(int(from), data)
	if p.table.hasSeveralAtWork() {
		p.lastShared = p.tail.Mark()
	}
}

func (p *attachPolicy) serverStarted() {
	p.serverStart, p.lastAnswer, p.hasAnswered = p.tail.Mark(), p.tail.Mark(), false
}

// holdUntil waits for an error's cause, which comes through another pipe and may be a moment behind.
func (p *attachPolicy) holdUntil(c *call, response []byte) time.Time {
	switch {
	case !p.toErrors || c.method != mcp.CallTool:
	case len(response) > holdLimit: // Holding takes a copy, and the other pipe has had the time that this took to read.
	case isErrorResult(response):
		return p.clock.now.Add(shortWait)
	case p.toResults:
		return p.clock.now // A tick comes only once all that was written before has been read.
	}
	return time.Time{}
}

func (p *attachPolicy) reply(c *call, r reply) (reply, bool) {
	if r.origin == fromServer {
		p.lastAnswer, p.hasAnswered = p.tail.Mark(), true
	}
	switch {
	case r.origin == fromCrash:
		r = p.explainCrash(c, r)
	case r.origin == fromFault && p.toErrors:
		r.sequel += quoteOutput("The server's last output", p.tail.Since(c.outputBefore))
	case r.origin == fromServer && !r.failed && c.method == mcp.CallTool && (p.toResults || p.toErrors && isErrorResult(r.raw)):
		r.parts = p.withOutput(c, r.raw)
	}
	return r, false
}

// explainCrash puts the likely cause on the first line, as hosts cut an error at 500 characters.
func (p *attachPolicy) explainCrash(c *call, r reply) reply {
	began := c.outputBefore
	// What a server printed as it failed to start, or after its last answer, also explains a call that it never got.
	if !p.hasAnswered || c.worker == queued {
		began = p.lastAnswer
	}
	began = max(began, p.serverStart)
	during, before := p.tail.Since(began), p.tail.Between(p.serverStart, began, earlierOutputSize)
	cause := output.Cause(during)
	if cause != "" {
		r.cause += ", after it printed: " + cause
	} else if before != "" {
		r.cause += ". It printed nothing during this call, and before that: " + output.Cause(before)
	}
	if strings.TrimSpace(during) != cause {
		r.sequel += quoteOutput("The server's last output", during)
	}
	if len(during) < earlierOutputSize && (cause != "" || strings.TrimSpace(before) != output.Cause(before)) {
		r.sequel += quoteOutput("Its output before this call", before)
	}
	return r
}

// withOutput returns the parts of a response with one more block, or nil if it stays as it is.
func (p *attachPolicy) withOutput(c *call, response []byte) [][]byte {
	output := p.tail.Summary(c.outputBefore)
	if output == "" {
		return nil
	}
	title := noise.Prefix + "the server's last output during this call"
	if p.lastShared > c.outputBefore {
		title += sharedNote
	}
	return rawjson.AppendInParts(response, textBlock(title+":\n"+output), "result", "content")
}
