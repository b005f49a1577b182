package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

const (
	// settleTime follows each exchange, so that what trails a response counts for its phase.
	settleTime = 100 * time.Millisecond
	exitTime   = 5 * time.Second
)

// A connection leads to the server under test.
type connection struct {
	options Options
	process *child.Process
	conn    *jsonrpc2.Conn
	lastID  uint64
	drained chan struct{} // closed when the server has exited and its output is read
	over    *Finding      // the one that ended the conversation

	mu       sync.Mutex
	ledger   *ledger.Ledger
	toClient *io.PipeWriter
	tail     noise.Tail
	findings findings
}

func newConnection(options Options) *connection {
	s := &connection{options: options, ledger: ledger.New(ledger.Config{MaxFrame: options.MaxFrame}), drained: make(chan struct{})}
	s.enter("startup")
	return s
}

func (s *connection) start() bool {
	var err error
	s.process, err = child.Start(child.Spec{Args: s.options.Command})
	if failure, ok := errors.AsType[*child.StartError](err); ok {
		s.found(cannotStart, failure.Error()).hint(failure.Hint)
		return false
	}
	s.ledger.ServerStarted(time.Now())
	var fromServer io.Reader
	fromServer, s.toClient = io.Pipe()
	s.conn = jsonrpc2.NewConn(context.Background(), mcp.NewStream(fromServer, s, func([]byte) {}),
		jsonrpc2.AsyncHandler(jsonrpc2.HandlerWithError(answerServer)), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	go s.watch()
	return true
}

func answerServer(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	if request.Method == mcp.Ping {
		return object{}, nil
	}
	return nil, &jsonrpc2.Error{Code: mcp.CodeMethodNotFound, Message: "mcp-guard check offers no " + request.Method}
}

func (s *connection) enter(phase string) {
	s.mu.Lock()
	s.findings.enter(phase)
	s.mu.Unlock()
	if s.options.OnPhase != nil {
		s.options.OnPhase(phase)
	}
}

func (s *connection) found(k kind, text string) *Finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.findings.add(k, text)
}

// foundUnlessOurs skips the ledger's own errors, whose causes are findings already.
func (s *connection) foundUnlessOurs(k kind, message string) {
	if !strings.HasPrefix(message, noise.Prefix) {
		s.found(k, message)
	}
}

// ask makes a request. Its error is the server's, or errOver.
func (s *connection) ask(ctx context.Context, method string, params object) ([]byte, error) {
	s.lastID++
	id := jsonrpc2.PickID(jsonrpc2.ID{Num: s.lastID})
	var result json.RawMessage
	if err := s.exchange(ctx, method, func() error { return s.conn.Call(ctx, method, params, &result, id) }); err != nil {
		return nil, err
	}
	return result, nil
}

// exchange runs send on a goroutine of its own, as a write to a server that does not read never ends.
func (s *connection) exchange(ctx context.Context, method string, send func() error) error {
	done := make(chan error, 1)
	go func() { done <- send() }()
	timeout := time.After(s.options.Timeout)
	for drained := s.drained; ; {
		select {
		case err := <-done:
			if _, refused := errors.AsType[*jsonrpc2.Error](err); err == nil || refused {
				time.Sleep(settleTime)
				return err
			}
		case <-drained:
			drained, timeout = nil, time.After(settleTime) // for a response that is still on its way
		case <-timeout:
			if drained == nil {
				s.died()
			} else {
				s.over = s.found(noAnswer, fmt.Sprintf("no answer to %s within %v", method, s.options.Timeout))
			}
			return errOver
		case <-ctx.Done():
			return errOver
		}
	}
}

func (s *connection) died() {
	exit := s.process.Exit()
	s.over = s.found(died, "the server "+exit.String())
	s.over.hint(exit.Hint())
}

// shutDown closes stdin as a client does. What the server had buffered comes out now.
func (s *connection) shutDown(ctx context.Context) {
	select {
	case <-s.drained:
		if s.over == nil {
			s.died()
		}
	default:
		s.enter(shutdown)
	}
	_ = s.process.Stdin.Close()
	select {
	case <-s.drained:
	case <-ctx.Done():
	case <-time.After(min(exitTime, s.options.Timeout)):
		if s.over == nil {
			s.found(lingers, "still running after its stdin was closed")
		}
	}
	s.process.Stop()
	s.process.Wait()
	<-s.drained
	_, _ = s.conn.Close(), s.toClient.Close()
	if s.over == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if output := s.tail.Since(0); output != "" {
		s.over.Sample += "; its last output:\n" + sample(output)
	}
	if s.over.Kind == noAnswer.name && s.ledger.Idle() {
		s.over.hint("The answer came once stdin was closed. Unless the server is just slow, it does not flush stdout: " +
			"flush after each message, or run the guard with --pty.")
	}
	s.over.hint(child.LaunchHint(s.options.Command))
}

// Write sends one of the client's lines to the server.
func (s *connection) Write(line []byte) (int, error) {
	messages, _ := frame.Parse(nil, line)
	s.tell(func(now time.Time) { s.ledger.FromClient(line, messages, now) })
	return s.process.Stdin.Write(line)
}
