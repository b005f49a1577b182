// Package memory remembers the server's handshake and its lists, and answers from them when the
// server cannot: for a client that takes over, and while a job blocks the server. When another
// process takes the server's place, it tells the client of each list that differs.
package memory

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"strconv"

	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// An Answer is a response without its id. It has one of the two.
type Answer struct{ Result, Error []byte }

func answerIn(response line.Message) Answer {
	if response.Failed {
		return Answer{Error: bytes.Clone(rawjson.Get(response.Raw, "error"))}
	}
	return Answer{Result: bytes.Clone(rawjson.Get(response.Raw, "result"))}
}

func lacksMethod(response line.Message) bool {
	return response.Failed && string(rawjson.Get(response.Raw, "error", "code")) == strconv.Itoa(mcp.CodeMethodNotFound)
}

// A Stage stands before the one that replaces the server.
type Stage struct {
	line.Link
	known    map[string]Answer            // by method
	given    map[string][sha256.Size]byte // by method, the lists as the client has them
	readings map[string]*reading          // by method and next cursor
	// open has the requests that memory could answer or learn from, with their params.
	open    map[*line.Call][]byte
	context []byte // the params that a request of the guard's needs in the stateless revision

	subscriptions map[*line.Call]*subscription
	hasBeenReady  bool
	isBlocked     bool
	cameLater     bool // the client is not the first
	isGreeted     bool // the server has had its handshake from an earlier client
	hasRoots      bool // the client has declared them
}

// New returns a stage that knows nothing yet.
func New() *Stage {
	return &Stage{
		known: map[string]Answer{}, given: map[string][sha256.Size]byte{}, readings: map[string]*reading{},
		open: map[*line.Call][]byte{}, subscriptions: map[*line.Call]*subscription{},
	}
}

// FromClient answers what it can, if the server is not to be asked.
func (s *Stage) FromClient(m line.Message) {
	switch m.Kind {
	case line.Request:
		if m.Method != mcp.CallTool && s.request(m) {
			return
		}
	case line.Notification:
		if m.Method == mcp.Initialized && s.isGreeted {
			if s.hasRoots {
				s.ToServer(line.Notify(mcp.RootsChanged, nil))
			}
			return
		}
	case line.Cancel:
		if sub := s.subscriptions[m.Call]; sub != nil {
			if delete(s.subscriptions, m.Call); sub.isRefused {
				return
			}
		}
		delete(s.open, m.Call)
	case line.ClientCame:
		_, s.isGreeted = s.known[mcp.Initialize]
		s.cameLater = true
		clear(s.given)
	case line.Blocked:
		s.isBlocked = true
		s.answerStalled()
	case line.Unblocked:
		s.isBlocked = false
	}
	s.ToServer(m)
}

// request reports whether it has answered.
func (s *Stage) request(m line.Message) bool {
	c := m.Call
	k, isList := kindOf(c.Method)
	switch {
	case c.Method == mcp.Listen:
		s.subscribe(m)
		return false
	case c.Method == mcp.Initialize:
		s.hasRoots = rawjson.Present(rawjson.Get(m.Params, "capabilities", "roots"))
	case c.IsOwn() && !isList, !isList && c.Method != mcp.Discover && c.Method != mcp.Ping && c.Method != mcp.SetLevel:
		return false
	}
	if c.Stateless && s.context == nil {
		s.context = mcp.Context(m.Params)
	}
	isHandshake := c.Method == mcp.Initialize || c.Method == mcp.Discover
	if (s.isBlocked && !c.IsOwn() && !isHandshake || isHandshake && s.cameLater) && s.answer(c, m.Params) {
		if c.Method == mcp.SetLevel {
			m.Kind = line.Settled
			s.ToServer(m)
		}
		return true
	}
	if c.IsOwn() {
		cursor := bytes.Clone(rawjson.Get(m.Params, "cursor"))
		c.Tap(func(response line.Message) { s.overhear(k, cursor, response) })
	} else {
		s.open[c] = bytes.Clone(m.Params)
	}
	return false
}

// answer reports whether memory has an answer to a request, and gives that.
func (s *Stage) answer(c *line.Call, params []byte) bool {
	answer, isKnown := s.known[c.Method]
	k, isList := kindOf(c.Method)
	switch {
	case c.Method == mcp.Ping, c.Method == mcp.SetLevel && s.declares("logging"):
		answer = Answer{Result: []byte("{}")}
	case !isKnown || rawjson.Present(rawjson.Get(params, "cursor")):
		return false
	case isList && !c.IsOwn():
		s.given[c.Method] = k.digestOf(answer)
	}
	delete(s.open, c)
	response := c.Reply(answer.Result)
	if answer.Error != nil {
		response = c.Refuse(0, "")
		response.Raw = rawjson.Set(response.Raw, answer.Error, "error")
	} else if rawjson.Get(answer.Result, "ttlMs") != nil { // The server has not promised it for any longer.
		response.Raw = rawjson.Set(response.Raw, []byte("0"), "result", "ttlMs")
	}
	s.Answer(declaringChanges(response))
	return true
}

func (s *Stage) declares(capability string) bool {
	handshake := s.known[mcp.Initialize].Result
	if handshake == nil {
		handshake = s.known[mcp.Discover].Result
	}
	return rawjson.IsObject(rawjson.Get(handshake, "capabilities", capability))
}

// answerStalled answers the requests that are waiting behind a call when it becomes a job.
func (s *Stage) answerStalled() {
	for _, c := range line.InOrder(maps.Keys(s.open)) {
		_, isList := kindOf(c.Method)
		if c.AtWork && (isList || c.Method == mcp.Ping) && s.answer(c, s.open[c]) {
			s.ToServer(c.Cancel(""))
		}
	}
}

// FromServer learns from what the server says.
func (s *Stage) FromServer(m line.Message) {
	switch m.Kind {
	case line.Response:
		if sub := s.subscriptions[m.Call]; sub != nil && s.keepsOpen(sub, m) {
			return
		}
		if params, isOpen := s.open[m.Call]; isOpen {
			delete(s.open, m.Call)
			m = s.learn(params, m)
		}
	case line.Notification:
		m = s.notification(m)
	case line.Ready:
		s.ToClient(m)
		if s.hasBeenReady {
			s.compareLists()
		}
		s.hasBeenReady = true
		return
	case line.Ended:
		clear(s.readings)
	}
	s.ToClient(m)
}

func (s *Stage) learn(params []byte, response line.Message) line.Message {
	method := response.Call.Method
	switch k, isList := kindOf(method); {
	case isList:
		s.overhear(k, rawjson.Get(params, "cursor"), response)
	case response.Failure != nil:
	case method == mcp.Discover, method == mcp.Initialize && !response.Failed:
		s.known[method] = answerIn(response)
	}
	return declaringChanges(response)
}
