package proxy

import (
	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/mcp"
)

// A processEnd is the last stage of the line. It writes to the server's process, and starts and stops it.
type processEnd struct {
	line.Link
	connection *connection
	starts     chan line.Message // gets one StartProcess or NoMoreProcesses after the end of each process
	batch      line.Batch
}

// FromClient carries out what has come all the way.
func (p *processEnd) FromClient(m line.Message) {
	s := p.connection.server
	switch {
	case m.Kind == line.StartProcess || m.Kind == line.NoMoreProcesses:
		p.starts <- m
	case s == nil:
	case m.Kind == line.StopProcess:
		s.process.Stop()
	case m.Kind == line.InputEnded:
		s.inputEnded.Store(true)
		s.stdin.End(s.closeStdin)
		p.connection.writer.toServer = s.stdin
	default:
		if m.Kind == line.Request {
			p.connection.armReaderWatchLocked(s, hungAfter)
		}
		if p.connection.config.Idle > 0 {
			s.noteHandshake(m.Method)
		}
		for _, part := range p.batch.Take(m).Framed(p.ClientUsesHeaders) {
			s.stdin.Add(part, mcp.LastingLine)
		}
		p.connection.writer.toServer = s.stdin
	}
}
