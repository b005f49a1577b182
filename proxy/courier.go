package proxy

import (
	"time"

	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

// A courier is one goroutine's means to give the ledger input and carry out the result.
type courier struct {
	*connection
	// patient couriers wait for the client, which slows their source.
	patient bool
	stream  *noise.Stream
	stderr  []ledger.Action
}

func (c *connection) courier(patient bool) *courier {
	return &courier{connection: c, patient: patient, stream: c.sink.Stream()}
}

// tell runs input with the ledger to itself. Nothing that can wait happens under the lock.
func (c *courier) tell(input func(now time.Time)) {
	c.mu.Lock()
	now := time.Now()
	input(now)
	server := c.server
	toClient, toServer, toTool := c.sort(c.ledger.Actions())
	if deadline := c.ledger.Deadline(); !deadline.IsZero() && (c.armed.IsZero() || deadline.Before(c.armed)) {
		c.armed = deadline
		c.timer.Reset(deadline.Sub(now))
	}
	c.mu.Unlock()

	if toServer {
		server.stdin.nudge()
	}
	if toTool {
		c.tool.nudge()
	}
	if toClient && c.patient {
		c.client.flush()
	} else if toClient {
		c.client.nudge()
	}
	c.writeStderr()
	if server == nil {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
}

// sort puts each action in its queue, and tells which queues it touched.
func (c *courier) sort(actions []ledger.Action) (toClient, toServer, toTool bool) {
	for _, a := range actions {
		switch {
		case a.Verb == ledger.ToClient:
			c.client.lend(a.Data) // input that is reused comes only from patient couriers
			toClient = true
		case a.Verb == ledger.ToTool:
			c.tool.add(a.Data, newline)
			toTool = true
		case a.Verb == ledger.Divert || a.Verb == ledger.Say:
			c.stderr = append(c.stderr, a)
		case c.server == nil:
		case a.Verb == ledger.ToServer:
			c.server.stdin.add(a.Data)
			toServer = true
		case a.Verb == ledger.CloseServer:
			c.server.stdin.end(c.server.closeStdin)
			toServer = true
		case a.Verb == ledger.StopServer:
			c.server.process.Stop()
		}
	}
	clear(actions)
	return toClient, toServer, toTool
}

func (c *courier) writeStderr() {
	for _, a := range c.stderr {
		if a.Verb == ledger.Say {
			c.sink.Say(string(a.Data))
		} else {
			_, _ = c.stream.Write(a.Data)
		}
	}
	clear(c.stderr)
	c.stderr = c.stderr[:0]
}
