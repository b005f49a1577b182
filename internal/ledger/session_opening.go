package ledger

import (
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/output"
)

// longestOpening is how much of the client's first lines is kept for another try.
const longestOpening = 1 << 20

// An opening is the time before any server has taken the connection. A server that ends
// in it has done no work, so for two known causes it gets another try, even without --restart.
type opening struct {
	over   bool
	lines  []clientLine // what the current server was sent
	size   int
	output output.Tail

	sentDiscover, refusedDiscover bool
	retriedDiscover               bool
	withoutHook                   bool
}

func (o *opening) end() { o.over, o.lines, o.output = true, nil, output.Tail{} }

func (o *opening) sent(line clientLine) {
	if o.over {
		return
	}
	line, size := line.clone()
	o.lines, o.size = append(o.lines, line), o.size+size
	for _, part := range line.parts {
		o.sentDiscover = o.sentDiscover || part.call != nil && part.call.method == mcp.Discover
	}
	if o.size > longestOpening {
		o.end()
	}
}

func (o *opening) printed(data []byte) {
	if !o.over {
		o.output.Add(data)
	}
}

// heard takes a message from the server, and the call that it answers, if any.
// Some servers refuse server/discover before they exit on it.
func (o *opening) heard(answered *call, failed bool) {
	if answered != nil && answered.method == mcp.Discover && failed {
		o.refusedDiscover = true
	} else {
		o.end()
	}
}

func (o *opening) missedModule() bool {
	output := o.output.Since(0)
	return strings.Contains(output, "No module named") || strings.Contains(output, "ImportError")
}

// tryAgain reports whether a server that has ended gets another try. If so, the next is sent what this one was.
func (s *session) tryAgain(end Ending) bool {
	o := &s.opening
	sent := slices.DeleteFunc(slices.Collect(s.table.calls()), func(c *call) bool { return c.worker != atServer })
	switch {
	case o.over || end.Final || s.restarts.forcedBy != "":
		return false
	case end.SetPythonPath && !o.withoutHook && !o.refusedDiscover && o.missedModule():
		o.withoutHook = true
		s.out.say("the server missed a module, perhaps because isolation had set PYTHONPATH; starting it again without isolation\n" +
			"hint: to keep isolation, set PYTHONPATH in the client's configuration; to spare the first try, pass --no-isolate")
	case o.sentDiscover && !o.retriedDiscover && !s.clientClosed && !slices.ContainsFunc(sent, isMoreThanGreeting):
		o.retriedDiscover = true
		s.out.say(end.Cause + " after " + mcp.Discover + ", which it may not know; starting it again for the older handshake")
		s.refuseDiscover(sent)
	default:
		return false
	}
	for _, c := range sent {
		if c.client == noClient {
			s.table.fail(c, fromCrash, end.Cause)
		} else if c.worker == atServer {
			s.table.requeue(c)
		}
	}
	s.backlog, s.backlogSize = append(o.lines, s.backlog...), o.size+s.backlogSize
	o.lines, o.size, o.output, o.sentDiscover = nil, 0, output.Tail{}, false
	s.restarts.crashes = 0
	return true
}

func isMoreThanGreeting(c *call) bool {
	return c.client != noClient && c.method != mcp.Discover && c.method != mcp.Initialize
}

// refuseDiscover answers as a server of the handshake revisions should have, which makes a client send initialize.
func (s *session) refuseDiscover(calls []*call) {
	for _, c := range calls {
		if c.method == mcp.Discover {
			refusal := mcp.Error([]byte(c.id), mcp.CodeMethodNotFound, "Method not found")
			s.table.answer(c, reply{origin: fromFault, failed: true, raw: refusal})
		}
	}
}
