package ledger

import (
	"bytes"
	"fmt"

	"github.com/mcpguard/mcp-guard/internal/noise"
)

// quoteSize is how much of a frame goes to stderr if the client does not get it.
const quoteSize = 2000

// quoteFrame returns the start of a frame as a line.
func quoteFrame(data []byte) []byte {
	if len(data) <= quoteSize {
		return withNewline(data)
	}
	return appendSize(bytes.Clone(noise.Whole(data[:quoteSize])), len(data))
}

func appendSize(start []byte, size int) []byte {
	return fmt.Appendf(start, "... [%s%d bytes in all]\n", noise.Prefix, size)
}

// A lostFrame shortens a response that was too large or broken, which the scanner passes on as noise.
type lostFrame struct {
	expected bool // the next noise has it
	size     int  // so far, while the rest of its line is being left out
}

// shorten cuts the long lines of the noise that follows a loss, and leaves all other noise alone.
func (f *lostFrame) shorten(data []byte) (short []byte) {
	if !f.expected && f.size == 0 {
		return data
	}
	for line := range bytes.Lines(data) {
		switch {
		case f.size > 0:
			f.size += len(line)
		case f.expected && len(line) > quoteSize:
			short, f.size = append(short, noise.Whole(line[:quoteSize])...), len(line)
		default:
			short = append(short, line...)
		}
		if f.size > 0 && line[len(line)-1] == '\n' {
			short, f.size = appendSize(short, f.size-1), 0
		}
	}
	f.expected = false
	return short
}
