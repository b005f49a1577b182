package proxy

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

const (
	// readAhead is how far the client may get ahead of the server. Reading on
	// lets the guard see an EOF, a cancellation or a call of the added tool.
	readAhead = 8 << 20
	// behindAfter is how long the server's output may go unread before the ledger is told.
	behindAfter = 20 * time.Millisecond
	// largeFrame is the size after which memory is given back to the system.
	largeFrame = 2 << 20
)

var errGraceOver = errors.New("the client closed the connection and the grace period ended")

// A connection carries out what the ledger decides.
type connection struct {
	config Config
	sink   *noise.Sink
	client *outbox
	tool   *outbox // nil without an added tool

	// stopping ends when the server is to be stopped and none may follow.
	stopping context.Context
	stop     context.CancelCauseFunc
	hurried  context.Context // the same, but not for the end of the grace period
	hurry    context.CancelFunc

	clientClosed chan struct{}
	changed      chan struct{} // signals input to the ledger while there is no server
	awaySince    atomic.Pointer[time.Time]
	tidy         *time.Timer

	mu     sync.Mutex
	ledger *ledger.Ledger
	server *server // nil between two
	timer  *time.Timer
	armed  time.Time // when the timer fires; zero if it does not
}

func newConnection(ctx context.Context, config Config, l *ledger.Ledger, sink *noise.Sink) *connection {
	c := &connection{config: config, ledger: l, sink: sink, clientClosed: make(chan struct{}), changed: make(chan struct{}, 1)}
	c.hurried, c.hurry = context.WithCancel(ctx)
	c.stopping, c.stop = context.WithCancelCause(c.hurried)
	c.client = newOutbox(config.Stdout, c.hurry)
	c.timer, c.tidy = time.AfterFunc(time.Hour, c.tick), time.AfterFunc(time.Hour, debug.FreeOSMemory)
	c.timer.Stop()
	c.tidy.Stop()
	return c
}

func (c *connection) tick() {
	c.courier(false).tell(func(now time.Time) {
		c.armed = time.Time{}
		away := c.awaySince.Load()
		c.ledger.Tick(now, away != nil && now.Sub(*away) > behindAfter)
	})
}

func (c *connection) relayClient() {
	courier, reader := c.courier(false), mcp.NewLineReader(c.config.Stdin)
	var server *server
	for {
		lines, err := reader.Read()
		if len(lines) > 0 {
			if server != nil {
				server.stdin.waitBelow(readAhead)
			}
			courier.tell(func(now time.Time) {
				server = c.server
				for _, line := range lines {
					c.ledger.FromClient(line.Raw, line.Messages, now)
				}
			})
			c.tidyAfter(len(lines[0].Raw))
		}
		if err != nil {
			close(c.clientClosed)
			courier.tell(func(time.Time) { c.ledger.ClientClosed() })
			return
		}
	}
}

// relayServer scans one source of frames: the server's stdout, or a private channel.
func (c *connection) relayServer(source io.Reader, pipeSize int) {
	courier, scanner := c.courier(true), frame.NewScanner(source, c.config.MaxFrame)
	defer courier.stream.End()
	for {
		events, err := scanner.Scan()
		if len(events) > 0 {
			size := 0
			courier.tell(func(now time.Time) {
				for i := range events {
					c.ledger.FromServer(&events[i], pipeSize, now)
					size = max(size, len(events[i].Data))
				}
				if !c.ledger.Deadline().IsZero() {
					c.awaySince.Store(new(now))
				}
			})
			c.awaySince.Store(nil)
			c.tidyAfter(size)
		}
		if err != nil {
			return
		}
	}
}

func (c *connection) relayStderr(source io.Reader) {
	courier, buffer := c.courier(false), make([]byte, 32<<10)
	defer courier.stream.End()
	for {
		n, err := source.Read(buffer)
		courier.tell(func(now time.Time) { c.ledger.FromStderr(buffer[:n], now) })
		_, _ = courier.stream.Write(buffer[:n])
		if err != nil {
			return
		}
	}
}

// tidyAfter gives memory back once large frames have stopped coming. An idle Go program keeps it for minutes.
func (c *connection) tidyAfter(size int) {
	if size >= largeFrame {
		c.tidy.Reset(500 * time.Millisecond)
	}
}
