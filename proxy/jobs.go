package proxy

import (
	"context"
	"time"
)

const (
	// collectionWait is how long a guard whose server is gone stays for the results that nobody has seen.
	collectionWait = 10 * time.Minute
	// recordsWait is how long a guard waits for its disk before it parts with a client, or exits.
	recordsWait = 10 * time.Second
	// clientBacklog is how much may wait for the client before the server has to wait too.
	clientBacklog = 1 << 20
	// deafAfter is how long a client may take nothing before jobs go on without regard to it.
	deafAfter = time.Second
)

// stayForJobs keeps a guard without a server alive while a script's job runs, and for a while until each job is collected.
func (c *connection) stayForJobs() {
	for until := time.Now().Add(collectionWait); c.stack.Jobs != nil && time.Now().Before(until); {
		pending := c.config.Store.Pending()
		if !pending.Uncollected && !pending.Unsaved || c.isClientClosed() || !sleep(c.stopping, 100*time.Millisecond) {
			return
		}
		if pending.Unfinished || c.holds(c.stack.Jobs.HasUnfinished) {
			until = time.Now().Add(collectionWait)
		}
	}
}

// holds looks at a condition on the line.
func (c *connection) holds(condition func() bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return condition()
}

func (c *connection) closeJobs() {
	if c.stack.Jobs != nil {
		ctx, cancel := context.WithTimeout(context.Background(), recordsWait)
		defer cancel()
		c.config.Store.Close(ctx)
	}
}

// awaitRoomAtClient slows the server to the client's pace. It gives up on a client that takes nothing, and reports
// that, if a job would have to wait, or a timer that may make a job.
func (c *connection) awaitRoomAtClient() (isDeaf bool) {
	for client := c.client.Load(); client.Queued() >= clientBacklog; client = c.client.Load() {
		if client.StalledFor() > deafAfter && (c.ticks.Load() > 0 || c.holds(c.stack.Jobs.HasUnfinished)) {
			return true
		}
		client.WaitBelow(clientBacklog, hangupInterval)
	}
	return false
}
