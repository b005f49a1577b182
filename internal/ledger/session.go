package ledger

import (
	"bytes"
	"slices"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// bookkeepingSize is about what a message in the backlog takes besides its bytes.
const bookkeepingSize = 320

type phase uint8

const (
	down      phase = iota // no server yet, or between two
	replaying              // a new server is being told what the last one knew
	ready
	dead // for good
)

// A session is the connection to the server, across restarts. It sends the
// client's lines on, or keeps them until a server is ready.
type session struct {
	table *requestTable
	clock *clock
	out   *actionList
	hint  string

	phase        phase
	backlog      []clientLine
	backlogSize  int
	failure      reply // for the calls that a dead session cannot send
	clientClosed bool
	stdinClosed  bool
	cutOff       bool // the current server's output ended in the middle of a response

	serverRequests serverRequests
	state          serverState
	restarts       restarts
	opening        opening
}

// A clientLine is a line of the client's, with those of its messages that still go to the server.
type clientLine struct {
	raw     []byte
	parts   []linePart
	batch   bool
	altered bool // the parts no longer add up to raw
}

// clone returns a copy that outlasts the client's buffer, and about how much memory that takes.
func (line clientLine) clone() (_ clientLine, size int) {
	if len(line.raw) < mcp.LastingLine {
		line.raw = bytes.Clone(line.raw)
	}
	line.parts = slices.Clone(line.parts)
	size = len(line.raw) + bookkeepingSize
	for i, part := range line.parts {
		// A line of one message is sent as it came or not at all, so it needs no second copy.
		line.parts[i].raw = nil
		if line.batch || line.altered {
			line.parts[i].raw = bytes.Clone(part.raw)
			size += len(part.raw) + bookkeepingSize
		}
	}
	return line, size
}

// A linePart is one message of a clientLine.
type linePart struct {
	raw  []byte
	call *call // nil unless it is a request
}

// withdrawn reports whether the part is a request that ended before it was sent.
func (p linePart) withdrawn() bool { return p.call != nil && p.call.worker == done }

func newSession(config Config, table *requestTable, clock *clock, out *actionList) *session {
	s := &session{
		table: table, clock: clock, out: out, hint: config.Hint,
		serverRequests: serverRequests{table: table, out: out, byShownKey: map[string]*serverRequest{}},
		restarts:       restarts{enabled: config.Restart, possible: config.Restart || config.JobAfter > 0},
	}
	if config.NoServer {
		s.phase = dead
	}
	return s
}

// ready reports whether the server takes requests.
func (s *session) ready() bool { return s.phase == ready }

// writable reports whether the server takes requests, and its stdin is still open.
func (s *session) writable() bool { return s.ready() && !s.stdinClosed }

// gone reports whether no server will follow.
func (s *session) gone() bool { return s.phase == dead }

// generation counts the servers that were started.
func (s *session) generation() int { return s.restarts.starts }

func (s *session) callOpened(c *call, request []byte) {
	if s.restarts.possible {
		s.state.opened(c, request)
	}
}

func (s *session) callClosed(c *call) { s.state.forget(c) }

// clientInitialized reports whether the notification is for the server now. Otherwise the replay sends it.
func (s *session) clientInitialized(notification []byte) bool {
	if s.restarts.possible {
		s.state.initialized = bytes.Clone(notification)
	}
	return s.ready() || s.state.handshake == nil
}

// clientResponse returns what is still to be posted of a client's response, which may be nothing.
func (s *session) clientResponse(m *frame.Message) []byte {
	if s.serverRequests.answersDeadServer(m) || s.phase != ready && s.phase != replaying {
		return nil
	}
	response := s.serverRequests.answer(m)
	if s.phase == replaying {
		s.table.sentOther()
		s.out.toServer(response) // The server may need it to finish the replay.
		return nil
	}
	return response
}

// submit posts a message that is not framed yet, such as a request that a policy had kept.
func (s *session) submit(c *call, message []byte) {
	s.post(clientLine{parts: []linePart{{message, c}}, altered: true})
}

// post sends a line now, or keeps it for a server that is not ready.
func (s *session) post(line clientLine) {
	switch s.phase {
	case ready:
		s.deliver(line)
	case dead:
		for _, part := range line.parts {
			if part.call != nil && part.call.worker == queued {
				s.table.answer(part.call, s.failure)
			}
		}
	default:
		s.addToBacklog(line)
	}
}

func (s *session) addToBacklog(line clientLine) {
	line, size := line.clone()
	s.backlog, s.backlogSize = append(s.backlog, line), s.backlogSize+size
}

func (s *session) takeBacklog() []clientLine {
	backlog := s.backlog
	s.backlog, s.backlogSize = nil, 0
	return backlog
}

func (s *session) deliver(line clientLine) {
	s.opening.sent(line)
	altered := line.altered || slices.ContainsFunc(line.parts, linePart.withdrawn)
	var remaining [][]byte
	for _, part := range line.parts {
		if part.withdrawn() {
			continue
		}
		if c := part.call; c != nil {
			s.table.sentToServer(c)
			s.restarts.gotWork = s.restarts.gotWork || c.isWork() && c.method != mcp.Initialize
		} else {
			s.table.sentOther()
		}
		if altered {
			remaining = append(remaining, part.raw)
		}
	}
	if len(line.parts) == 0 && !altered {
		s.table.sentOther()
	}
	switch {
	case !altered:
		s.out.do(ToServer, line.raw)
	case len(remaining) == 0:
	case line.batch:
		s.out.toServer(rawjson.Array(remaining))
	default:
		s.out.toServer(remaining[0])
	}
}

// passOnEOF closes the server's stdin once the client has closed ours and nothing is left to send.
func (s *session) passOnEOF() {
	if s.clientClosed && s.writable() && s.table.queuedCalls == 0 {
		s.stdinClosed = true
		s.out.do(CloseServer, nil)
	}
}

// shutDown fails every open call, and all that come later.
func (s *session) shutDown(cause string) {
	s.phase = dead
	s.takeBacklog()
	s.failure = reply{origin: fromShutdown, failed: true, cause: cause}
	for s.table.first != nil {
		s.table.answer(s.table.first, s.failure)
	}
}
