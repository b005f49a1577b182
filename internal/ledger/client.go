package ledger

import (
	"bytes"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// A part is a message of a client's line that is on its way to the server.
type part struct {
	raw     []byte
	request *request // nil unless it is one
}

// A letter is a client's line, with those of its messages that still go to the server.
type letter struct {
	line    []byte
	parts   []part
	batch   bool
	altered bool // the parts no longer add up to the line
}

// FromClient takes one line from the client, with its line end, and what
// [frame.Parse] found in it: no message if it could not be read.
func (l *Ledger) FromClient(line []byte, messages []frame.Message, now time.Time) {
	l.now = now
	if len(messages) == 0 {
		if len(bytes.TrimSpace(line)) > 0 {
			l.blind, l.answered = true, recent{} // the line may use any id again
		}
		l.post(letter{line: line})
		return
	}
	next := letter{line: line, parts: l.parts[:0], batch: mcp.IsBatch(line)}
	for _, m := range messages {
		p := l.fromClient(m)
		if p.raw != nil {
			next.parts = append(next.parts, p)
		}
		next.altered = next.altered || !same(p.raw, m.Raw)
	}
	l.post(next)
	l.probeIfDue()
	clear(next.parts)
	l.parts = next.parts
}

// ClientClosed tells that the client has closed its side.
func (l *Ledger) ClientClosed() {
	l.clientClosed = true
	l.closeServerIfDone()
}

func (l *Ledger) fromClient(m frame.Message) part {
	switch m.Role {
	case frame.Request:
		if r := l.clientRequest(m); r != nil {
			return part{m.Raw, r}
		}
	case frame.Notification:
		if l.clientNotification(m) {
			return part{raw: m.Raw}
		}
	case frame.Response:
		answer := l.clientResponse(m)
		if answer == nil || l.server.phase != replaying {
			return part{raw: answer}
		}
		l.send(answer) // the server may be waiting for it to finish the replay
	}
	return part{}
}

// clientRequest opens a request, and returns it if it is for the server.
func (l *Ledger) clientRequest(m frame.Message) *request {
	method := mcp.CallTool
	if string(m.Method) != method { // spares the commonest method an allocation
		method = string(m.Method)
	}
	r := l.open(m.ID, method, l.now)
	l.heardRequest = l.heardRequest || method != mcp.Discover
	var name, meta []byte
	for key, value := range rawjson.Members(m.Params) {
		switch string(key) {
		case "name":
			name = rawjson.Text(value)
		case "_meta":
			meta = value
		case "task":
			r.wantsTask = rawjson.Present(value)
		}
	}
	if spelling := rawjson.Get(meta, "progressToken"); rawjson.Present(spelling) {
		r.token = l.useToken(spelling)
	}
	if l.config.Restart && replayed[method] {
		r.raw = bytes.Clone(m.Raw)
	}
	if l.config.ToolName != "" && l.claim(r, m.Raw, name, meta) {
		return nil
	}
	return r
}

// clientNotification reports whether the notification is for the server.
func (l *Ledger) clientNotification(m frame.Message) bool {
	switch string(m.Method) {
	case mcp.Initialized:
		l.added.probeDue = true
		if l.config.Restart {
			l.server.initialized = bytes.Clone(m.Raw)
		}
		return l.server.phase == ready || l.server.handshake == nil // otherwise the replay sends it
	case mcp.Cancelled:
		r := l.byKey[string(mcp.Key(rawjson.Get(m.Params, "requestId")))]
		if r == nil || r.then != nil {
			return r == nil && l.server.phase == ready
		}
		where := r.place
		l.abandon(r)
		if where == atTool {
			l.do(ToTool, m.Raw)
		}
		return where == atServer
	}
	return true
}

// post sends a letter now, or keeps it for a server that is not ready.
func (l *Ledger) post(next letter) {
	switch l.server.phase {
	case ready:
		l.deliver(next)
	case dead:
		for _, p := range next.parts {
			if p.request != nil && p.request.place == unsent {
				l.fail(p.request, l.server.failure)
			}
		}
	default:
		next.line, next.parts = bytes.Clone(next.line), slices.Clone(next.parts)
		for i := range next.parts {
			next.parts[i].raw = bytes.Clone(next.parts[i].raw)
		}
		l.server.backlog = append(l.server.backlog, next)
	}
}

func (l *Ledger) deliver(next letter) {
	next.altered = next.altered || slices.ContainsFunc(next.parts, part.withdrawn)
	var remaining [][]byte
	for _, p := range next.parts {
		if p.withdrawn() {
			continue
		}
		if r := p.request; r != nil {
			r.place, r.mark = atServer, l.tail.Mark()
			l.server.worked = l.server.worked || r.isWork() && r.method != mcp.Initialize
		}
		if next.altered {
			remaining = append(remaining, p.raw)
		}
	}
	switch {
	case !next.altered:
		l.do(ToServer, next.line)
	case len(remaining) == 0:
	case next.batch:
		l.send(rawjson.Array(remaining))
	default:
		l.send(remaining[0])
	}
}

func (p part) withdrawn() bool { return p.request != nil && p.request.place == closed }

// closeServerIfDone passes the client's EOF on once nothing is left to send.
func (l *Ledger) closeServerIfDone() {
	if l.clientClosed && l.server.phase == ready && !l.server.stdinClosed && len(l.added.calls) == 0 {
		l.server.stdinClosed = true
		l.do(CloseServer, nil)
	}
}

// same reports whether a and b are the very same bytes in memory.
func same(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }
