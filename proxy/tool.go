package proxy

import (
	"context"
	"io"
	"time"

	"github.com/mcpguard/mcp-guard/internal/mcp"
)

// startTool starts the added tool's server, if there is one. It outlives
// restarts. The returned function ends its calls and waits for that.
func (c *connection) startTool() (stop func()) {
	if c.config.Tool == nil {
		return func() {}
	}
	requests, toTool := io.Pipe()
	fromTool, responses := io.Pipe()
	c.tool = newOutbox(toTool, func() {})
	ctx, cancel := context.WithCancel(c.hurried)
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.config.Tool.Serve(ctx, requests, responses)
	}()
	go c.relayTool(fromTool)
	return func() {
		cancel()
		_, _ = toTool.Close(), responses.Close()
		<-done
	}
}

func (c *connection) relayTool(source io.Reader) {
	courier, reader := c.courier(true), mcp.NewLineReader(source)
	for {
		lines, err := reader.Read()
		for _, line := range lines {
			courier.tell(func(now time.Time) {
				for _, m := range line.Messages {
					c.ledger.FromTool(m, now)
				}
			})
			c.tidyAfter(len(line.Raw))
		}
		if err != nil {
			return
		}
	}
}
