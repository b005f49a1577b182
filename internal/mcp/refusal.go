package mcp

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/mcpguard/mcp-guard/frame"
)

// edgeSize is how much of each end of a discarded line is searched for its id.
const edgeSize = 1024

// edgePatterns match the members with plain values at the start and at the end of a
// message, and one such member. They are compiled on first use, which spares every start the time.
var edgePatterns = sync.OnceValue(func() (patterns struct{ start, end, member *regexp.Regexp }) {
	const member = `\s*"(\w+)"\s*:\s*("(?:[^"\\]|\\.)*"|-?[0-9]+)\s*`
	patterns.start = regexp.MustCompile(`^\s*\{(?:` + member + `,)*\s*(?:"\w+")?`)
	patterns.end = regexp.MustCompile(`(?:,` + member + `)+\}\s*$`)
	patterns.member = regexp.MustCompile(member)
	return patterns
})

// A refusal follows a line that is being discarded, to learn whose id it had. Without
// an error under that id the Python SDK's client, which has no timeout by default, waits for ever.
type refusal struct {
	members  []byte // the plain members at its edges, so far
	end      []byte
	begun    bool
	reported bool
}

// see takes the next part of the line. Once, as soon as it can, it returns the role and the id of the message.
func (r *refusal) see(part []byte, complete bool) []frame.Message {
	patterns := edgePatterns()
	if !r.begun {
		r.begun = true
		r.members = bytes.Clone(patterns.start.Find(part[:min(len(part), edgeSize)]))
	} else if !complete {
		r.keepEnd(part)
		return nil
	}
	r.keepEnd(part)
	if complete {
		r.members = append(r.members, patterns.end.Find(r.end)...)
	}
	m := frame.Message{Role: frame.Request}
	if bytes.Contains(r.members, []byte(`"result"`)) || bytes.Contains(r.members, []byte(`"error"`)) {
		m.Role = frame.Response
	}
	for _, member := range patterns.member.FindAllSubmatch(r.members, -1) {
		if string(member[1]) == "id" {
			m.ID = member[2]
		}
	}
	if m.ID == nil || r.reported {
		return nil
	}
	r.reported = true
	return []frame.Message{m}
}

func (r *refusal) keepEnd(part []byte) {
	r.end = append(r.end, part[max(0, len(part)-edgeSize):]...)
	r.end = r.end[max(0, len(r.end)-edgeSize):]
}
