package mcp

import (
	"bytes"
	"io"
	"runtime"

	"github.com/mcpguard/mcp-guard/frame"
)

// LongestLine is the usual limit on a client's line.
const LongestLine = 256 << 20

// LastingLine is the size from which a [LineReader] never overwrites a line, so that it can be kept without a copy.
const LastingLine = 4 << 20

const smallBuffer = 64 << 10

// A LineReader reads a client's stream.
type LineReader struct {
	source   io.Reader
	limit    int
	buf      []byte
	taken    int // how many bytes of buf have been returned as lines
	searched int // how many bytes after those are known to hold no newline
	refusal  *refusal

	lines    []Line
	messages []frame.Message
}

// A Line is a line with its line end, or a body with its Content-Length header.
// It has no messages if it is not a frame.
type Line struct {
	Raw       []byte
	Messages  []frame.Message
	HasHeader bool
	// TooLong marks a line that was discarded, and so has no Raw. It is reported at the limit,
	// and again at its end if only that tells its id. Its one message, if any, has only a role and an id.
	TooLong bool
	Limit   int // the one that it passed
}

// NewLineReader returns a reader of source that discards lines of more than limit bytes.
func NewLineReader(source io.Reader, limit int) *LineReader {
	return &LineReader{source: source, limit: limit}
}

// Read reads once, and returns the lines that this completed. They are valid
// until the next call, but see [LastingLine]. An error comes with what is left.
func (r *LineReader) Read() ([]Line, error) {
	clear(r.lines)
	clear(r.messages)
	r.lines, r.messages = r.lines[:0], r.messages[:0]
	r.makeRoom()
	n, err := r.source.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
	for goesOn := true; goesOn && r.taken < len(r.buf); {
		goesOn = r.next(err != nil)
	}
	return r.lines, err
}

// next takes one line, or reports false if that needs more input.
func (r *LineReader) next(atEOF bool) bool {
	rest := r.buf[r.taken:]
	if r.refusal == nil && rest[0]|0x20 == 'c' {
		header, body := measureHeader(rest, r.limit)
		switch {
		case header > 0 && header+body <= len(rest):
			r.take(header+body, header)
			return true
		case header != notAHeader && !atEOF:
			return false
		}
	}
	size := len(rest)
	newline := bytes.IndexByte(rest[r.searched:], '\n')
	if newline >= 0 {
		size = r.searched + newline + 1
	}
	complete := newline >= 0 || atEOF
	switch {
	case r.refusal != nil || size > r.limit:
		r.discard(rest[:size], complete)
	case complete:
		r.take(size, 0)
	default:
		r.searched = size
		return false
	}
	return true
}

func (r *LineReader) take(size, header int) {
	line, first := r.buf[r.taken:r.taken+size], len(r.messages)
	r.messages, _ = frame.Parse(r.messages, line[header:])
	r.lines = append(r.lines, Line{Raw: line, Messages: r.messages[first:], HasHeader: header > 0})
	r.taken, r.searched = r.taken+size, 0
}

func (r *LineReader) discard(part []byte, complete bool) {
	r.taken, r.searched = r.taken+len(part), 0
	isFirst := r.refusal == nil
	if isFirst {
		r.refusal = &refusal{}
	}
	if messages := r.refusal.see(part, complete); isFirst || messages != nil {
		r.lines = append(r.lines, Line{Messages: messages, TooLong: true, Limit: r.limit})
	}
	if complete {
		r.refusal = nil
	}
}

// Unfinished returns how much of the next line has been read.
func (r *LineReader) Unfinished() int { return len(r.buf) - r.taken }

func (r *LineReader) makeRoom() {
	kept := r.buf[r.taken:]
	size := cap(r.buf)
	switch {
	case size == 0, size >= LastingLine && r.taken > 0:
		size = len(kept) + smallBuffer
	case len(kept) == size:
		// Small buffers grow fourfold, which copies least. Large ones grow gently, as one large allocation ends a Go program under ulimit -v.
		for size = smallBuffer; size <= len(kept); {
			size = min(4*size, 2*size+16<<20)
		}
		size = min(size, r.limit+smallBuffer)
	case r.taken > 0:
		r.buf, r.taken = append(r.buf[:0], kept...), 0
		return
	default:
		return
	}
	if size > 8*LastingLine {
		runtime.GC() // Under ulimit -v there is room for this buffer only where earlier ones were.
	}
	r.buf, r.taken = append(make([]byte, 0, size), kept...), 0
}
