package proxy

import (
	"errors"
	"time"

	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/ledger"
)

const (
	// firstRequestWait is how long a guard without a server waits for a request
	// to answer, so that the user sees the cause in the client.
	firstRequestWait = 2 * time.Second
	// stallPatience is how long a guard that is stopping waits for a client that takes nothing.
	stallPatience = 3 * time.Second
	// hurryPatience is how long it waits for any client after a signal.
	hurryPatience = 500 * time.Millisecond
)

// run is the life of a connection.
func (c *connection) run() (status int) {
	stopTool := c.startTool()
	go c.relayClient()
	go c.countGrace()

	status = c.runServers()
	c.awaitLedger(firstRequestWait, func() bool { return c.ledger.HeardRequest() || c.isClientClosed() })
	c.awaitLedger(c.config.Grace, c.ledger.Idle) // calls of the added tool
	c.courier(false).tell(func(time.Time) { c.ledger.FailAll("the connection ended before the request was answered") })
	stopTool()
	c.await(c.client.flush)
	c.await(c.sink.Flush)

	c.hurry()
	c.timer.Stop()
	c.tidy.Stop()
	return status
}

func (c *connection) countGrace() {
	select {
	case <-c.clientClosed:
		c.pause(c.config.Grace)
		c.stop(errGraceOver)
	case <-c.stopping.Done():
	}
}

// runServers runs the command until the ledger wants no restart, and returns the last status.
func (c *connection) runServers() (status int) {
	for first := true; ; first = false {
		var end ledger.Ending
		s, err := c.startServer()
		if failure, ok := errors.AsType[*child.StartError](err); ok {
			// Later, the file may be missing only while it is rebuilt.
			status, end = failure.Status, ledger.Ending{Cause: failure.Error(), Hint: failure.Hint, Final: first}
		} else {
			end = c.awaitExit(s)
			status = s.process.Exit().Status
		}
		end.Final = end.Final || c.stopping.Err() != nil

		var pause time.Duration
		var restart bool
		c.courier(false).tell(func(now time.Time) {
			c.server = nil
			pause, restart = c.ledger.ServerEnded(end, now)
		})
		if s != nil {
			s.process.Wait() // its children may hold what the next server needs
		}
		if !restart || !c.pause(pause) {
			return status
		}
	}
}

// pause reports false if the guard began to stop meanwhile.
func (c *connection) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.stopping.Done():
		return false
	}
}

// awaitLedger waits, while there is no server, until a condition on the ledger holds.
func (c *connection) awaitLedger(limit time.Duration, condition func() bool) {
	for timeout := time.After(limit); ; {
		c.mu.Lock()
		holds := condition()
		c.mu.Unlock()
		if holds {
			return
		}
		select {
		case <-c.changed:
		case <-timeout:
			return
		case <-c.stopping.Done():
			return
		}
	}
}

// await runs a wait that depends on the client, and gives up on it if the guard
// is stopping and the client takes nothing.
func (c *connection) await(wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait()
	}()
	for {
		before := c.client.progress() + c.sink.Progress()
		select {
		case <-done:
			return
		case <-time.After(stallPatience):
			if c.stopping.Err() != nil && c.client.progress()+c.sink.Progress() == before {
				return
			}
		case <-c.hurried.Done():
			select {
			case <-done:
			case <-time.After(hurryPatience):
			}
			return
		}
	}
}
