package proxy

import (
	"io"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/blocking"
	"github.com/mcpguard/mcp-guard/internal/line"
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
	writer, reader := c.newWriter(), mcp.NewLineReader(blocking.Reader(c.config.Stdin), limit)
	for {
		if reader.Unfinished() > readAhead {
			c.awaitRoomForClient() // Two large lines are not held at once.
		}
		lines, err := reader.Read()
		if len(lines) > 0 {
			c.awaitRoomForClient()
			writer.do(func() {
				for i := range lines {
					c.stack.Client.Read(&lines[i])
				}
			})
			c.freeMemoryAfter(max(len(lines[0].Raw), lines[0].Limit))
		}
		if err != nil {
			close(c.clientClosed)
			writer.do(func() { c.stack.Client.ToServer(line.Message{Kind: line.InputEnded}) })
			return
		}
	}
}

// awaitRoomForClient waits while too much of the client's waits already, for a server to start or to read.
// Once the client has closed its side, no more can come than its pipe holds, so that is read at once.
func (c *connection) awaitRoomForClient() {
	for {
		c.mu.Lock()
		server, hasRoom := c.server, c.stack.Backlog < readAhead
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
func (c *connection) relayServer(s *server, scanner *frame.Scanner, source line.Source) {
	writer := c.newWriter()
	writer.waitsForClient = true
	defer writer.stream.End()
	for {
		events, err := scanner.Scan()
		if len(events) > 0 {
			size := 0
			writer.do(func() {
				for i := range events {
					c.process.ToClient(line.Message{Kind: line.Scanned, Source: source, Event: &events[i]})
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
	writer, buffer := c.newWriter(), make([]byte, 32<<10)
	defer writer.stream.End()
	for {
		n, err := source.Read(buffer)
		writer.do(func() { c.process.ToClient(line.Message{Kind: line.Output, Source: line.Stderr, Raw: buffer[:n]}) })
		_, _ = writer.stream.Write(buffer[:n])
		if err != nil {
			return
		}
	}
}
