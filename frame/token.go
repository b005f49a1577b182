package frame

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// stringBody consumes a key or a string, up to its closing quote if that has arrived.
func (p *parser) stringBody(buf []byte) stop {
	at := p.pos
	for {
		at = nextSpecial(buf, at)
		if at+1 < len(buf) && buf[at] == '\\' && shortEscape[buf[at+1]] {
			at += 2
			continue
		}
		p.pos = at
		switch {
		case at == len(buf):
			return starved
		case buf[at] == '\\':
			if why := p.unicodeEscape(buf[at:]); why != running {
				return why
			}
			at += len(`\u0000`)
			continue
		case buf[at] != '"':
			return failed
		}
		p.pos++
		if p.state == inKey {
			p.noteKey(buf)
			p.state = wantColon
		} else {
			p.noteScalar(buf)
		}
		return running
	}
}

var shortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

func (p *parser) unicodeEscape(escape []byte) stop {
	for i := 1; i < len(`\u0000`); i++ {
		switch {
		case i == len(escape):
			return starved
		case i == 1 && escape[i] != 'u', i > 1 && !isHex(escape[i]):
			return failed
		}
	}
	if escape[2]|0x20 == 'd' && escape[3] >= '8' { // a surrogate, perhaps a lone one
		p.unusual = true
	}
	return running
}

// nextSpecial finds the next quote, backslash or control character, eight bytes at a time.
func nextSpecial(buf []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(buf); at += 8 {
		word := binary.LittleEndian.Uint64(buf[at:])
		// Subtracting n from a byte below n borrows into its high bit. Flipping
		// bit 1 brings the quote, 0x22, next to the control characters.
		borrows := ((word ^ ones*0x02) - ones*0x21) | ((word ^ ones*'\\') - ones)
		if hits := borrows &^ word & highs; hits != 0 {
			return at + bits.TrailingZeros64(hits)/8
		}
	}
	for at < len(buf) && buf[at] >= ' ' && buf[at] != '"' && buf[at] != '\\' {
		at++
	}
	return at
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

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
