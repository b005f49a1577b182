package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// A Stream is a [jsonrpc2.ObjectStream] for real peers. The library closes the
// connection on a bad line, a batch or an id that is no uint64, re-encodes
// params, and discards pending replies at EOF. So the stream skips bad lines,
// takes batches apart, numbers incoming requests itself, hands their params
// over on the side, and holds EOF back until every request is settled.
type Stream struct {
	in         *LineReader
	unreadable func(line []byte)
	queue      []incoming
	params     []byte
	readErr    error
	ended      chan struct{}

	writing sync.Mutex
	out     io.Writer

	mu       sync.Mutex
	changed  sync.Cond
	open     map[uint64]*incoming
	byKey    map[string]uint64
	numbered uint64
	closed   bool
}

type incoming struct {
	frame.Message
	batch *batch
}

// A batch collects the responses that go back as one array.
type batch struct {
	unsettled int
	responses [][]byte
}

// NewStream returns a stream that calls unreadable with each line that it skips.
func NewStream(in io.Reader, out io.Writer, unreadable func(line []byte)) *Stream {
	s := &Stream{
		in: NewLineReader(in), out: out, unreadable: unreadable, ended: make(chan struct{}),
		open: map[uint64]*incoming{}, byKey: map[string]uint64{},
	}
	s.changed.L = &s.mu
	return s
}

// Params returns the params of the message being handled, as they were sent.
// Call it before the handler returns.
func (s *Stream) Params() []byte { return s.params }

// Ended is closed when the peer has sent its last message.
func (s *Stream) Ended() <-chan struct{} { return s.ended }

// Local translates the peer's id of an open request to the one that the handler saw.
func (s *Stream) Local(id []byte) (jsonrpc2.ID, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	number, ok := s.byKey[string(Key(id))]
	return jsonrpc2.ID{Num: number}, ok
}

// Remote is the reverse of Local.
func (s *Stream) Remote(id jsonrpc2.ID) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request := s.open[id.Num]; request != nil {
		return request.ID
	}
	return nil
}

// Drop settles a request that gets no response.
func (s *Stream) Drop(id jsonrpc2.ID) error { return s.settle(id.Num, nil) }

// ReadObject implements [jsonrpc2.ObjectStream].
func (s *Stream) ReadObject(v any) error {
	for {
		for len(s.queue) == 0 {
			if s.readErr != nil {
				return s.finish()
			}
			s.fill()
		}
		next := s.queue[0]
		s.queue[0], s.queue, s.params = incoming{}, s.queue[1:], next.Params
		if next.Role != frame.Response {
			return json.Unmarshal(Request(s.number(next), string(next.Method), nil), v)
		}
		if json.Unmarshal(next.Raw, v) == nil || json.Unmarshal(Failure(next.ID, "the response is malformed"), v) == nil {
			return nil
		}
		s.unreadable(next.Raw)
	}
}

func (s *Stream) fill() {
	var lines []Line
	lines, s.readErr = s.in.Read()
	for _, line := range lines {
		if len(line.Messages) == 0 {
			if text := bytes.TrimSpace(line.Raw); len(text) > 0 {
				s.unreadable(text)
			}
			continue
		}
		var group *batch
		if IsBatch(line.Raw) {
			group = &batch{}
		}
		for _, m := range line.Messages {
			m.ID, m.Params = bytes.Clone(m.ID), bytes.Clone(m.Params) // these outlive the next read
			if group != nil && m.Role == frame.Request {
				group.unsettled++
			}
			s.queue = append(s.queue, incoming{m, group})
		}
	}
}

// number opens a request, and returns its local id. A notification has none.
func (s *Stream) number(request incoming) []byte {
	if request.Role != frame.Request {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.numbered++
	s.open[s.numbered], s.byKey[string(Key(request.ID))] = &request, s.numbered
	return strconv.AppendUint(nil, s.numbered, 10)
}

func (s *Stream) finish() error {
	close(s.ended)
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.open) > 0 && !s.closed {
		s.changed.Wait()
	}
	return io.EOF
}

// WriteObject implements [jsonrpc2.ObjectStream].
func (s *Stream) WriteObject(v any) error {
	message, err := v.(json.Marshaler).MarshalJSON()
	if err != nil {
		return err
	}
	if rawjson.Get(message, "method") != nil {
		s.writing.Lock()
		defer s.writing.Unlock()
		return s.writeLine(message)
	}
	number, err := strconv.ParseUint(string(rawjson.Get(message, "id")), 10, 64)
	if err != nil {
		return fmt.Errorf("reading a response's id: %w", err)
	}
	return s.settle(number, message)
}

func (s *Stream) settle(number uint64, response []byte) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	request := s.open[number]
	s.mu.Unlock()
	if request == nil {
		return nil
	}
	if response != nil {
		response = rawjson.Set(response, request.ID, "id")
	}
	if response = request.batch.collect(response); response != nil {
		err = s.writeLine(response)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, number)
	if key := string(Key(request.ID)); s.byKey[key] == number {
		delete(s.byKey, key)
	}
	s.changed.Broadcast()
	return err
}

// collect returns what is to be written now that one more request is settled.
func (b *batch) collect(response []byte) []byte {
	if b == nil {
		return response
	}
	if response != nil {
		b.responses = append(b.responses, response)
	}
	if b.unsettled--; b.unsettled > 0 || len(b.responses) == 0 {
		return nil
	}
	return rawjson.Array(b.responses)
}

func (s *Stream) writeLine(message []byte) error {
	_, err := s.out.Write(append(message, '\n'))
	return err
}

// Close implements [jsonrpc2.ObjectStream]. It leaves the reader and the writer open.
func (s *Stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.changed.Broadcast()
	return nil
}
