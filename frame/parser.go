package frame

import (
	"math"
	"sync"
)

// A parser validates one JSON object or array as its bytes arrive. It judges
// every level on the way, so that no byte is parsed twice when the outer value
// fails and an inner one is a frame.
type parser struct {
	pos     int  // the next byte
	token   int  // where the current string or number began
	escaped bool // the current string has an escape
	state   state
	number  numberState
	member  member // the key whose value comes next
	stack   []level
	last    level // the level that closed last
	viable  int   // no level below this index can become a frame

	lineStart int  // after the last newline between tokens
	indented  bool // that line began with a blank
	unusual   bool // saw something that may need a repair
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

type state uint8

const (
	wantValue state = iota
	wantValueOrClose
	wantKey
	wantKeyOrClose
	wantColon
	afterValue
	inKey
	inString
	inNumber
)

// A stop is the reason why run returned.
type stop uint8

const (
	running stop = iota
	starved      // the input ended
	failed       // the byte at pos is not JSON
	closed       // p.last is the outermost level, a frame, or holds one
	tooDeep      // the stack is full
)

// begin prepares for a value whose bracket is at pos.
func (p *parser) begin(pos int) {
	*p = parser{pos: pos, stack: p.stack[:0], lineStart: math.MinInt / 2}
}

func (p *parser) run(buf []byte) stop {
	for p.pos < len(buf) {
		var why stop
		switch c := buf[p.pos]; {
		case p.state == inKey || p.state == inString:
			why = p.stringBody(buf)
		case p.state == inNumber:
			why = p.numberBody(buf)
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			p.space(c)
		default:
			why = p.punctuation(buf, c)
		}
		if why != running {
			return why
		}
	}
	return starved
}

func (p *parser) space(c byte) {
	switch {
	case c == '\n':
		p.lineStart, p.indented, p.unusual = p.pos+1, false, true
	case c == '\r':
		p.unusual = true
	case p.pos == p.lineStart:
		p.indented = true
	}
	p.pos++
}

func (p *parser) punctuation(buf []byte, c byte) stop {
	switch p.state {
	case afterValue:
		object := p.stack[len(p.stack)-1].has(isObject)
		switch {
		case c == ',' && object:
			p.state = wantKey
		case c == ',':
			p.state = wantValue
		case c == '}' && object, c == ']' && !object:
			return p.close()
		default:
			return failed
		}
	case wantColon:
		if c != ':' {
			return failed
		}
		p.state = wantValue
	case wantKey, wantKeyOrClose:
		if c == '}' && p.state == wantKeyOrClose {
			return p.close()
		}
		if c != '"' {
			return failed
		}
		return p.beginString(buf, inKey)
	default:
		if c == ']' && p.state == wantValueOrClose {
			return p.close()
		}
		return p.value(buf, c)
	}
	p.pos++
	return running
}

func (p *parser) value(buf []byte, c byte) stop {
	if len(p.stack) > 0 {
		p.noteValueStart(c)
	}
	p.token = p.pos
	switch {
	case c == '"':
		return p.beginString(buf, inString)
	case c == '{' || c == '[':
		return p.open(c)
	case c == '-' && p.pos+1 == len(buf):
		return starved
	case isDigit(c) || c == '-' && buf[p.pos+1] != 'I':
		p.state, p.number = inNumber, numberStart
		return p.numberBody(buf)
	}
	return p.literal(buf)
}

func (p *parser) open(bracket byte) stop {
	if len(p.stack) == 2*maxDepth {
		return tooDeep
	}
	l := level{start: p.pos}
	p.state, p.member = wantValueOrClose, otherMember
	if bracket == '{' {
		l.marks, p.state = isObject, wantKeyOrClose
	}
	p.stack = append(p.stack, l)
	p.pos++
	return running
}

func (p *parser) close() stop {
	depth := len(p.stack) - 1
	p.last, p.stack = p.stack[depth], p.stack[:depth]
	p.viable = min(p.viable, depth)
	p.state = afterValue
	p.pos++
	if depth == 0 || p.last.isFrame() {
		return closed
	}
	if parent := &p.stack[depth-1]; !parent.has(isObject) {
		parent.marks |= spoiled
	}
	if p.last.has(holdsFrame) {
		return closed
	}
	return running
}

// shift follows the buffer when its first n bytes are dropped.
func (p *parser) shift(n int) {
	p.pos -= n
	p.token -= n
	p.lineStart -= n
	p.last.shift(n)
	for i := range p.stack {
		p.stack[i].shift(n)
	}
}
