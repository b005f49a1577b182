package proxy

import (
	"context"
	"time"
)

const (
	// collectionWait is how long a guard whose server is gone stays for the results that nobody has seen.
	collectionWait = 10 * time.Minute
	// lastFilesWait is how long a guard that is about to exit waits for its disk.
	lastFilesWait = 2 * time.Second
)

// stayForJobs keeps a guard without a server alive while a script's job runs, and for a while until each job is collected.
func (c *connection) stayForJobs() {
	for until := time.Now().Add(collectionWait); c.stack.Jobs != nil && time.Now().Before(until); {
		isUnfinished, isUncollected := c.stack.Jobs.Pending()
		if !isUncollected || c.isClientClosed() || !c.sleep(100*time.Millisecond) {
			return
		}
		if isUnfinished {
			until = time.Now().Add(collectionWait)
		}
	}
}

func (c *connection) flushJobs() {
	if c.stack.Jobs != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastFilesWait)
		defer cancel()
		c.stack.Jobs.Flush(ctx)
	}
}
