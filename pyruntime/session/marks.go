package session

import (
	"bytes"
	"strconv"
)

// The kinds of record that a worker puts among its output. ../python/mcp_guard_channel.py writes them.
const (
	recordBegin      = 'B' // a cell's output follows
	recordReply      = 'R' // a part of the cell's reply
	recordEnd        = 'E' // the cell's output is complete
	recordBackground = 'T' // what a thread of an earlier cell printed
)

// recordHeader is the size of a record's kind and length, which follow the mark.
const recordHeader = 4

// A recordSplitter takes a worker's records out of one of its streams.
type recordSplitter struct {
	// mark begins each record. It is random but for its first byte, which is in no UTF-8 text.
	mark     []byte
	onOutput func(data []byte)
	onRecord func(kind byte, data []byte)

	held []byte // may be the start of a record
}

func (s *recordSplitter) Write(data []byte) (int, error) {
	written := len(data)
	if len(s.held) > 0 {
		data = append(s.held, data...)
	}
	for {
		start := s.findMark(data)
		if start > 0 {
			s.onOutput(data[:start])
		}
		data = data[start:]
		body := len(s.mark) + recordHeader
		if len(data) < body {
			break
		}
		size, err := strconv.ParseUint(string(data[len(s.mark)+1:body]), 10, 16)
		if err != nil {
			s.onOutput(data[:len(s.mark)])
			data = data[len(s.mark):]
			continue
		}
		end := body + int(size)
		if len(data) < end {
			break
		}
		s.onRecord(data[len(s.mark)], data[body:end])
		data = data[end:]
	}
	s.held = bytes.Clone(data)
	return written, nil
}

// findMark returns where the first mark begins, even if the data ends inside it, or else the data's length.
func (s *recordSplitter) findMark(data []byte) int {
	start := bytes.Index(data, s.mark)
	if start >= 0 {
		return start
	}
	start = max(0, len(data)-len(s.mark)+1)
	for !bytes.HasPrefix(s.mark, data[start:]) {
		start++
	}
	return start
}

// finish passes on what was held when the stream has ended.
func (s *recordSplitter) finish() {
	if len(s.held) > 0 {
		s.onOutput(s.held)
	}
}
