package ledger

import (
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// largestTask bounds the responses that are searched for a task.
const largestTask = 16 << 10

// clientOnly are the methods that no server sends, unless it repeats the client.
var clientOnly = map[string]bool{
	mcp.Initialize: true, mcp.Initialized: true, mcp.Discover: true, mcp.Listen: true, mcp.SetLevel: true,
	mcp.ListTools: true, mcp.CallTool: true, mcp.Subscribe: true, mcp.Unsubscribe: true,
	"resources/list": true, "resources/templates/list": true, "resources/read": true,
	"prompts/list": true, "prompts/get": true, "completion/complete": true,
	"notifications/roots/list_changed": true,
}

// FromServer takes an event from a scanner on the server's output. pipeSize is
// the capacity of the pipe that it came through, or 0 where other writes cannot
// land inside a frame.
func (l *Ledger) FromServer(event *frame.Event, pipeSize int, now time.Time) {
	l.now = now
	for repair := range (event.Repairs &^ l.explainedRepairs).All() {
		l.say(repair.String() + "; not reported again")
	}
	l.explainedRepairs |= event.Repairs
	switch event.Kind {
	case frame.Noise:
		l.actions = append(l.actions, Action{Verb: Divert, Fault: Noise, Data: event.Data})
		l.waiting.noises++
		l.output(&l.stdout, event.Data)
	case frame.Frame:
		l.admit(event, pipeSize)
	case frame.Torn, frame.Oversized:
		l.responseLost(event)
	}
}

// FromStderr takes what the server wrote to stderr. Passing it on is left to the caller.
func (l *Ledger) FromStderr(data []byte, now time.Time) {
	l.now = now
	l.output(&l.stderr, data)
}

// pass sends the client those messages of a frame that are good for it.
func (l *Ledger) pass(data []byte, messages []frame.Message, glued bool) {
	if !rawjson.IsArray(data) {
		if message := l.fromServer(messages[0], glued); message != nil {
			l.do(ToClient, message)
		}
		l.afterResponses()
		return
	}
	var remaining [][]byte
	altered := false
	for _, m := range messages {
		message := l.fromServer(m, glued)
		if message != nil {
			remaining = append(remaining, message)
		}
		altered = altered || !same(message, m.Raw)
	}
	if altered {
		data = rawjson.Array(remaining)
	}
	if len(remaining) > 0 {
		l.do(ToClient, data)
	}
	l.afterResponses()
}

func (l *Ledger) afterResponses() {
	l.probeIfDue()
	l.closeServerIfDone()
}

// fromServer returns what the client gets in place of a message, which may be nothing.
func (l *Ledger) fromServer(m frame.Message, glued bool) []byte {
	switch {
	case m.Role == frame.Response:
		return l.serverResponse(m)
	case clientOnly[string(m.Method)]:
		l.divert(Echo, m.Raw)
		return nil
	case m.Role == frame.Request:
		return l.serverRequest(m, glued)
	}
	switch string(m.Method) {
	case mcp.Progress:
		if !l.allowProgress(m) {
			l.divert(LateProgress, m.Raw)
			return nil
		}
	case mcp.Cancelled:
		return l.serverCancellation(m, glued)
	case mcp.Acknowledged:
		if r, _ := l.match(rawjson.Get(m.Params, "_meta", mcp.MetaSubscription)); r != nil {
			if r.acknowledged && r.raw != nil {
				return nil // the restarted server's
			}
			r.acknowledged = true
		}
	case mcp.ToolsChanged:
		l.added.probeDue = true
	}
	return m.Raw
}

func (l *Ledger) serverResponse(m frame.Message) []byte {
	r, exact := l.match(m.ID)
	if r == nil {
		// It may answer a line that could not be read, but only once.
		if key := string(mcp.Key(m.ID)); l.blind && m.ID != nil && !l.abandoned.has(key) && !l.answered.has(key) {
			l.answered.add(key)
			return m.Raw
		}
		l.divert(Unmatched, m.Raw)
		return nil
	}
	if l.asks.echoes(r, m.Raw) {
		l.divert(Echo, m.Raw)
		return nil
	}
	response := m.Raw
	if !exact {
		l.note(IDType, m.Raw)
		response = rawjson.Set(response, []byte(r.id), "id")
	}
	if l.config.ToolName != "" && r.then == nil {
		if response = l.addTool(r, response, m.Failed); response == nil {
			return nil
		}
	}
	l.finish(r)
	if r.then != nil {
		r.then(response)
		return nil
	}
	if m.Failed {
		return response
	}
	if r.raw != nil && l.config.Restart {
		l.server.remember(r)
	}
	if r.token != nil && (r.wantsTask || isTask(response)) {
		l.taskTokens.add(r.token.key)
	}
	if l.isErrorResult(r, response) {
		response = l.attachToResult(r, response)
	}
	return response
}

// finish closes a request that has its response.
func (l *Ledger) finish(r *request) {
	l.close(r)
	if r.then != nil {
		l.abandoned.add(r.key)
	} else if l.blind {
		l.answered.add(r.key)
	}
}

// abandon closes a request that the server may still try to answer.
func (l *Ledger) abandon(r *request) {
	l.close(r)
	l.abandoned.add(r.key)
}

// request sends a request of the guard's own, whose response the client never sees.
func (l *Ledger) request(method string, params []byte, then func(response []byte)) {
	id := l.ownID()
	r := l.open(id, method, l.now)
	r.place, r.then = atServer, then
	l.send(mcp.Request(id, method, params))
}

func isTask(response []byte) bool {
	if len(response) > largestTask {
		return false
	}
	result := rawjson.Get(response, "result")
	return slices.Equal(rawjson.Get(result, "resultType"), []byte(`"task"`)) || rawjson.Get(result, "task", "taskId") != nil
}
