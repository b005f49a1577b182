package check

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/output"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

const (
	// settleTime is the pause after each phase. It lets output that comes just
	// after a response count for the same phase.
	settleTime  = 100 * time.Millisecond
	exitTimeout = 5 * time.Second
)

// A variant is how a further start of the server differs from the first.
type variant struct {
	phase    string // the one phase of all that happens in it
	terminal bool   // stdout is a terminal, as under --pty
	headers  bool   // requests are framed with Content-Length
}

// A connection leads through a ledger to the server under test.
type connection struct {
	options      Options
	variant      variant
	secrets      *secret.Masker
	conn         *jsonrpc2.Conn
	lastID       uint64
	lastReplies  <-chan reply  // set while the last request is unanswered
	fatalFinding *Finding      // the finding that ended the check early, if any
	sawFrame     atomic.Bool   // the server has written a frame
	hasEnded     atomic.Bool   // the server has exited, and the ledger has asked for no other
	drained      chan struct{} // closed after that, when the ledger has answered every request

	mu           sync.Mutex // guards the fields below
	ledger       *ledger.Ledger
	process      *child.Process
	toServer     chan []byte // the lines for the current process; nil closes its stdin
	toClient     *io.PipeWriter
	closing      bool
	firstExit    string      // how the first process ended, if the ledger had a second started
	tail         output.Tail // of what the two streams below have let through
	maskedStdout *secret.Stream
	maskedStderr *secret.Stream
	sinceRequest streams
	findings     findings
}

func newConnection(options Options, v variant) *connection {
	s := &connection{options: options, variant: v, secrets: options.Masker(), drained: make(chan struct{})}
	s.ledger = ledger.New(ledger.Config{MaxFrame: options.MaxFrame})
	s.maskedStdout, s.maskedStderr = s.secrets.Stream(), s.secrets.Stream()
	s.findings = findings{secrets: s.secrets, failures: map[string]string{}}
	if v.phase == "" {
		s.beginPhase(startup)
	} else {
		s.beginPhase(v.phase)
	}
	return s
}

func (s *connection) start() bool {
	process, err := s.startProcess()
	if failure, ok := errors.AsType[*child.StartError](err); ok {
		name := s.options.Command[0] // The error was masked without the entry's variables.
		s.fatalFinding = s.addFinding(cannotStart, strings.Replace(failure.Error(), strconv.Quote(name), strconv.Quote(s.secrets.Text(name)), 1))
		s.overrideFix(failure.Hint)
		return false
	}
	var fromServer io.Reader
	fromServer, s.toClient = io.Pipe()
	s.conn = jsonrpc2.NewConn(context.Background(), mcp.NewStream(fromServer, s, func([]byte) {}),
		jsonrpc2.AsyncHandler(jsonrpc2.HandlerWithError(answerServer)), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	go s.supervise(process)
	return true
}

func answerServer(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	if request.Method == mcp.Ping {
		return object{}, nil
	}
	return nil, &jsonrpc2.Error{Code: mcp.CodeMethodNotFound, Message: "mcp-guard check offers no " + request.Method}
}

func (s *connection) nextPhase(phase string) {
	if s.variant.phase == "" {
		time.Sleep(settleTime)
		s.beginPhase(phase)
	}
}

func (s *connection) beginPhase(phase string) {
	s.update(func(time.Time) { s.findings.beginPhase(phase) })
	if s.options.OnPhase != nil {
		s.options.OnPhase(phase)
	}
}

// addFinding takes a text in which all that came from the server is masked.
func (s *connection) addFinding(k kind, text string) *Finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.findings.add(k, text)
}

// failPhase records that the ledger did not give the client the server's answer.
func (s *connection) failPhase(outcome string) {
	s.update(func(time.Time) { s.findings.failures[s.findings.phase] = outcome })
}

// overrideFix replaces the general fix of the fatal finding with advice for this case, unless that is empty.
func (s *connection) overrideFix(advice string) {
	if advice != "" {
		s.fatalFinding.Fix = advice
	}
}

// recordExit is for a server that has ended.
func (s *connection) recordExit() {
	<-s.drained
	exit := s.process.Exit()
	s.fatalFinding = s.addFinding(died, "the server "+exit.String())
	s.overrideFix(exit.Hint())
	s.failPhase("the server ended")
}

// shutDown ends the first connection. What the server had buffered comes out now.
func (s *connection) shutDown(ctx context.Context) {
	time.Sleep(settleTime)
	if !s.hasEnded.Load() {
		s.beginPhase(shutdown)
		if s.fatalFinding != nil { // What comes out now may be the answer that was missed.
			s.failPhase("the client got no usable answer")
		}
	} else if s.fatalFinding == nil {
		s.recordExit()
	}
	if !s.close(ctx, min(exitTimeout, s.options.Timeout)) && s.fatalFinding == nil {
		s.addFinding(lingers, "still running after its stdin was closed")
	}
}

// close closes stdin as a client does, and then ends the server as the guard does.
// It reports whether the server exited by itself within the grace.
func (s *connection) close(ctx context.Context, grace time.Duration) (exited bool) {
	s.update(func(time.Time) {
		s.closing = true
		s.queueLocked(nil)
	})
	select {
	case <-s.drained:
		exited = true
	case <-ctx.Done():
	case <-time.After(grace):
	}
	s.update(func(time.Time) { s.process.Stop() })
	<-s.drained
	// The connection closes when it has read to the end, so no reply is lost.
	_ = s.toClient.Close()
	<-s.conn.DisconnectNotify()
	return exited
}

// Write gives one of the client's lines to the ledger.
func (s *connection) Write(line []byte) (int, error) {
	messages, _ := frame.Parse(nil, line)
	s.update(func(now time.Time) { s.ledger.FromClient(line, messages, now) })
	return len(line), nil
}

// update runs input under the lock. It then carries out the ledger's actions,
// and turns the faults that the ledger saw into findings.
func (s *connection) update(input func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	input(time.Now())
	for _, a := range s.ledger.Actions() {
		if a.Verb == ledger.ToClient {
			_, _ = s.toClient.Write(append(bytes.Clone(a.Data), '\n'))
		}
		if a.Verb == ledger.ToServer {
			s.queueLocked(bytes.Clone(a.Data))
		}
		s.findings.addFault(a)
	}
}

// queueLocked drops the line if the server has long stopped reading.
func (s *connection) queueLocked(line []byte) {
	select {
	case s.toServer <- line:
	default:
	}
}
