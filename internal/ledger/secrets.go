package ledger

import (
	"strings"

	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// maskedStreams hides the secrets in a process's stdout and stderr.
type maskedStreams [2]*secret.Stream

func (s *maskedStreams) mask(masker *secret.Masker, from stream, data []byte) []byte {
	if s[from] == nil {
		s[from] = masker.Stream()
	}
	return s[from].Mask(data)
}

// flush passes on what was held back, once the process has ended.
func (s *maskedStreams) flush(take func(from stream, data []byte)) {
	for from, masked := range s {
		take(stream(from), masked.Flush())
	}
}

const (
	// excerptSize is how much of a faulty response an error quotes.
	excerptSize = 300
	// excerptMark parts a cause's own words from the excerpt at its end.
	excerptMark = "\x00"
)

// excerpt returns the start of some JSON, to end a cause. It is long enough to
// hold whole any secret that begins in the part which [requestTable.readable] keeps.
func excerpt(json []byte) string { return excerptMark + string(json[:min(len(json), 32<<10)]) }

// readable masks the excerpt in a cause, and then cuts it.
func (t *requestTable) readable(cause string) string {
	own, foreign, _ := strings.Cut(cause, excerptMark)
	return own + shorten(t.masker.Text(foreign))
}

func shorten(text string) string {
	if len(text) <= excerptSize {
		return text
	}
	return noise.First(text, excerptSize) + "..."
}
