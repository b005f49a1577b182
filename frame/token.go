package frame

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// stringBody consumes a key or a string, up to its closing quote if that has arrived.
func (p *parser) stringBody(buf []byte) stop {
	at := p.skipText(buf, p.pos)
	for at < len(buf) && buf[at] == '\\' {
		if p.escaped = true; at+1 < len(buf) && shortEscape[buf[at+1]] {
			at = p.skipText(buf, at+2)
			continue
		}
		if why := p.unicodeEscape(buf[at:]); why != running {
			p.pos = at
			return why
		}
		at = p.skipText(buf, at+len(`\u0000`))
	}
	switch p.pos = at; {
	case at == len(buf):
		return starved
	case buf[at] != '"':
		return failed
	}
	if p.pos++; p.state == inString {
		p.noteScalar(buf)
		return running
	}
	p.noteKey(buf)
	if p.state = wantColon; p.pos < len(buf) && buf[p.pos] == ':' {
		p.pos, p.state = p.pos+1, wantValue
	}
	return running
}

// beginString enters the string whose quote is at p.pos.
func (p *parser) beginString(buf []byte, state state) stop {
	p.token, p.pos, p.state, p.escaped = p.pos, p.pos+1, state, false
	return p.stringBody(buf)
}

// text decodes the short string that ends at p.pos.
func (p *parser) text(buf []byte) []byte {
	switch {
	case p.pos-p.token > longestKey:
		return nil
	case p.escaped || buf[p.token] != '"':
		return rawjson.Text(buf[p.token:p.pos])
	}
	return buf[p.token+1 : p.pos-1]
}

var shortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

func (p *parser) unicodeEscape(escape []byte) stop {
	if len(escape) < len(`\u0000`) {
		return starved // a frame that begins here is longer, so none waits for this
	}
	if escape[1] != 'u' || !isHex(escape[2]) || !isHex(escape[3]) || !isHex(escape[4]) || !isHex(escape[5]) {
		return failed
	}
	if escape[2]|0x20 == 'd' && escape[3] >= '8' { // a surrogate, perhaps a lone one
		p.unusual = true
	}
	return running
}

// skipText finds the next quote, backslash or control character, eight bytes at
// a time. While it has eight bytes in view, it passes over short escapes too.
func (p *parser) skipText(buf []byte, at int) int {
	for plain := 0; at+9 <= len(buf); {
		hits := specials(buf[at:])
		if hits == 0 {
			if at, plain = at+8, plain+1; plain == 8 {
				at += plainBlocks(buf[at:])
			}
			continue
		}
		if at += bits.TrailingZeros64(hits) / 8; buf[at] != '\\' || !shortEscape[buf[at+1]] {
			return at
		}
		at, plain, p.escaped = at+2, 0, true
	}
	for at < len(buf) && buf[at] >= ' ' && buf[at] != '"' && buf[at] != '\\' {
		at++
	}
	return at
}

// plainBlocks measures the blocks of 32 bytes at the start of b that hold no special byte.
func plainBlocks(b []byte) int {
	rest := b
	for len(rest) >= 32 && specials(rest)|specials(rest[8:])|specials(rest[16:])|specials(rest[24:]) == 0 {
		rest = rest[32:]
	}
	return len(b) - len(rest)
}

// specials sets the high bit of the first special byte among the next eight, and perhaps of later ones.
func specials(b []byte) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	word := binary.LittleEndian.Uint64(b)
	// Subtracting n from a byte below n borrows into its high bit. Flipping
	// bit 1 brings the quote, 0x22, next to the control characters.
	return (((word ^ ones*0x02) - ones*0x21) | ((word ^ ones*'\\') - ones)) &^ word & highs
}

var (
	literals  = [][]byte{[]byte("null"), []byte("true"), []byte("false")}
	nonFinite = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}
)

func (p *parser) literal(buf []byte) stop {
	rest := buf[p.pos:]
	for group, words := range [][][]byte{literals, nonFinite} {
		for _, word := range words {
			if bytes.HasPrefix(rest, word) {
				p.unusual = p.unusual || group > 0
				p.pos += len(word)
				p.noteScalar(buf)
				return running
			}
			if bytes.HasPrefix(word, rest) {
				return starved
			}
		}
	}
	return failed
}

type numberState uint8

const (
	numberStart numberState = iota
	afterMinus
	afterPoint
	afterE
	afterExponentSign
	// A number may end in the states from here on.
	afterZero
	inInteger
	inFraction
	inExponent
)

func (p *parser) numberBody(buf []byte) stop {
	for ; p.pos < len(buf); p.pos++ {
		if p.number >= inInteger && isDigit(buf[p.pos]) {
			continue
		}
		next, ok := p.number.next(buf[p.pos])
		if ok {
			p.number = next
			continue
		}
		if p.number < afterZero {
			return failed
		}
		p.noteScalar(buf)
		return running
	}
	return starved
}

func (n numberState) next(c byte) (numberState, bool) {
	switch {
	case c == '0' && n <= afterMinus:
		return afterZero, true
	case isDigit(c) && (n <= afterMinus || n == inInteger):
		return inInteger, true
	case isDigit(c) && (n == afterPoint || n == inFraction):
		return inFraction, true
	case isDigit(c):
		return inExponent, n != afterZero
	case c == '.':
		return afterPoint, n == afterZero || n == inInteger
	case c == 'e' || c == 'E':
		return afterE, n >= afterZero && n != inExponent
	case c == '-' && n == numberStart:
		return afterMinus, true
	}
	return afterExponentSign, n == afterE && (c == '-' || c == '+')
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isHex(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 6 }
