package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/mcpguard/mcp-guard/internal/child/explain"
	"github.com/mcpguard/mcp-guard/internal/line"
)

const (
	// firstRequestWait is how long a guard without a server waits for a request
	// to answer, so that the user sees the cause in the client.
	firstRequestWait = 2 * time.Second
	// stallTimeout is how long a guard that is stopping waits for a client that takes nothing.
	stallTimeout = 3 * time.Second
	// abortTimeout is the same after a signal.
	abortTimeout = 500 * time.Millisecond
	// deafTimeout is how long a client that has closed stdin may take nothing before the grace runs on.
	deafTimeout = 30 * time.Second
	// graceStep is how often the grace looks whether the client is behind.
	graceStep = 20 * time.Millisecond
)

// run is the life of a connection.
func (c *connection) run() (status int) {
	go c.relayClient()
	go c.countGrace()
	done := make(chan struct{})
	defer close(done)
	go c.passOnSignals(done)

	if len(c.config.Command) == 0 {
		c.await(c.stopping, c.isClientClosed)
	} else {
		status = c.runServers()
		c.linger(firstRequestWait, func() bool { return c.stack.Calls.HeardRequest() || c.isClientClosed() })
		c.stayForJobs()
	}
	c.linger(c.config.Grace, c.stack.Calls.Idle) // for the calls of added tools
	if c.isClientClosed() {
		c.await(c.stopping, c.stack.Calls.Idle) // A slow client makes the grace longer.
	}
	var awaitTools func()
	c.Do(func() {
		c.stack.Calls.FailAll("the connection ended before the request was answered")
		awaitTools = c.stack.StopTools()
	})
	awaitTools()
	c.flushJobs()
	c.awaitUnlessStalled(c.client.flush)
	c.awaitUnlessStalled(c.sink.Flush)

	c.abort()
	c.timer.Stop()
	c.freeMemoryTimer.Stop()
	return status
}

// countGrace leaves out the time in which the client is behind, as the server then waits for it too.
func (c *connection) countGrace() {
	select {
	case <-c.clientClosed:
	case <-c.stopping.Done():
		return
	}
	taken, lastTook := c.client.progress(), time.Now()
	for left := c.config.Grace; left > 0; {
		began := time.Now()
		if !c.sleep(min(left, graceStep)) {
			return
		}
		isBehind := c.client.isBehind()
		if now := c.client.progress(); now != taken || !isBehind {
			taken, lastTook = now, time.Now()
		}
		if !isBehind || time.Since(lastTook) > deafTimeout {
			left -= time.Since(began)
		}
	}
	c.stop(errGraceOver)
}

// runServers runs the command each time that the line asks for it, and returns the last status.
func (c *connection) runServers() (status int) {
	for start, first := (line.Message{Kind: line.StartProcess}), true; start.Kind == line.StartProcess; first = false {
		status = c.runServer(start.NoHook, first)
		select {
		case start = <-c.process.starts:
		case <-c.stopping.Done():
			return status
		}
	}
	return status
}

func (c *connection) runServer(noHook, isFirst bool) (status int) {
	var end line.Ending
	s, err := c.startServer(noHook)
	if failure, ok := errors.AsType[*explain.StartError](err); ok {
		// Later, the file may be missing only while it is rebuilt.
		status, end = failure.Status, line.Ending{Cause: failure.Error(), Hint: failure.Hint, Final: isFirst}
	} else {
		end = c.awaitExit(s)
		status = s.process.Exit().Status
	}
	end.Final = end.Final || c.stopping.Err() != nil
	c.Do(func() {
		c.server = nil
		c.process.ToClient(line.Message{Kind: line.Ended, Ending: &end})
	})
	if s != nil {
		// This waits for its children, which may hold what the next server needs.
		if detached := s.process.Detached(); len(detached) > 0 {
			c.say(detached.String())
		}
	}
	return status
}

// sleep reports false if the guard began to stop meanwhile.
func (c *connection) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.stopping.Done():
		return false
	}
}

// linger waits, for a limited time and while the guard is not stopping, until a condition on the line holds.
func (c *connection) linger(limit time.Duration, condition func() bool) {
	ctx, cancel := context.WithTimeout(c.stopping, limit)
	defer cancel()
	c.await(ctx, condition)
}

// awaitUnlessStalled runs a wait that depends on the client, and gives up on it if the guard
// is stopping and the client takes nothing.
func (c *connection) awaitUnlessStalled(wait func()) {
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
		case <-time.After(stallTimeout):
			if c.stopping.Err() != nil && c.client.progress()+c.sink.Progress() == before {
				return
			}
		case <-c.aborted.Done():
			select {
			case <-done:
				return
			case <-time.After(abortTimeout):
				if c.client.progress()+c.sink.Progress() == before {
					return
				}
			}
		}
	}
}
