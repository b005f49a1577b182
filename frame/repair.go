package frame

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// A Repair is a set of the changes that a [Scanner] makes to frames.
type Repair uint8

// The repairs. Nothing else in a frame is rewritten.
const (
	ByteOrderMark Repair = 1 << iota // dropped
	Blanks                           // CRLF and blanks around the frame, dropped
	Headers                          // Content-Length and Content-Type, dropped
	Pretty                           // a frame on several lines, joined
	InvalidUTF8                      // replaced by U+FFFD
	LoneSurrogate                    // replaced by U+FFFD
	NonFinite                        // NaN or Infinity, left for QuoteNonFinite, as some clients read them
	NullOutcome                      // a null error beside a result, or the reverse, dropped
)

var repairNames = map[Repair]string{
	ByteOrderMark: "removed a byte order mark",
	Blanks:        "removed a carriage return or blanks around a frame",
	Headers:       "removed a Content-Length header",
	Pretty:        "joined a pretty-printed frame into one line",
	InvalidUTF8:   "replaced invalid UTF-8 with U+FFFD",
	LoneSurrogate: "replaced a lone surrogate escape with U+FFFD",
	NonFinite:     "turned NaN or Infinity into a string",
	NullOutcome:   "removed a null result or error that stood beside the other",
}

// All iterates over the single repairs in r.
func (r Repair) All() iter.Seq[Repair] {
	return func(yield func(Repair) bool) {
		for rest := r; rest != 0; rest &= rest - 1 {
			lowestBit := rest & -rest
			if !yield(lowestBit) {
				return
			}
		}
	}
}

// String says what was done.
func (r Repair) String() string {
	var names []string
	for one := range r.All() {
		names = append(names, repairNames[one])
	}
	return strings.Join(names, "; ")
}

// repair mends the inside of a frame. It copies the frame only if it changes.
func repair(frame []byte) ([]byte, Repair) {
	var made Repair
	apply := func(r Repair, mend func([]byte) []byte) {
		if mended := mend(frame); mended != nil {
			frame = mended
			made |= r
		}
	}
	apply(Pretty, joinLines)
	apply(InvalidUTF8, replaceInvalidUTF8)
	apply(LoneSurrogate, rawjson.MendSurrogates)
	for range nonFiniteNumbers(frame) {
		made |= NonFinite
		break
	}
	apply(NullOutcome, dropNullOutcomes)
	return frame, made
}

// Each of the functions below returns nil when it has nothing to mend.

func joinLines(frame []byte) []byte {
	if bytes.IndexByte(frame, '\n') < 0 && bytes.IndexByte(frame, '\r') < 0 {
		return nil
	}
	return rawjson.Compact(frame)
}

func replaceInvalidUTF8(frame []byte) []byte {
	if utf8.Valid(frame) {
		return nil
	}
	// Unlike ToValidUTF8, Map replaces each invalid byte, so the reader sees how much is missing.
	return bytes.Map(func(r rune) rune { return r }, frame)
}

func dropNullOutcomes(frame []byte) []byte {
	if !rawjson.IsArray(frame) {
		return dropNullOutcome(frame)
	}
	var elements [][]byte
	changed := false
	for element := range rawjson.Elements(frame) {
		if mended := dropNullOutcome(element); mended != nil {
			element = mended
			changed = true
		}
		elements = append(elements, element)
	}
	if !changed {
		return nil
	}
	return rawjson.Array(elements)
}

func dropNullOutcome(message []byte) []byte {
	result, failure := rawjson.Get(message, "result"), rawjson.Get(message, "error")
	switch {
	case result == nil || failure == nil:
		return nil
	case !rawjson.Present(failure):
		return rawjson.Delete(message, "error")
	case !rawjson.Present(result):
		return rawjson.Delete(message, "result")
	}
	return nil
}
