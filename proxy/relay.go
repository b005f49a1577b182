package proxy

import (
	"io"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/blocking"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/mcp"
)

const (
	// readAhead is how far the client may get ahead of the server. Reading on
	// lets the guard see an EOF, a cancellation or a call of an added tool.
	readAhead = 8 << 20
	// hangupInterval is how often a guard that has stopped reading looks whether the client is still there.
	hangupInterval = 50 * time.Millisecond
)

func (c *connection) relayClient() {
	limit := max(mcp.LongestLine, c.config.MaxFrame)
	dispatcher, reader := c.newDispatcher(), mcp.NewLineReader(blocking.Reader(c.config.Stdin), limit)
	for {
		if reader.Unfinished() > readAhead {
			c.awaitRoomForClient() // Two large lines are not held at once.
		}
		lines, err := reader.Read()
		if len(lines) > 0 {
			c.awaitRoomForClient()
			dispatcher.update(func(now time.Time) {
				for _, line := range lines {
					if line.TooLong {
						c.ledger.ClientLineTooLong(line.Messages, limit)
						c.freeMemoryAfter(limit)
						continue
					}
					if line.HasHeader {
						c.ledger.ClientUsesHeaders()
					}
					c.ledger.FromClient(line.Raw, line.Messages, now)
				}
			})
			c.freeMemoryAfter(len(lines[0].Raw))
		}
		if err != nil {
			close(c.clientClosed)
			dispatcher.update(func(time.Time) { c.ledger.ClientClosed() })
			return
		}
	}
}

// awaitRoomForClient waits while too much of the client's waits already, for a server to start or to read.
// Once the client has closed its side, no more can come than its pipe holds, so that is read at once.
func (c *connection) awaitRoomForClient() {
	for {
		c.mu.Lock()
		server, hasRoom := c.server, c.ledger.Backlog() < readAhead
		c.mu.Unlock()
		if hasRoom && (server == nil || server.stdin.waitBelow(readAhead, hangupInterval)) {
			return
		}
		if hasHungUp(c.config.Stdin) || c.aborted.Err() != nil {
			return
		}
		if !hasRoom {
			time.Sleep(hangupInterval)
		}
	}
}

// relayServer scans one source of frames: the server's stdout, or a private channel.
func (c *connection) relayServer(s *server, scanner *frame.Scanner, source ledger.Source) {
	dispatcher := c.newBlockingDispatcher()
	defer dispatcher.stream.End()
	for {
		events, err := scanner.Scan()
		if len(events) > 0 {
			size := 0
			dispatcher.update(func(now time.Time) {
				for i := range events {
					c.ledger.FromServer(&events[i], source, now)
					size = max(size, len(events[i].Data))
					s.sawFrame = s.sawFrame || events[i].Kind == frame.Frame
				}
			})
			c.freeMemoryAfter(size)
		}
		if err != nil {
			return
		}
	}
}

func (c *connection) relayStderr(source io.Reader) {
	dispatcher, buffer := c.newDispatcher(), make([]byte, 32<<10)
	defer dispatcher.stream.End()
	for {
		n, err := source.Read(buffer)
		dispatcher.update(func(now time.Time) { c.ledger.FromStderr(buffer[:n], now) })
		_, _ = dispatcher.stream.Write(buffer[:n])
		if err != nil {
			return
		}
	}
}
