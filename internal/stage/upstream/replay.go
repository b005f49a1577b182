package upstream

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

const replayTimeout = 2 * time.Minute

// settings are the client's messages that left state in the server, kept to tell them to the next one.
type settings struct {
	handshake, level []byte            // the params of initialize and logging/setLevel
	resources        map[string][]byte // those of resources/subscribe, by URI
	initialized      line.Message
	open             map[*line.Call]*statefulRequest
	replayTimer      *line.Timer
}

// A statefulRequest is an open one that will leave state if it succeeds, or is a subscription.
type statefulRequest struct {
	line.Message
	acknowledged bool // the client knows that the subscription is open
}

func (t *settings) requested(m line.Message) {
	switch m.Method {
	case mcp.Initialize, mcp.SetLevel, mcp.Subscribe, mcp.Unsubscribe, mcp.Listen:
		if t.open == nil {
			t.open, t.resources = map[*line.Call]*statefulRequest{}, map[string][]byte{}
		}
		t.open[m.Call] = &statefulRequest{Message: m.Clone()}
	}
}

func (t *settings) answered(response *line.Message) {
	request := t.open[response.Call]
	if request == nil {
		return
	}
	t.forget(response.Call)
	if !response.Failed {
		t.apply(request.Message)
	}
}

func (t *settings) apply(request line.Message) {
	switch uri := rawjson.String(request.Params, "uri"); request.Method {
	case mcp.Initialize:
		t.handshake = request.Params
	case mcp.SetLevel:
		t.level = request.Params
	case mcp.Subscribe:
		t.resources[uri] = request.Params
	case mcp.Unsubscribe:
		delete(t.resources, uri)
	}
}

// settle takes a request that the guard has answered for the server.
func (s *Stage) settle(request line.Message) {
	s.settings.apply(request.Clone())
	if s.state.hasProcess() {
		s.post(line.OwnRequest(request.Method, request.Params, func(line.Message) {}))
	}
}

func (t *settings) forget(c *line.Call) { delete(t.open, c) }

// subscription returns the request of a subscriptions/listen that is to outlive the server.
func (t *settings) subscription(c *line.Call) (_ line.Message, found bool) {
	if request := t.open[c]; request != nil && c.Method == mcp.Listen {
		return request.Message, true
	}
	return line.Message{}, false
}

// repeatsAcknowledgement takes the server's acknowledgement of a subscription,
// and reports whether the client has had one from an earlier server.
func (t *settings) repeatsAcknowledgement(c *line.Call) bool {
	request := t.open[c]
	if request == nil {
		return false
	}
	repeats := request.acknowledged
	request.acknowledged = true
	return repeats
}

// replay tells a new server what the last one knew: first the handshake, then the other settings.
func (s *Stage) replay() {
	if s.settings.handshake == nil {
		s.replayOtherSettings()
		return
	}
	s.repeat(mcp.Initialize, s.settings.handshake, func(response line.Message) {
		if response.Failed {
			s.abortReplay("refused the handshake that the last one took")
			return
		}
		if s.settings.initialized.Raw != nil {
			s.send(s.settings.initialized)
		}
		s.replayOtherSettings()
	})
}

func (s *Stage) replayOtherSettings() {
	unanswered := 0
	repeat := func(method string, params []byte) {
		unanswered++
		s.repeat(method, params, func(line.Message) {
			if unanswered--; unanswered == 0 {
				s.on(replayDone)
			}
		})
	}
	if s.settings.level != nil {
		repeat(mcp.SetLevel, s.settings.level)
	}
	for _, uri := range slices.Sorted(maps.Keys(s.settings.resources)) {
		repeat(mcp.Subscribe, s.settings.resources[uri])
	}
	if unanswered == 0 {
		s.on(replayDone)
	}
}

// repeat sends a request of the client's as the guard's own. It calls onReply only if the replay still goes on.
func (s *Stage) repeat(method string, params []byte, onReply func(line.Message)) {
	if !s.settings.replayTimer.Running() {
		s.settings.replayTimer = s.After(replayTimeout, func() { s.abortReplay(fmt.Sprintf("did not answer within %v", replayTimeout)) })
	}
	s.send(line.OwnRequest(method, params, func(response line.Message) {
		if s.state == replaying {
			onReply(response)
		}
	}))
}

func (s *Stage) abortReplay(reason string) {
	s.Say("the restarted server " + reason)
	s.on(stopWanted)
}
