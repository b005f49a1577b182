package tools

import "github.com/mcpguard/mcp-guard/internal/line"

// Batches is a stage that answers each batch with one array, as revision 2025-03-26 asks of a server.
// It belongs in a line that ends in a [Server].
type Batches struct {
	line.Link
	reading *batch // the one whose end has yet to come from the client
	byCall  map[*line.Call]*batch
}

type batch struct {
	missing   int // its open requests, and its end
	responses []line.Message
}

// FromClient counts the requests of each batch.
func (s *Batches) FromClient(m line.Message) {
	switch {
	case m.Kind == line.Request && m.InBatch:
		if s.reading == nil {
			s.reading = &batch{missing: 1}
		}
		if s.byCall == nil {
			s.byCall = map[*line.Call]*batch{}
		}
		s.byCall[m.Call] = s.reading
		s.reading.missing++
	case m.Kind == line.Cancel && s.byCall[m.Call] != nil:
		s.settle(s.byCall[m.Call], m.Call)
	case m.Kind == line.BatchEnd && s.reading != nil:
		s.settle(s.reading, nil)
		s.reading = nil
	}
	s.ToServer(m)
}

// FromServer keeps their responses until the last has come.
func (s *Batches) FromServer(m line.Message) {
	if b := s.byCall[m.Call]; b != nil && m.Kind == line.Response {
		b.responses = append(b.responses, m.Clone())
		s.settle(b, m.Call)
	} else {
		s.ToClient(m)
	}
}

func (s *Batches) settle(b *batch, c *line.Call) {
	delete(s.byCall, c)
	if b.missing--; b.missing > 0 {
		return
	}
	for _, response := range b.responses {
		response.InBatch = true
		s.ToClient(response)
	}
	s.ToClient(line.Message{Kind: line.BatchEnd})
}
