// Package proxy guards one connection between an MCP client and a stdio server.
//
// [Run] starts the server and relays both ways. Only JSON-RPC reaches the
// client, and all else that the server prints goes to stderr. Every request
// gets one response unless it was cancelled, and no process is left behind but
// those that detached on purpose.
//
// On Unix the server runs under a supervisor, which is the calling program started
// again. It takes over while packages are initialized, and never reaches main.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/journal"
	"github.com/mcpguard/mcp-guard/internal/ledger"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// DefaultMaxFrame is the size limit of a frame where [Config] sets none.
const DefaultMaxFrame = 256 << 20

// Config describes a connection. Command and the three streams are required.
type Config struct {
	Command []string // the server and its arguments
	// The client's side of the connection.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	Log       string        // a file that also gets all that goes to Stderr
	MaxFrame  int           // a larger response fails its request
	Grace     time.Duration // how long the server may go on after Stdin ends, or after one of Signals
	Timeout   time.Duration // after which a request fails; zero for never
	JobAfter  time.Duration // after which a tool call becomes a job; zero for never
	Restart   bool          // start the server again when it exits
	Progress  bool          // turn progress bars into notifications
	Attach    Attach
	PTY       bool   // give the server a terminal as stdout
	PlainPipe bool   // do without the boundaries of its writes, as on systems other than Linux
	NoIsolate bool   // leave a Python server's streams alone
	Tools     []Tool // tools to add to the server's own
	Tool      *Tool  // one more, listed before Tools

	// KeepNonFinite passes NaN and Infinity on to any client, and not only to the Python SDK's.
	KeepNonFinite bool
	// KeepLog keeps a private log in the user's state folder, which "mcp-guard logs" shows.
	KeepLog bool
	// EndDetached also ends the processes that ignore SIGHUP or took a session of their own.
	EndDetached bool
	// Signals, if set, brings signals to pass on to the server, each as it comes. SIGINT,
	// SIGTERM, SIGHUP and SIGQUIT also end the connection, as the end of the context does.
	Signals <-chan os.Signal
}

// Attach says when the client, and so the model, is shown the server's last output.
type Attach uint8

// The choices of [Attach].
const (
	AttachCrashes Attach = iota // in the errors for a server that died
	AttachNever
	AttachErrors // also in the guard's other errors, and in tool results with isError
	AttachAlways // also in every other result of a tool whose call had output
)

// A Tool is offered among the server's own, unless the server has one of its name.
type Tool struct {
	Name       string
	Definition []byte // its entry in tools/list, as JSON on one line
	// Serve is a stdio MCP server for the tool. It gets calls, lists and
	// cancellations without a handshake, and returns when ctx ends.
	Serve func(ctx context.Context, in io.Reader, out io.Writer)
}

// Run guards a server until it has ended for good. When ctx ends, it stops the
// server with SIGTERM. The status is the server's, 128+n after signal n, or 126 or
// 127 if it did not start. An error means that the Config cannot be used.
//
// A read of Stdin that is under way when Run returns is left to finish by itself.
func Run(ctx context.Context, config Config) (status int, err error) {
	if len(config.Command) == 0 {
		return 0, errors.New("no command to run")
	}
	return run(ctx, config)
}

// Serve is [Run] with no server: it offers the tools alone, until Stdin or ctx ends. The
// server of the first tool gets every request that is for no other, the handshake included.
func Serve(ctx context.Context, config Config) error {
	if len(config.Tools) == 0 && config.Tool == nil {
		return errors.New("no tool to serve")
	}
	config.Command = nil
	_, err := run(ctx, config)
	return err
}

func run(ctx context.Context, config Config) (status int, err error) {
	if config.Tool != nil {
		config.Tools = append([]Tool{*config.Tool}, config.Tools...)
	}
	config.MaxFrame = cmp.Or(config.MaxFrame, DefaultMaxFrame)
	var log *noise.Log
	if config.Log != "" {
		log, err = noise.OpenLog(config.Log)
		if err != nil {
			return 0, fmt.Errorf("opening the log: %w", err)
		}
		defer log.Close()
	}
	c := newConnection(ctx, config, noise.NewSink(config.Stderr, log))
	rules := ledgerConfig(config)
	if config.KeepLog {
		c.journal = journal.Open(loggedCommand(config))
		rules.RecordCall = c.journal.Call
		rules.RecordOutput = c.journal.Output
	}
	c.ledger = ledger.New(rules)
	if config.PTY && !child.HasTerminals {
		c.say("--pty is not available on this system; using a pipe")
		c.config.PTY = false
	}
	if rules.Hint != "" {
		c.say("hint: " + rules.Hint)
	}
	status = c.run()
	c.journal.Close(status)
	return status, nil
}

// loggedCommand is what the log is found by. Without a server, that is the program's own command.
func loggedCommand(config Config) []string {
	if len(config.Command) == 0 {
		return os.Args
	}
	return config.Command
}

func ledgerConfig(config Config) ledger.Config {
	rules := ledger.Config{
		Timeout:         config.Timeout,
		Restart:         config.Restart,
		Progress:        config.Progress,
		MaxFrame:        config.MaxFrame,
		KeepNonFinite:   config.KeepNonFinite,
		AttachToCrashes: config.Attach != AttachNever,
		AttachToErrors:  config.Attach == AttachErrors || config.Attach == AttachAlways,
		AttachToResults: config.Attach == AttachAlways,
		JobAfter:        config.JobAfter,
		Masker:          secret.New(os.Environ(), config.Command),
		NoServer:        len(config.Command) == 0,
	}
	if !rules.NoServer {
		rules.Hint = child.LaunchHint(config.Command)
	}
	for _, tool := range config.Tools {
		rules.Tools = append(rules.Tools, ledger.Tool{Name: tool.Name, Definition: tool.Definition})
	}
	return rules
}
