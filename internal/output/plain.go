package output

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain turns terminal output into valid UTF-8 text. Of a line that was redrawn
// it keeps the last state. Escape sequences and control characters are removed.
func Plain(output []byte) string {
	var text strings.Builder
	text.Grow(len(output))
	var shown, candidate []byte
	for line := range bytes.Lines(output) {
		shown = shown[:0]
		for state := range bytes.SplitSeq(line, []byte("\r")) {
			candidate = appendVisible(candidate[:0], state)
			if len(shown) == 0 || len(bytes.TrimSpace(candidate)) > 0 {
				shown, candidate = candidate, shown
			}
		}
		text.Write(shown)
		if line[len(line)-1] == '\n' {
			text.WriteByte('\n')
		}
	}
	return text.String()
}

func appendVisible(out, raw []byte) []byte {
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		switch {
		case r == '\x1b':
			size = escapeLength(raw)
		case r == '\b':
			_, last := utf8.DecodeLastRune(out)
			out = out[:len(out)-last]
		case r == '\t' || !unicode.IsControl(r):
			out = utf8.AppendRune(out, r)
		}
		raw = raw[size:]
	}
	return out
}

// escapeLength measures the escape sequence at the start of raw, by ECMA-48.
func escapeLength(raw []byte) int {
	if len(raw) < 2 {
		return 1
	}
	at := 1
	lastInner := byte('/') // the highest byte that continues the sequence; a higher one ends it
	switch raw[1] {
	case ']', 'P', '_', '^': // a string, up to a bell or the next escape
		if end := bytes.IndexAny(raw[2:], "\a\x1b"); end >= 0 {
			return 2 + end
		}
		return 2
	case '[':
		at = 2
		lastInner = '?'
	}
	for at < len(raw) && ' ' <= raw[at] && raw[at] <= lastInner {
		at++
	}
	if at < len(raw) && lastInner < raw[at] && raw[at] <= '~' {
		at++
	}
	return at
}
