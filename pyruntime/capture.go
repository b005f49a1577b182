package pyruntime

import (
	"io"
	"math"
	"sync"
	"time"

	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// A capture collects both streams of a script under one limit.
type capture struct {
	run       *run
	limit     int
	stop      func() // called for each write past the limit
	watchBars bool
	tell      func(data []byte, isStderr bool) // may be nil
	masks     [2]*secret.Stream                // of stdout and stderr; nil if nobody follows the output

	mu    sync.Mutex
	size  int
	meter progress.Meter
	bars  [2]progress.Reader // of stdout and stderr
}

func newCapture(j *job, r *run, request Request, stop func()) *capture {
	c := &capture{run: r, limit: j.maxOutput, stop: stop, watchBars: request.Report != nil, tell: request.Output}
	if c.watchBars || c.tell != nil {
		c.masks = [2]*secret.Stream{j.masker.Stream(), j.masker.Stream()}
	}
	if j.cutsOutput {
		c.limit = math.MaxInt
	}
	return c
}

func (c *capture) read(source io.ReadCloser, isStderr bool) {
	defer source.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := source.Read(buffer)
		c.add(buffer[:n], isStderr)
		if err != nil {
			return
		}
	}
}

// add takes the next bytes of one of the run's outputs.
func (c *capture) add(data []byte, isStderr bool) {
	into, stream := c.run.stdout, 0
	if isStderr {
		into, stream = c.run.stderr, 1
	}
	c.mu.Lock()
	kept := data[:min(len(data), c.limit-c.size)]
	c.size += len(kept)
	_, _ = into.Write(kept)
	if len(kept) < len(data) {
		c.run.overLimit = true
		c.stop()
	}
	c.mu.Unlock()
	c.show(c.masks[stream].Mask(kept), stream)
}

// finish is called when nothing more will be added.
func (c *capture) finish() {
	for stream, mask := range c.masks {
		c.show(mask.Flush(), stream)
	}
	c.run.stdout.finish(c.run.overLimit || c.run.timedOut)
	c.run.stderr.finish(c.run.overLimit || c.run.timedOut)
}

// show passes on masked output to those who follow the script. Only its result has the output as it was printed.
func (c *capture) show(masked []byte, stream int) {
	if c.watchBars {
		c.mu.Lock()
		c.bars[stream].Read(masked, c.meter.See)
		c.mu.Unlock()
	}
	if c.tell != nil && len(masked) > 0 {
		c.tell(masked, stream == 1)
	}
}

// reportBars has a goroutine of its own, so that a slow client does not hold up the script.
func (c *capture) reportBars(exited <-chan struct{}, report func(progress, total float64, message string)) {
	ticker := time.NewTicker(progress.Interval / 4)
	defer ticker.Stop()
	for {
		select {
		case <-exited:
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		due, ok := c.meter.Report(time.Now())
		c.mu.Unlock()
		if ok {
			report(due.Progress, due.Total, due.Message)
		}
	}
}
