package frame

import (
	"bytes"
	"iter"

	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// QuoteNonFinite turns NaN, Infinity and -Infinity into strings, which Python's float and
// JavaScript's Number read back. It returns the frame itself if that has none of them.
func QuoteNonFinite(frame []byte) []byte {
	var quoted []byte
	copied := 0
	for at, word := range nonFiniteNumbers(frame) {
		quoted = append(append(quoted, frame[copied:at]...), '"')
		quoted = append(append(quoted, word...), '"')
		copied = at + len(word)
	}
	if quoted == nil {
		return frame
	}
	return append(quoted, frame[copied:]...)
}

// nonFiniteNumbers iterates over the offsets and spellings of those outside strings.
func nonFiniteNumbers(frame []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for at := 0; at < len(frame); at++ {
			switch frame[at] {
			case '"':
				at = rawjson.StringEnd(frame, at) - 1
			case 'N', 'I', '-':
				for _, word := range nonFinite {
					if !bytes.HasPrefix(frame[at:], word) {
						continue
					}
					if !yield(at, word) {
						return
					}
					at += len(word) - 1
					break
				}
			}
		}
	}
}
