package check

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/mcp"
)

const (
	clientLimit = 10 << 20 // the size of frame at which the TypeScript clients close
	queuedLines = 1024
)

func (s *connection) startProcess() (*child.Process, error) {
	spec := child.Spec{Args: s.options.Command, Env: s.options.Env, Stdout: child.PacketPipe, IsLauncher: func() bool { return !s.sawFrame.Load() }}
	if s.variant.terminal {
		spec.Stdout = child.Terminal
	}
	process, err := child.Start(spec)
	if err != nil {
		return nil, err
	}
	lines := make(chan []byte, queuedLines)
	go s.feed(process, lines)
	s.update(func(now time.Time) {
		s.process, s.toServer = process, lines
		s.ledger.ServerStarted(now)
		if s.closing {
			process.Stop()
		}
	})
	return process, nil
}

// feed writes to the server on a goroutine of its own, as a write to a server that does not read never ends.
func (s *connection) feed(process *child.Process, lines <-chan []byte) {
	defer process.Stdin.Close()
	for {
		select {
		case line := <-lines:
			if line == nil {
				return
			}
			if s.variant.headers { // With no newline after the body, a server that reads lines cannot answer.
				line = bytes.TrimSpace(line)
				line = append(mcp.Header(len(line)), line...)
			}
			_, _ = process.Stdin.Write(line)
		case <-process.Exited():
			return
		}
	}
}

// supervise watches the server, and starts it again if the ledger asks for that, as the guard does.
func (s *connection) supervise(process *child.Process) {
	defer close(s.drained)
	for again := true; again; {
		s.watch(process)
		process.Wait()
		cause := "the server " + process.Exit().String()
		again = s.reportEnd(ledger.Ending{Cause: cause})
		if again {
			var err error
			process, err = s.startProcess()
			again = err == nil || s.reportEnd(ledger.Ending{Cause: err.Error(), Final: true})
		}
	}
}

func (s *connection) reportEnd(end ledger.Ending) (again bool) {
	s.update(func(now time.Time) {
		end.Final = end.Final || s.closing
		_, again = s.ledger.ServerEnded(end, now)
		s.hasEnded.Store(!again)
		if again {
			s.firstExit = end.Cause
		}
	})
	return again
}

// watch reads the server's output and ticks the ledger until the process has exited.
func (s *connection) watch(process *child.Process) {
	var readers sync.WaitGroup
	readers.Go(func() { s.scanStdout(process) })
	readers.Go(func() {
		defer process.Stderr.Close()
		_, _ = io.Copy(writerFunc(s.addStderr), process.Stderr)
	})
	ticks := time.Tick(10 * time.Millisecond)
	for running := true; running; {
		select {
		case <-ticks:
			readUpTo := time.Now()
			process.Stdout.CatchUp(context.Background())
			s.update(func(now time.Time) { s.ledger.Tick(now, readUpTo) })
		case <-process.Exited():
			running = false
		}
	}
	readers.Wait()
	// No more output can come, so move time on until the ledger holds nothing back.
	s.update(func(now time.Time) { s.ledger.Tick(now.Add(time.Hour), now.Add(time.Hour)) })
}

func (s *connection) addStderr(data []byte) {
	s.update(func(time.Time) {
		s.tail.Add(s.maskedStderr.Mask(data))
		s.sinceRequest.stderr = appendUpTo(s.sinceRequest.stderr, data, streamSize)
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// A lineCounter counts the newlines in each batch of packets.
type lineCounter struct {
	source   frame.PacketSource
	newlines int
}

func (c *lineCounter) ReadPackets() ([][]byte, error) {
	packets, err := c.source.ReadPackets()
	c.newlines = 0
	for _, packet := range packets {
		c.newlines += bytes.Count(packet, []byte("\n"))
	}
	return packets, err
}

func (s *connection) scanStdout(process *child.Process) {
	defer process.Stdout.Close()
	stdout, source := &lineCounter{source: process.Stdout}, ledger.Stdout
	if s.variant.terminal && runtime.GOOS == "linux" {
		source = ledger.Terminal
	}
	scanner := frame.NewPacketScanner(stdout, process.PageSize, s.options.MaxFrame)
	for err := error(nil); err == nil; {
		var events []frame.Event
		events, err = scanner.Scan()
		s.update(func(now time.Time) {
			s.findings.lineEnds += stdout.newlines
			for i := range events {
				s.inspect(&events[i])
				s.ledger.FromServer(&events[i], source, now)
			}
		})
	}
}

// inspect records the findings that the ledger does not report: repairs, noise and large frames.
func (s *connection) inspect(event *frame.Event) {
	for repair := range event.Repairs.All() {
		s.findings.add(repairKinds[repair], repair.String())
	}
	switch event.Kind {
	case frame.Noise:
		s.tail.Add(s.maskedStdout.Mask(event.Data))
		s.sinceRequest.stdout = appendUpTo(s.sinceRequest.stdout, event.Data, streamSize)
		s.findings.addNoise(event.Data)
	case frame.Frame:
		s.sawFrame.Store(true)
		s.findings.addFrame(event)
		if len(event.Data) > clientLimit {
			s.findings.add(largeFrame, fmt.Sprintf("a frame of %d bytes", len(event.Data)))
		}
	}
}
