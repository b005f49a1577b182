package mcp

import (
	"bytes"
	"io"
)

const (
	// LongestLine is the size from which a client's line is passed in pieces, unread.
	LongestLine = 256 << 20

	smallBuffer = 64 << 10
	largeBuffer = 4 << 20 // a buffer past this size is given up after use
)

// A LineReader reads a client's stream.
type LineReader struct {
	source io.Reader
	buf    []byte
	taken  int
}

// NewLineReader returns a reader of source.
func NewLineReader(source io.Reader) *LineReader { return &LineReader{source: source} }

// Read reads once, and returns the lines that this completed, with their line
// ends. They are valid until the next call. An error comes with what is left.
func (r *LineReader) Read() ([]byte, error) {
	r.makeRoom()
	old := len(r.buf)
	n, err := r.source.Read(r.buf[old:cap(r.buf)])
	r.buf = r.buf[:old+n]
	if end := bytes.LastIndexByte(r.buf[old:], '\n'); end >= 0 {
		r.taken = old + end + 1
	}
	if err != nil || len(r.buf)-r.taken >= LongestLine {
		r.taken = len(r.buf)
	}
	return r.buf[:r.taken], err
}

func (r *LineReader) makeRoom() {
	kept, size := r.buf[r.taken:], cap(r.buf)
	switch {
	case size == 0, size > largeBuffer && len(kept) < smallBuffer:
		size = smallBuffer
	case len(kept) == size:
		size *= 4
	case r.taken == 0:
		return
	}
	if size != cap(r.buf) {
		r.buf = make([]byte, 0, size)
	}
	r.buf, r.taken = append(r.buf[:0], kept...), 0
}
