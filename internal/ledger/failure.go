package ledger

import (
	"fmt"
	"time"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// fail answers a request with an error of the guard's.
func (l *Ledger) fail(r *request, message string) {
	l.abandon(r)
	if r.then != nil {
		r.then(nil)
		return
	}
	l.do(ToClient, mcp.Failure([]byte(r.id), noise.Prefix+message))
}

// failAloud fails a request for a cause that belongs on stderr too.
func (l *Ledger) failAloud(r *request, cause string) {
	if r.place == closed {
		return
	}
	l.say(fmt.Sprintf("failed request %s: %s", noise.First(r.id, 80), cause))
	if l.config.AttachToErrors {
		cause += quoted(l.tail.Since(r.mark))
	}
	l.fail(r, cause)
}

// FailAll fails every open request, for a guard that is about to exit.
func (l *Ledger) FailAll(cause string) {
	l.server.phase, l.server.failure, l.added.calls = dead, cause, nil
	for l.first != nil {
		l.fail(l.first, cause)
	}
}

// oldest returns the open request that will time out first.
func (l *Ledger) oldest() *request {
	if l.config.Timeout == 0 {
		return nil
	}
	r := l.first
	for r != nil && (r.then != nil || r.method == mcp.Listen) {
		r = r.next
	}
	return r
}

func (l *Ledger) timeoutDue() (time.Time, bool) {
	if r := l.oldest(); r != nil {
		return r.began.Add(l.config.Timeout), true
	}
	return time.Time{}, false
}

func (l *Ledger) failTimedOut() {
	for r := l.oldest(); r != nil && l.now.Sub(r.began) >= l.config.Timeout; r = l.oldest() {
		cause := fmt.Sprintf("%s timed out: no response within %v (--timeout)", noise.First(r.method, 80), l.config.Timeout)
		switch cancellation := mcp.Cancellation([]byte(r.id), cause); {
		case r.place == atTool:
			l.do(ToTool, cancellation)
		case r.place == atServer && r.method != mcp.Initialize: // which the protocol forbids to cancel
			l.send(cancellation)
		}
		l.failAloud(r, cause+hinted(l.config.Hint))
	}
}

// isErrorResult reports whether a response is a tool's error that is to show the output.
func (l *Ledger) isErrorResult(r *request, response []byte) bool {
	return l.config.AttachToErrors && r.method == mcp.CallTool && string(rawjson.Get(response, "result", "isError")) == "true"
}

func (l *Ledger) attachToResult(r *request, response []byte) []byte {
	output, content := l.tail.Since(r.mark), rawjson.Get(response, "result", "content")
	if output == "" || !rawjson.IsArray(content) {
		return response
	}
	text := rawjson.Quote(noise.Prefix + "the server's last output during this call:\n" + output)
	return rawjson.Set(response, rawjson.Append(content, fmt.Appendf(nil, `{"type":"text","text":%s}`, text)), "result", "content")
}

func quoted(output string) string {
	if output == "" {
		return ""
	}
	return "\nThe server's last output:\n" + output
}

func hinted(hint string) string {
	if hint == "" {
		return ""
	}
	return "\nhint: " + hint
}
