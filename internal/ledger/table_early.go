package ledger

import (
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// A call can be answered or cancelled while its worker is still at it. The client is then free to use its id and
// its token again, but the worker is not, so a later call that has either gets another for the worker.

// answerEarly sends the client a result, and leaves the call at work. Its real reply goes to onReply.
func (t *requestTable) answerEarly(c *call, result []byte, onReply func(reply)) {
	t.mute(c)
	t.forgetRenaming(c)
	t.reserved.add(c.key)
	c.client, c.onReply = answered, onReply
	t.out.toClient(mcp.Response([]byte(c.id), result))
}

// mute ends the client's progress for a call.
func (t *requestTable) mute(c *call) {
	if c.token != nil && !c.muted {
		t.tokens.release(c.token)
		t.tokens.reserved.add(c.token.key)
	}
	c.muted = true
}

func (t *requestTable) isReserved(key []byte) bool {
	return t.reserved.young != nil && (t.reserved.has(string(key)) || t.reserved.has(string(otherType(key))) || t.isAnswered(key))
}

// isAbandoned reports whether a worker may still respond under a key, to a call that was cancelled or that the guard failed.
func (t *requestTable) isAbandoned(key string) bool {
	return t.abandoned.young != nil && (t.abandoned.has(key) || t.abandoned.has(string(otherType([]byte(key)))))
}

// isAnswered covers a job that is older than all that reserved remembers.
func (t *requestTable) isAnswered(key []byte) bool {
	c := t.byKey[string(key)]
	return c != nil && c.client == answered
}

// renameIfReserved gives a call that is not in the table yet another id for its worker. A
// subscription keeps its own, as the server puts that in each notification.
func (t *requestTable) renameIfReserved(c *call) {
	if c.method == mcp.Listen || !t.isReserved([]byte(c.key)) && !t.isAbandoned(c.key) {
		return
	}
	t.renamed[c.key] = c
	c.key, c.renamed = string(t.unusedID()), true
}

func (t *requestTable) forgetRenaming(c *call) {
	if !c.renamed {
		return
	}
	if key := string(mcp.Key([]byte(c.id))); t.renamed[key] == c {
		delete(t.renamed, key)
	}
}

// byClientID returns the open call that the client knows by an id.
func (t *requestTable) byClientID(id []byte) *call {
	key := mcp.Key(id)
	if c := t.renamed[string(key)]; c != nil {
		return c
	}
	return t.byKey[string(key)]
}

// forWorker returns a call's request with the id and the token that its worker is to see.
func (c *call) forWorker(request []byte) []byte {
	if c.renamed {
		request = rawjson.Set(request, c.workerID(), "id")
	}
	if c.token != nil && c.token.renamed {
		request = rawjson.Set(request, []byte(c.token.key), "params", "_meta", "progressToken")
	}
	return request
}

func (c *call) workerID() []byte {
	if c.renamed {
		return []byte(c.key)
	}
	return []byte(c.id)
}
