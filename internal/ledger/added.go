package ledger

import (
	"bytes"
	"strconv"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// mostPages ends the probe of a server whose cursors go round.
const mostPages = 1000

// addedTool is what decides who gets a call of the added tool's name. A tool of
// the server's own wins, and a client may call before it lists, so the guard
// probes the server's list. It does so early, before the server is busy.
type addedTool struct {
	known        bool // whether the server has a tool of that name
	shadowed     bool // it has
	onPages      bool // in the list that the client is paging through
	noCapability bool // the server declared no tools

	probeDue, probing bool
	probeParams       []byte
	calls             []*request // waiting for the probe
}

// claim reports whether a request is kept from the server, at least for now.
func (l *Ledger) claim(r *request, raw, name, meta []byte) bool {
	a := &l.added
	if version := rawjson.Get(meta, mcp.MetaVersion); version != nil && !a.known && r.method != mcp.Discover {
		a.probeParams = rawjson.Set(nil, version, "_meta", mcp.MetaVersion)
		a.probeParams = rawjson.Set(a.probeParams, []byte("{}"), "_meta", mcp.MetaCapabilities)
		a.probeDue = !a.probing
		l.probeIfDue()
	}
	if r.method == mcp.ListTools {
		r.raw = bytes.Clone(raw)
	}
	if r.method != mcp.CallTool || string(name) != l.config.ToolName || a.shadowed {
		return false
	}
	if a.known || l.server.phase != ready {
		l.toTool(r, raw)
		return true
	}
	r.raw = bytes.Clone(raw)
	a.calls, a.probeDue = append(a.calls, r), !a.probing
	return true
}

func (l *Ledger) toTool(r *request, raw []byte) {
	r.place = atTool
	l.do(ToTool, raw)
}

func (l *Ledger) probeIfDue() {
	a := &l.added
	if !a.probeDue || a.probing || l.config.ToolName == "" || l.server.phase != ready || l.server.stdinClosed {
		return
	}
	a.probeDue = false
	if a.noCapability {
		l.learn(a.shadowed)
		return
	}
	a.probing = true
	l.probe(a.probeParams, 1)
}

func (l *Ledger) probe(params []byte, page int) {
	l.request(mcp.ListTools, params, func(response []byte) {
		result := rawjson.Get(response, "result")
		found, cursor := l.listsTool(result), rawjson.Get(result, "nextCursor")
		unfinished := !found && hasMore(result) && page < mostPages
		if unfinished && l.server.phase == ready {
			l.probe(rawjson.Set(params, cursor, "cursor"), page+1)
			return
		}
		l.added.probing = false
		if response == nil || unfinished {
			l.releaseCalls()
		} else {
			l.learn(found)
		}
	})
}

func (l *Ledger) learn(shadowed bool) {
	l.added.known, l.added.shadowed = true, shadowed
	l.releaseCalls()
}

func (l *Ledger) releaseCalls() {
	calls := l.added.calls
	l.added.calls = nil
	for _, r := range calls {
		switch {
		case r.place == closed:
		case l.added.shadowed:
			l.post(letter{parts: []part{{r.raw, r}}, altered: true})
		default:
			l.toTool(r, r.raw)
		}
	}
}

func (l *Ledger) listsTool(result []byte) bool {
	for tool := range rawjson.Elements(rawjson.Get(result, "tools")) {
		if rawjson.String(tool, "name") == l.config.ToolName {
			return true
		}
	}
	return false
}

func hasMore(result []byte) bool {
	cursor := rawjson.Get(result, "nextCursor")
	return rawjson.Present(cursor) && string(cursor) != `""`
}

// addTool shows the added tool in a response. It returns nil if the tool server answers instead.
func (l *Ledger) addTool(r *request, response []byte, failed bool) []byte {
	a := &l.added
	switch {
	case (r.method == mcp.Initialize || r.method == mcp.Discover) && !failed:
		a.noCapability = !rawjson.IsObject(rawjson.Get(response, "result", "capabilities", "tools"))
		if a.noCapability {
			return rawjson.Set(response, []byte("{}"), "result", "capabilities", "tools")
		}
	case r.method != mcp.ListTools:
	case !failed:
		return l.addToPage(r, response)
	case a.noCapability || string(rawjson.Get(response, "error", "code")) == strconv.Itoa(mcp.CodeMethodNotFound):
		l.toTool(r, r.raw)
		return nil
	}
	return response
}

func (l *Ledger) addToPage(r *request, response []byte) []byte {
	a := &l.added
	result := rawjson.Get(response, "result")
	a.onPages = l.listsTool(result) || a.onPages && rawjson.Present(rawjson.Get(r.raw, "params", "cursor"))
	if hasMore(result) && !a.onPages {
		return response
	}
	l.learn(a.onPages)
	if a.onPages {
		return response
	}
	tools := rawjson.Get(result, "tools")
	if !rawjson.IsArray(tools) {
		tools = []byte("[]")
	}
	return rawjson.Set(response, rawjson.Append(tools, l.config.ToolDefinition), "result", "tools")
}

// FromTool takes a message from the server of the added tool.
func (l *Ledger) FromTool(m frame.Message, now time.Time) {
	l.now = now
	if m.Role != frame.Response {
		if l.tokens[string(mcp.Key(rawjson.Get(m.Params, "progressToken")))] != nil {
			l.do(ToClient, m.Raw)
		}
	} else if r := l.at(atTool, mcp.Key(m.ID)); r != nil {
		l.finish(r)
		l.do(ToClient, m.Raw)
	}
}
