package ledger

import (
	"iter"
	"slices"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// A requestTable holds the open calls, and is the only code that answers the
// client. Its memory follows the number of open calls.
type requestTable struct {
	callIndex
	tokens   tokenTable
	clock    *clock
	out      *actionList
	policies policies
	onClose  func(*call)
	masker   *secret.Masker

	reserved recentSet        // the keys of calls that were answered early
	renamed  map[string]*call // the calls that the client waits for under such a key

	strays      strayCauses
	responses   int    // how many the servers have sent, to whatever request
	sent        uint64 // how many calls the servers have been sent
	queuedCalls int
	outputSize  int64 // how much noise and stderr the servers have written
	ownIDs      int
	ownRequests []ownRequest

	// sawUnparsedLine is set once the client has sent a line that is no frame.
	// The server may understand it, so a response to an unknown id then passes, once.
	sawUnparsedLine       bool
	answeredSinceUnparsed recentSet
}

func newRequestTable(clock *clock, out *actionList) *requestTable {
	return &requestTable{callIndex: callIndex{byKey: map[string]*call{}}, clock: clock, out: out, renamed: map[string]*call{}}
}

// open enters a request of the client's, as queued.
func (t *requestTable) open(id []byte, method string) *call {
	c := &call{id: string(id), method: method, began: t.clock.now}
	c.key = c.id
	if key := mcp.Key(id); string(key) != c.id {
		c.key = string(key)
	}
	t.renameIfReserved(c)
	t.add(c)
	t.queuedCalls++
	return c
}

// calls iterates over the open calls in order of arrival. The loop must not close any.
func (t *requestTable) calls() iter.Seq[*call] {
	return func(yield func(*call) bool) {
		for c := t.first; c != nil; c = c.next {
			if !yield(c) {
				return
			}
		}
	}
}

// workAtServer returns the first two calls that the server is working on, as far as there are any.
func (t *requestTable) workAtServer() (first, second *call) {
	for c := range t.calls() {
		if c.worker != atServer || !c.isWork() {
			continue
		}
		if first != nil {
			return first, c
		}
		first = c
	}
	return first, nil
}

// soleWork returns the call that the server is working on, unless there are none or several.
func (t *requestTable) soleWork() *call {
	if first, second := t.workAtServer(); second == nil {
		return first
	}
	return nil
}

func (t *requestTable) hasSeveralAtWork() bool {
	_, second := t.workAtServer()
	return second != nil
}

func (t *requestTable) move(c *call, to workerState) {
	if c.worker == queued {
		t.queuedCalls--
	}
	c.worker = to
}

func (t *requestTable) sentToServer(c *call) {
	t.move(c, atServer)
	t.sent++
	c.serial, c.outputBefore = t.sent, t.outputSize
}

// requeue takes a call back from a server that never began its work.
func (t *requestTable) requeue(c *call) {
	c.worker = queued
	t.queuedCalls++
}

func (t *requestTable) sendToTool(c *call, tool int, request []byte) {
	t.move(c, atTool)
	c.tool = int32(tool)
	t.out.toTool(tool, request)
}

// settle ends a call with a reply, once the policies have seen that. It returns
// what the client is to get, if anything, so that a batch can stay one frame.
func (t *requestTable) settle(c *call, r reply) []byte {
	if c.client != noClient {
		var kept bool
		if r, kept = t.policies.reply(c, r); kept {
			return nil
		}
	}
	t.close(c)
	if r.raw == nil || c.client == noClient {
		t.abandoned.add(c.key)
	} else if t.sawUnparsedLine {
		t.answeredSinceUnparsed.add(c.key)
	}
	if r.parts != nil && len(r.raw) > holdLimit && c.client == waiting && !c.inBatch && !c.renamed && t.out.toClientInParts(r.parts) {
		c.client = answered
		return nil
	}
	if r.parts != nil {
		r.raw = slices.Concat(r.parts...)
	}
	if c.client != waiting {
		c.onReply(r)
		return nil
	}
	c.client = answered
	if r.raw == nil {
		return mcp.Failure([]byte(c.id), noise.Prefix+r.cause+r.sequel)
	}
	if c.renamed {
		return rawjson.Set(r.raw, []byte(c.id), "id")
	}
	return r.raw
}

// answer settles a call, and sends the client its response.
func (t *requestTable) answer(c *call, r reply) {
	if response := t.settle(c, r); response != nil {
		t.out.toClient(response)
	}
}

// fail answers a call with an error of the guard's, unless it has ended.
func (t *requestTable) fail(c *call, from origin, cause string) {
	if c.worker != done {
		t.answer(c, reply{origin: from, failed: true, cause: cause})
	}
}

// failAndSay fails one call for a cause that belongs on stderr too.
func (t *requestTable) failAndSay(c *call, cause string) {
	if c.worker != done {
		cause = t.readable(cause)
		t.out.sayFailed(c, cause)
		t.fail(c, fromFault, cause)
	}
}

// tellWorkerToStop sends a cancellation of the guard's own.
func (t *requestTable) tellWorkerToStop(c *call, reason string) {
	cancellation := mcp.Cancellation(c.workerID(), reason)
	switch c.worker {
	case atTool:
		t.out.toTool(int(c.tool), cancellation)
	case atServer:
		t.out.toServer(cancellation)
	default: // No worker has the call.
	}
}

// cancel ends a call that the client has given up.
func (t *requestTable) cancel(c *call) {
	c.client = cancelled
	t.strays.giveUp(c)
	t.close(c)
	t.abandoned.add(c.key)
}

func (t *requestTable) close(c *call) {
	t.move(c, done)
	t.remove(c)
	t.forgetRenaming(c)
	if !c.muted {
		t.tokens.release(c.token)
	}
	if c.givenUp && c.token != nil {
		t.tokens.reserved.add(c.token.key)
	}
	if c.client == noClient {
		t.ownRequests = slices.DeleteFunc(t.ownRequests, func(own ownRequest) bool { return own.call == c })
	}
	t.onClose(c)
	t.policies.closed(c)
}

// unparsedLine takes a line of the client's that is no frame, and may use any id again.
func (t *requestTable) unparsedLine(line []byte) {
	t.sawUnparsedLine, t.answeredSinceUnparsed = true, recentSet{}
	t.tokens.unparsedLine(line)
}

// answersUnparsedLine reports, once for each id, whether a response that
// matches no call may answer a line that could not be read.
func (t *requestTable) answersUnparsedLine(id []byte) bool {
	key := string(mcp.Key(id))
	if !t.sawUnparsedLine || id == nil || t.abandoned.has(key) || t.answeredSinceUnparsed.has(key) {
		return false
	}
	t.answeredSinceUnparsed.add(key)
	return true
}
