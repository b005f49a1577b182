package proxy

import (
	"context"
	"syscall"
	"time"
)

// lessonTime is how long a guard under --lazy lets a first start go on after its client has given up.
const lessonTime = 5 * time.Minute

// IsLearning reports whether a guard without a client stays only to finish a first start.
func (g *Guard) IsLearning() bool { return g.c.holds(g.c.isLearningLocked) && !g.c.mayKeep() }

func (c *connection) isLearningLocked() bool {
	return c.stack.Memory != nil && c.stack.Memory.IsLearning()
}

// finishLesson is for a client that leaves. It reports whether the server has yet to give what the next
// one needs to connect at once, and this process can stay for that.
func (c *connection) finishLesson(from *client) (isLearning bool) {
	if c.config.Shelf != nil && from.Release != nil && c.stopping.Err() == nil {
		c.Do(func() {
			c.stack.Memory.FinishLesson()
			isLearning = c.stack.Memory.IsLearning()
		})
	}
	return isLearning
}

// learnAlone parts with a client, and waits until the server has started, or another guard wants its place.
func (c *connection) learnAlone(from *client, signal syscall.Signal) {
	c.release(from, signal, func() string {
		return "the client has left before the server was ready; its start goes on, so that the next try connects at once (--lazy)"
	})
	ctx, cancel := context.WithTimeout(c.stopping, lessonTime)
	defer cancel()
	c.await(ctx, func() bool { return !c.isLearningLocked() })
	if c.config.Shelf.Flush(); ctx.Err() != nil {
		c.abort()
	}
}
