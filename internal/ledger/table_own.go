package ledger

import (
	"slices"
	"strconv"
	"time"

	"github.com/mcpguard/mcp-guard/internal/mcp"
)

// firstOwnID starts the guard's own ids. They are integers because some servers
// coerce strings, and fit 32 bits.
const firstOwnID = 2_000_000_000

// An ownRequest is one of the guard's, which fails at its deadline.
type ownRequest struct {
	call     *call
	deadline time.Time
}

// ask sends the server a request of the guard's own, whose reply the client never sees.
func (t *requestTable) ask(method string, params []byte, deadline time.Time, onReply func(reply)) {
	id := t.unusedID()
	c := t.open(id, method)
	c.client, c.onReply = noClient, onReply
	t.ownRequests = append(t.ownRequests, ownRequest{c, deadline})
	t.sentToServer(c)
	t.out.toServer(mcp.Request(id, method, params))
}

func (t *requestTable) unusedID() []byte {
	for {
		t.ownIDs = t.ownIDs%100_000_000 + 1
		if id := strconv.Itoa(firstOwnID + t.ownIDs); t.byKey[id] == nil && !t.abandoned.has(id) {
			return []byte(id)
		}
	}
}

func (t *requestTable) deadline() (deadline time.Time) {
	for _, own := range t.ownRequests {
		deadline = earliest(deadline, own.deadline)
	}
	return deadline
}

func (t *requestTable) expireOwnRequests() {
	for _, own := range slices.Clone(t.ownRequests) {
		if t.clock.expired(own.deadline) {
			t.strays.giveUp(own.call)
			t.fail(own.call, fromFault, "no response in time")
		}
	}
}
