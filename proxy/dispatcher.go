package proxy

import (
	"time"

	"github.com/mcpguard/mcp-guard/internal/journal"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

// A dispatcher is one goroutine's means to give the ledger input and carry out the result.
type dispatcher struct {
	*connection
	// blocksOnClient makes update wait until the client has taken what it caused. That
	// slows the source to the client's pace, and lets the source reuse its buffer afterwards.
	blocksOnClient bool
	stream         *noise.Stream

	// What is left to do once the lock is released.
	toClient, toServer, toTools bool
	toStderr                    []ledger.Action
}

// newDispatcher returns one that never waits for the client.
func (c *connection) newDispatcher() *dispatcher {
	return &dispatcher{connection: c, stream: c.sink.Stream()}
}

func (c *connection) newBlockingDispatcher() *dispatcher {
	d := c.newDispatcher()
	d.blocksOnClient = true
	return d
}

// update runs input with the ledger to itself, then carries out the actions.
// Nothing that can wait happens under the lock.
func (d *dispatcher) update(input func(now time.Time)) {
	d.mu.Lock()
	now := time.Now()
	input(now)
	server := d.server
	d.routeLocked(d.ledger.Actions())
	d.armTimerLocked(now)
	d.mu.Unlock()
	d.updated.Broadcast()

	if d.toServer {
		server.stdin.flushAsync()
	}
	if d.toTools {
		for _, tool := range d.tools {
			tool.flushAsync()
		}
	}
	if d.toClient && d.blocksOnClient {
		d.client.flush()
	} else if d.toClient {
		d.client.flushAsync()
	}
	d.toClient, d.toServer, d.toTools = false, false, false
	d.writeStderr()
}

// routeLocked puts each action in the queue of its peer, which fixes their order.
func (d *dispatcher) routeLocked(actions []ledger.Action) {
	for _, a := range actions {
		switch {
		case a.Verb == ledger.ToClient:
			// Only a blocking dispatcher's input is passed on to the client, so no other reuses these bytes.
			d.client.addLineNoCopy(a.Data, a.Start...)
			d.toClient = true
		case a.Verb == ledger.ToTool:
			d.tools[a.Tool].add(a.Data, newline)
			d.toTools = true
		case a.Verb == ledger.Divert || a.Verb == ledger.Say:
			d.toStderr = append(d.toStderr, a)
		case a.Verb == ledger.UseFiles:
			d.useFilesLocked(a.Work)
		case d.server == nil:
		case a.Verb == ledger.ToServer:
			d.server.stdin.addFromClient(a.Data)
			d.toServer = true
		case a.Verb == ledger.CloseServer:
			d.server.stdin.end(d.server.closeStdin)
			d.toServer = true
		case a.Verb == ledger.StopServer:
			d.server.process.Stop()
		}
	}
	clear(actions)
}

func (d *dispatcher) writeStderr() {
	for _, a := range d.toStderr {
		if a.Verb == ledger.Say {
			d.say(string(a.Data))
			continue
		}
		if a.Fault != ledger.Noise { // The ledger records noise itself. A frame holds results or arguments, which the log never keeps.
			d.journal.Note(journal.Guard, "diverted a frame: "+string(a.Fault))
		}
		_, _ = d.stream.Write(a.Data)
	}
	clear(d.toStderr)
	d.toStderr = d.toStderr[:0]
}
