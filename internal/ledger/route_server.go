package ledger

import (
	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// clientOnly are the methods that no server sends, unless it repeats the client.
var clientOnly = map[string]bool{
	mcp.Initialize: true, mcp.Initialized: true, mcp.Discover: true, mcp.Listen: true, mcp.SetLevel: true,
	mcp.ListTools: true, mcp.CallTool: true, mcp.Subscribe: true, mcp.Unsubscribe: true,
	mcp.ListResources: true, mcp.ListTemplates: true, mcp.ReadResource: true,
	mcp.ListPrompts: true, mcp.GetPrompt: true, mcp.Complete: true,
	"notifications/roots/list_changed": true,
}

// A serverRouter decides what the client gets of each message from the server
// that the hold queue has let through, and of each from an added tool.
type serverRouter struct {
	table    *requestTable
	session  *session
	policies policies
	out      *actionList

	unmatched int // how many responses matched no call
}

// route sends the client those messages of a frame that are good for it. With
// glued set, noise stood before the frame on its line.
func (r *serverRouter) route(data []byte, messages []frame.Message, glued bool) {
	if !rawjson.IsArray(data) {
		if message := r.routeMessage(&messages[0], glued); message != nil {
			r.out.toClient(message)
		}
		return
	}
	if r.answersSingleRequests(messages) {
		r.mended(&messages[0], "took a response out of an array, as its request was no batch")
		for i := range messages {
			r.route(messages[i].Raw, messages[i:i+1], glued)
		}
		return
	}
	var remaining [][]byte
	altered := false
	for i := range messages {
		message := r.routeMessage(&messages[i], glued)
		if message != nil {
			remaining = append(remaining, message)
		}
		altered = altered || !sameMemory(message, messages[i].Raw)
	}
	if altered {
		data = rawjson.Array(remaining)
	}
	if len(remaining) > 0 {
		r.out.toClient(data)
	}
}

// answersSingleRequests reports whether an array answers requests of which none came in a batch.
func (r *serverRouter) answersSingleRequests(messages []frame.Message) (single bool) {
	for i := range messages {
		c := r.callFor(&messages[i])
		if c != nil && c.inBatch {
			return false
		}
		single = single || c != nil
	}
	return single
}

// routeMessage returns what the client gets in place of a message, which may be nothing.
func (r *serverRouter) routeMessage(m *frame.Message, glued bool) []byte {
	if opening := &r.session.opening; !opening.over {
		opening.heard(r.callFor(m), m.Failed)
	}
	switch {
	case m.Role == frame.Response:
		return r.response(m)
	case clientOnly[string(m.Method)]:
		r.out.divert(Echo, m.Raw)
		return nil
	case m.Role == frame.Request:
		return r.session.serverRequests.open(m, glued)
	}
	if r.policies.notification(*m) {
		return nil
	}
	switch string(m.Method) {
	case mcp.Progress:
		if !r.table.tokens.expects(m.Params) {
			r.out.divert(LateProgress, m.Raw)
			return nil
		}
		return r.table.tokens.forClient(m)
	case mcp.Cancelled:
		return r.cancellation(m, glued)
	case mcp.Acknowledged:
		c, _ := r.table.match(rawjson.Get(m.Params, "_meta", mcp.MetaSubscription))
		if r.session.state.repeatsAcknowledgement(c) {
			return nil
		}
	}
	return m.Raw
}

// callFor returns the call that a message answers, if it is a response and no echo.
func (r *serverRouter) callFor(m *frame.Message) *call {
	if m.Role != frame.Response {
		return nil
	}
	c, _ := r.table.match(m.ID)
	if c == nil || r.session.serverRequests.echoes(c, m.Raw) {
		return nil
	}
	return c
}

func (r *serverRouter) response(m *frame.Message) []byte {
	r.table.responses++
	c, exact := r.table.match(m.ID)
	switch {
	case c == nil && r.table.isReserved(mcp.Key(m.ID)): // The guard has answered in the server's place.
		r.table.lateResponse(m)
		r.out.divertQuietly(Unmatched, m.Raw)
		return nil
	case c == nil && r.table.answersUnparsedLine(m.ID):
		return m.Raw
	case c == nil:
		r.unmatched++
		r.table.lateResponse(m)
		r.out.divert(Unmatched, m.Raw)
		return nil
	case r.session.serverRequests.echoes(c, m.Raw):
		r.out.divert(Echo, m.Raw)
		return nil
	}
	r.table.strays.answered(c)
	usable := r.usableReply(c, m, exact)
	if !usable.failed {
		r.session.state.succeeded(c)
		r.table.tokens.keepIfTask(c, usable.raw)
	}
	return r.table.settle(c, usable)
}

// cancellation handles one that the server sends: of a request of its own, or of a subscription.
func (r *serverRouter) cancellation(m *frame.Message, glued bool) []byte {
	key := mcp.Key(rawjson.Get(m.Params, "requestId"))
	if message := r.session.serverRequests.cancel(string(key), m.Raw); message != nil {
		return message
	}
	if c := r.table.at(atServer, key); c != nil && c.method == mcp.Listen {
		r.session.state.forget(c) // The server ended it, so no restart brings it back.
	} else if glued || r.table.abandoned.has(string(key)) {
		r.out.divert(Echo, m.Raw)
		return nil
	}
	return m.Raw
}

func (r *serverRouter) routeFromTool(m frame.Message) {
	switch {
	case m.Role == frame.Response:
		if c := r.table.at(atTool, mcp.Key(m.ID)); c != nil {
			r.table.answer(c, reply{origin: fromTool, failed: m.Failed, raw: m.Raw})
		}
	case r.policies.notification(m):
	case string(m.Method) == mcp.Acknowledged || r.table.tokens.find(m.Params) != nil:
		if message := rawjson.String(m.Params, "message"); message != "" {
			m.Raw = rawjson.Set(m.Raw, rawjson.Quote(r.table.masker.Text(message)), "params", "message")
		}
		r.out.toClient(r.table.tokens.forClient(&m))
	}
}
