package ledger

import (
	"strconv"
	"time"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// firstOwnID starts the guard's own ids. They are integers because some servers
// coerce strings, and fit 32 bits.
const firstOwnID = 2_000_000_000

// A request is one that awaits its response.
type request struct {
	id     string // as the client spelled it
	key    string
	method string
	place  place
	began  time.Time
	mark   int64 // where its output begins in the tail
	token  *token
	// raw is the message, kept only if it may be needed again.
	raw []byte
	// then is set on the guard's own requests, and takes the response. That is nil if none came.
	then func(response []byte)

	wantsTask    bool
	acknowledged bool // a subscription that the client knows to be open

	previous, next *request // in order of arrival
	sameKey        *request // a later one whose client reused the id
}

// A place is where a request is.
type place uint8

const (
	unsent place = iota
	atServer
	atTool
	closed
)

// isWork reports whether the server is expected to finish the request. A server
// of the handshake revisions may ignore server/discover.
func (r *request) isWork() bool {
	return r.then == nil && r.method != mcp.Listen && r.method != mcp.Discover
}

// A token is a progress token of an open request.
type token struct {
	spelling    string
	key         string
	users       int
	meter       progress.Meter
	serverSpoke bool
}

// A book holds the open requests. Its memory follows their number.
type book struct {
	byKey       map[string]*request
	first, last *request
	tokens      map[string]*token
	ownIDs      int

	abandoned  recent // keys of requests that no response may reach any more
	taskTokens recent // a task's token outlives its response
}

func (b *book) open(id []byte, method string, now time.Time) *request {
	r := &request{id: string(id), method: method, began: now, previous: b.last}
	r.key = r.id
	if key := mcp.Key(id); string(key) != r.id {
		r.key = string(key)
	}
	if earlier := b.byKey[r.key]; earlier == nil {
		b.byKey[r.key] = r
	} else {
		r.sameKey, earlier.sameKey = earlier.sameKey, r
	}
	if b.last == nil {
		b.first = r
	} else {
		b.last.next = r
	}
	b.last = r
	return r
}

func (b *book) close(r *request) {
	r.place = closed
	if r.previous == nil {
		b.first = r.next
	} else {
		r.previous.next = r.next
	}
	if r.next == nil {
		b.last = r.previous
	} else {
		r.next.previous = r.previous
	}
	r.previous, r.next = nil, nil
	switch earlier := b.byKey[r.key]; {
	case earlier != r:
		for earlier.sameKey != r {
			earlier = earlier.sameKey
		}
		earlier.sameKey = r.sameKey
	case r.sameKey == nil:
		delete(b.byKey, r.key)
	default:
		b.byKey[r.key] = r.sameKey
	}
	if r.token != nil {
		if r.token.users--; r.token.users == 0 {
			delete(b.tokens, r.token.key)
		}
	}
}

// all returns the open requests in order of arrival.
func (b *book) all() (requests []*request) {
	for r := b.first; r != nil; r = r.next {
		requests = append(requests, r)
	}
	return requests
}

// at returns the open request with a key in a place.
func (b *book) at(where place, key []byte) *request {
	r := b.byKey[string(key)]
	for r != nil && r.place != where {
		r = r.sameKey
	}
	return r
}

// match finds the request that a response of the server's answers. Failing an
// exact match, "7" answers 7 and the reverse.
func (b *book) match(id []byte) (r *request, exact bool) {
	if id == nil {
		return nil, false
	}
	key := mcp.Key(id)
	if r = b.at(atServer, key); r != nil || b.abandoned.has(string(key)) {
		return r, true
	}
	return b.at(atServer, otherType(key)), false
}

// otherType spells a number as a string, and the reverse.
func otherType(key []byte) []byte {
	if !rawjson.IsString(key) {
		return []byte(`"` + string(key) + `"`)
	}
	if text := key[1 : len(key)-1]; !rawjson.IsString(text) {
		return text
	}
	return nil
}

func (b *book) useToken(spelling []byte) *token {
	key := string(mcp.Key(spelling))
	t := b.tokens[key]
	if t == nil {
		t = &token{spelling: string(spelling), key: key}
		b.tokens[key] = t
	}
	t.users++
	return t
}

func (b *book) ownID() []byte {
	for {
		b.ownIDs = b.ownIDs%100_000_000 + 1
		if id := strconv.Itoa(firstOwnID + b.ownIDs); b.byKey[id] == nil {
			return []byte(id)
		}
	}
}

// recent is a set that keeps at least its last 1,024 members, and at most twice as many.
type recent struct{ young, old map[string]bool }

func (s *recent) add(member string) {
	if s.young == nil || len(s.young) == 1024 {
		s.young, s.old = map[string]bool{}, s.young
	}
	s.young[member] = true
}

func (s *recent) has(member string) bool { return s.young[member] || s.old[member] }

func (s *recent) remove(member string) {
	delete(s.young, member)
	delete(s.old, member)
}
