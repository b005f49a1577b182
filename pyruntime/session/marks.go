package session

import (
	"bytes"
	"io"
	"strconv"
)

// The kinds of record that a worker puts among its output. ../python/mcp_guard_channel.py writes them.
const (
	recordBegin      = 'B' // a cell's output follows
	recordReply      = 'R' // a part of the cell's reply
	recordDisplay    = 'D' // a part of a line of JSON that describes a displayed object
	recordEnd        = 'E' // the cell's output is complete
	recordBackground = 'T' // what a thread of an earlier cell printed
	plainOutput      = 0   // no record: what stands between them
)

// recordHeader is the size of a record's kind and length, which follow the mark.
const recordHeader = 4

// readRecords takes a worker's records out of one of its streams, until that ends or fails.
// The mark begins each record. It is random but for its first byte, which is in no UTF-8 text.
func readRecords(source io.Reader, mark []byte, take func(kind byte, data []byte)) {
	body := len(mark) + recordHeader
	buffer, held := make([]byte, 32<<10), 0 // What is held may be the start of a record.
	for {
		n, err := source.Read(buffer[held:])
		data := buffer[:held+n]
		for len(data) > 0 {
			if start := findMark(data, mark); start > 0 {
				take(plainOutput, data[:start])
				data = data[start:]
			}
			if len(data) < body {
				break
			}
			size, err := strconv.ParseUint(string(data[len(mark)+1:body]), 10, 16)
			if end := body + int(size); err != nil {
				take(plainOutput, mark)
				data = data[len(mark):]
			} else if end <= len(data) {
				take(data[len(mark)], data[body:end])
				data = data[end:]
			} else {
				break
			}
		}
		if held = copy(buffer, data); err != nil {
			take(plainOutput, buffer[:held])
			return
		}
	}
}

// findMark returns where the first mark begins, even if the data ends inside it, or else the data's length.
func findMark(data, mark []byte) int {
	if start := bytes.Index(data, mark); start >= 0 {
		return start
	}
	start := max(0, len(data)-len(mark)+1)
	for !bytes.HasPrefix(mark, data[start:]) {
		start++
	}
	return start
}
