package ledger

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

var seed = maphash.MakeSeed()

// An ask is a request from the server to the client: sampling, elicitation, roots, ping.
type ask struct {
	shown  string // the id that the client saw
	id     string // the id that the server gave
	method string
	glued  bool
}

// asks are the server's open requests.
type asks struct {
	open map[string]*ask // by the key of the id shown
	// stale are the keys of a dead server's requests. The client may still answer
	// them, and that answer must not pass for one to the next server.
	stale   recent
	renamed int
	// answers are hashes of the client's last responses. Both sides count their
	// ids from the same start, so a logged one could pass for the server's own.
	answers [16]uint64
	turn    int
}

func (l *Ledger) serverRequest(m frame.Message, glued bool) []byte {
	key := mcp.Key(m.ID)
	a := &ask{shown: string(m.ID), id: string(m.ID), method: string(m.Method), glued: glued}
	// Both sides may send these, with the same id at the same time.
	twoWay := a.method == mcp.Ping || strings.HasPrefix(a.method, "tasks/")
	r, earlier := l.at(atServer, key), l.asks.open[string(key)]
	if r != nil && r.method == a.method && (glued || !twoWay) ||
		earlier != nil && earlier.method == a.method && (glued || earlier.glued) {
		l.divert(Echo, m.Raw)
		return nil
	}
	message := m.Raw
	if l.asks.stale.has(string(key)) {
		l.asks.renamed++
		a.shown = fmt.Sprintf(`"mcp-guard-%d"`, l.asks.renamed)
		key = []byte(a.shown)
		message = rawjson.Set(message, key, "id")
	}
	l.asks.open[string(key)] = a
	return message
}

// clientResponse returns what the server gets of a client's response, which may be nothing.
func (l *Ledger) clientResponse(m frame.Message) []byte {
	key := string(mcp.Key(m.ID))
	a := l.asks.open[key]
	if a == nil && l.asks.stale.has(key) {
		l.asks.stale.remove(key)
		return nil
	}
	if l.server.phase != ready && l.server.phase != replaying {
		return nil
	}
	delete(l.asks.open, key)
	response := m.Raw
	if a != nil && a.id != a.shown {
		response = rawjson.Set(response, []byte(a.id), "id")
	}
	if !m.Failed && (a == nil || a.method != mcp.Ping) {
		l.asks.answers[l.asks.turn%len(l.asks.answers)] = maphash.Bytes(seed, response)
		l.asks.turn++
	}
	return response
}

// echoes reports whether a response to r is in truth one that the client sent.
func (a *asks) echoes(r *request, response []byte) bool {
	return a.turn > 0 && clientOnly[r.method] && slices.Contains(a.answers[:], maphash.Bytes(seed, response))
}

func (l *Ledger) serverCancellation(m frame.Message, glued bool) []byte {
	key := string(mcp.Key(rawjson.Get(m.Params, "requestId")))
	if a := l.asks.open[key]; a != nil && a.id == a.shown {
		delete(l.asks.open, key)
		return m.Raw
	}
	if l.asks.renamed > 0 {
		for shown, a := range l.asks.open {
			if string(mcp.Key([]byte(a.id))) == key {
				delete(l.asks.open, shown)
				return rawjson.Set(m.Raw, []byte(a.shown), "params", "requestId")
			}
		}
	}
	if r := l.at(atServer, []byte(key)); r != nil && r.method == mcp.Listen {
		r.raw = nil // the server ended it, so no restart brings it back
	} else if glued || l.abandoned.has(key) {
		l.divert(Echo, m.Raw)
		return nil
	}
	return m.Raw
}

// cancelAsks tells the client that a dead server no longer needs its answers.
func (l *Ledger) cancelAsks() {
	for _, key := range slices.Sorted(maps.Keys(l.asks.open)) {
		l.do(ToClient, mcp.Cancellation([]byte(l.asks.open[key].shown), "the server exited"))
		l.asks.stale.add(key)
	}
	clear(l.asks.open)
}
