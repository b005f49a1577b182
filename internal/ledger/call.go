package ledger

import (
	"time"

	"github.com/mcpguard/mcp-guard/internal/journal"
	"github.com/mcpguard/mcp-guard/internal/mcp"
)

// A call is a request in the [requestTable]. It has two states, the client's and
// the worker's, so it can be answered and still be at work. Only the table changes them.
type call struct {
	id       string // as the client spelled it
	key      string // the worker's id, the same for every spelling
	method   string
	toolName string // set only for the guard's own log
	began    time.Time
	token    *progressToken // nil if the client wants no progress
	// serial numbers the calls in the order in which the server got them.
	serial uint64
	// outputBefore is how much the server had printed when it was sent the request.
	outputBefore int64
	// onReply takes the reply to a call that the client does not wait for.
	onReply func(reply)

	previous, next *call // in order of arrival
	sameKey        *call // another open call whose client used the same id

	tool      int32 // whose server has it, while it is atTool
	client    clientState
	worker    workerState
	outcome   journal.Outcome // set only for the guard's own log
	wantsTask bool
	inBatch   bool
	renamed   bool // the worker knows it by its key, which is not the client's id
	muted     bool // the client gets no more progress for it
	givenUp   bool // it was ended while the server may still be at work on it
}

// A clientState is where a call stands for the client.
type clientState uint8

const (
	waiting clientState = iota
	answered
	cancelled
	noClient // the request is the guard's own
)

// A workerState is where the work on a call stands.
type workerState uint8

const (
	queued workerState = iota // in the backlog, or kept by a policy until it knows whose it is
	atServer
	atTool
	atPolicy // which will answer it itself
	done     // no reply is expected any more, and the call has left the table
)

// isWork reports whether the server is expected to finish the call. A server
// of the handshake revisions may ignore server/discover.
func (c *call) isWork() bool {
	return c.client != noClient && c.method != mcp.Listen && c.method != mcp.Discover
}

// A reply is what ends a call: a worker's response, or an error of the guard's.
type reply struct {
	origin origin
	failed bool     // it is a JSON-RPC error
	raw    []byte   // the response; nil in an error of the guard's
	parts  [][]byte // if set, they make up what the client gets in place of raw
	// The message of an error of the guard's is its cause and then its sequel, which has lines of advice and output.
	cause, sequel string
}

// An origin is where a reply comes from.
type origin uint8

const (
	fromServer origin = iota
	fromTool
	fromPolicy
	fromFault    // the guard fails this one call, as after a timeout
	fromCrash    // the server is gone
	fromShutdown // the guard is about to exit
)
