package memory

import (
	"bytes"
	"maps"

	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// declaringChanges has a handshake promise list_changed, as some clients listen only then.
func declaringChanges(response line.Message) line.Message {
	if method := response.Call.Method; response.Failed || method != mcp.Initialize && method != mcp.Discover {
		return response
	}
	for _, k := range kinds {
		declared := rawjson.Get(response.Raw, "result", "capabilities", k.capability)
		if rawjson.IsObject(declared) && string(rawjson.Get(declared, "listChanged")) != "true" {
			response = response.With(rawjson.Set(response.Raw, []byte("true"), "result", "capabilities", k.capability, "listChanged"))
		}
	}
	return response
}

// compareLists reads from a new process the lists that the client has, and announces those that differ.
func (s *Stage) compareLists() {
	announced := map[string]bool{}
	for _, k := range kinds {
		if _, isGiven := s.given[k.method]; !isGiven {
			delete(s.known, k.method)
			continue
		}
		s.fetch(&reading{kind: k}, s.context, func(list Answer, isRead bool) {
			if !isRead {
				return
			}
			s.known[k.method] = list
			if given, isGiven := s.given[k.method]; isGiven && given != k.digestOf(list) {
				s.given[k.method] = k.digestOf(list)
				if !announced[k.capability] {
					announced[k.capability] = true
					s.announce(k)
				}
			}
		})
	}
}

// A subscription is an open subscriptions/listen, on which alone a stateless client hears of changes.
type subscription struct {
	wanted         []byte // the notifications that it asks for
	isAcknowledged bool
	isRefused      bool // by the server, so that it is the guard's alone
}

func (sub *subscription) wants(k kind) bool {
	return string(rawjson.Get(sub.wanted, k.capability+"ListChanged")) == "true"
}

func (s *Stage) subscribe(m line.Message) {
	s.subscriptions[m.Call] = &subscription{wanted: bytes.Clone(rawjson.Get(m.Params, "notifications"))}
}

func (s *Stage) announce(k kind) {
	if s.context == nil || s.known[mcp.Initialize].Result != nil {
		s.ToClient(line.Notify(k.changed(), nil))
		return
	}
	for _, c := range line.InOrder(maps.Keys(s.subscriptions)) {
		if sub := s.subscriptions[c]; sub.isAcknowledged && sub.wants(k) {
			s.ToClient(line.Notify(k.changed(), rawjson.Set(nil, []byte(c.ID), "_meta", mcp.MetaSubscription)))
		}
	}
}

// notification takes one of the server's, and returns it as the client is to get it.
func (s *Stage) notification(m line.Message) line.Message {
	for _, k := range kinds {
		if m.Method == k.changed() {
			delete(s.known, k.method)
		}
	}
	if m.Method != mcp.Acknowledged {
		return m
	}
	id := mcp.Key(rawjson.Get(m.Params, "_meta", mcp.MetaSubscription))
	for c, sub := range s.subscriptions {
		if mcp.KeyOf(c.ID) == string(id) {
			return s.acknowledgement(sub, m)
		}
	}
	return m
}

// acknowledgement adds to the server's the changes that the guard may announce.
func (s *Stage) acknowledgement(sub *subscription, m line.Message) line.Message {
	sub.isAcknowledged = true
	for _, k := range kinds {
		path := []string{"params", "notifications", k.capability + "ListChanged"}
		if sub.wants(k) && s.declares(k.capability) && string(rawjson.Get(m.Raw, path...)) != "true" {
			m = m.With(rawjson.Set(m.Raw, []byte("true"), path...))
		}
	}
	return m
}

// keepsOpen takes the response to a subscription. If the server has none, the guard keeps it open for what it has promised.
func (s *Stage) keepsOpen(sub *subscription, response line.Message) bool {
	if sub.isRefused = lacksMethod(response); !sub.isRefused {
		delete(s.subscriptions, response.Call)
	} else if !sub.isAcknowledged {
		s.ToClient(s.acknowledgement(sub, emptyAcknowledgement(response.Call)))
	}
	return sub.isRefused
}

func emptyAcknowledgement(c *line.Call) line.Message {
	return line.Notify(mcp.Acknowledged, rawjson.Set([]byte(`{"notifications":{}}`), []byte(c.ID), "_meta", mcp.MetaSubscription))
}
