package proxy

import (
	"io"
	"os"
	"sync"

	"github.com/mcpguard/mcp-guard/internal/child"
)

const (
	// lendFrom is the size from which an outbox refers to lent bytes instead of copying them.
	lendFrom = 64 << 10
	// writeSize cuts up large writes, so that a slow reader can be told from a stalled one.
	writeSize = 256 << 10
)

// An outbox keeps the order of what goes to one peer. Adding never waits, so it
// can be done under the ledger's lock; the writing is done afterwards. Whoever
// may wait for the peer calls flush and writes on its own goroutine, which
// spares a hand-off. Whoever may not calls nudge.
type outbox struct {
	out    io.Writer
	try    func([]byte) int // if set, writes what it can without waiting
	broken func()           // called when a write fails; what follows is discarded

	mu             sync.Mutex
	changed        sync.Cond
	chunks         [][]byte
	buffer, spare  []byte // buffer comes after chunks
	added, written int64
	writing        bool
	draining       bool
	failed         bool
	grown          bool
	last           func() // called once all is written; nothing may be added after it is set
	ended          bool
}

func newOutbox(out io.Writer, broken func()) *outbox {
	o := &outbox{out: out, broken: broken}
	o.changed.L = &o.mu
	return o
}

// add queues a copy of data.
func (o *outbox) add(data ...[]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, part := range data {
		if !o.ended {
			o.buffer, o.added = append(o.buffer, part...), o.added+int64(len(part))
		}
	}
}

// lend queues data that stays unchanged until a flush has returned, and a newline.
func (o *outbox) lend(data []byte) {
	if len(data) < lendFrom {
		o.add(data, newline)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if pipe, ok := o.out.(*os.File); ok && !o.grown {
		// Not sooner: large pipes count against a quota that all the user's programs share.
		o.grown = true
		child.GrowPipe(pipe)
	}
	o.chunks = append(o.chunks, o.buffer, data)
	o.buffer, o.added = append(o.buffer[len(o.buffer):], '\n'), o.added+int64(len(data))+1
}

var newline = []byte("\n")

// end calls last once all that is queued has been written.
func (o *outbox) end(last func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended, o.last = true, last
}

// flush returns when all that was queued before is written.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.writeUpTo(o.added)
}

// nudge sees to it that all that is queued will be written, and does not wait.
func (o *outbox) nudge() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.draining {
		return
	}
	if o.try != nil && len(o.buffer) > 0 && !o.writing && len(o.chunks) == 0 {
		n := o.try(o.buffer)
		o.buffer, o.written = o.buffer[:copy(o.buffer, o.buffer[n:])], o.written+int64(n)
	}
	if o.written < o.added || o.last != nil {
		o.draining = true
		go o.drain()
	}
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.written < o.added {
		o.writeUpTo(o.added)
	}
	if o.last != nil {
		o.last()
	}
	o.draining, o.last = false, nil
}

// waitBelow waits until fewer than limit bytes are queued.
func (o *outbox) waitBelow(limit int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.added-o.written >= limit {
		o.changed.Wait()
	}
}

func (o *outbox) progress() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written
}

func (o *outbox) writeUpTo(target int64) {
	for o.written < target {
		if o.writing {
			o.changed.Wait()
			continue
		}
		chunks, buffer := o.chunks, o.buffer
		o.chunks, o.buffer, o.spare, o.writing = nil, o.spare[:0], nil, true
		for _, chunk := range chunks {
			o.write(chunk)
		}
		o.write(buffer)
		if o.writing = false; cap(buffer) <= 2*writeSize {
			o.spare = buffer
		}
		o.changed.Broadcast()
	}
}

// write is called with the lock, and gives it up meanwhile.
func (o *outbox) write(data []byte) {
	for len(data) > 0 {
		n := min(len(data), writeSize)
		if !o.failed {
			o.mu.Unlock()
			_, err := o.out.Write(data[:n])
			if err != nil {
				o.broken()
			}
			o.mu.Lock()
			o.failed = err != nil
		}
		data, o.written = data[n:], o.written+int64(n)
	}
}
