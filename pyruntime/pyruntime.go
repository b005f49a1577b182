// Package pyruntime is the python_runtime tool: it turns the tool's arguments
// into a Python process, and what that did into a tool result. It knows nothing
// of JSON-RPC. Calls that name a session share a process, until [Runtime.Close].
//
// Scripts run with the user's own rights. This is no sandbox.
//
// On Unix each script runs under a supervisor, which is the calling program started
// again. It takes over while packages are initialized, and never reaches main.
package pyruntime

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// Name is the name of the tool.
const Name = "python_runtime"

const (
	defaultMaxTimeout = 10 * time.Minute
	jobsMaxTimeout    = 24 * time.Hour
	defaultMaxOutput  = 10 << 20
	defaultTimeout    = 60 * time.Second
	killAfter         = 2 * time.Second // from SIGTERM to SIGKILL
	maxRunning        = 8
)

// Options are the settings of a [Runtime].
type Options struct {
	Python string // the interpreter for calls that name none
	// MaxTimeout is the cap on timeoutSeconds. Zero means 10 minutes, or with Jobs 24 hours.
	MaxTimeout time.Duration
	// Jobs says that the client need not wait for a call, so that one which names no timeout gets MaxTimeout.
	Jobs bool
	// EndDetached also ends a script's processes that ignore SIGHUP or took a session of their own.
	EndDetached bool
	// Stderr, if set, is told what a stopped call left running, as nobody may read that call's result.
	Stderr io.Writer
	// MaxOutput is how many bytes a script's two streams may have together. More ends the script.
	// Zero means 10 MiB, or with Jobs that a longer stream loses its middle and ends nothing.
	MaxOutput int
	// Structured says which clients get structuredContent.
	Structured Structured
	// ServerPython, if set, is named in the description as the interpreter of the server's other tools.
	ServerPython string
	// Log, if set, gets each script and how it ended, one write at a time.
	Log io.Writer
}

func (o Options) maxOutput() int   { return cmp.Or(o.MaxOutput, defaultMaxOutput) }
func (o Options) cutsOutput() bool { return o.Jobs && o.MaxOutput == 0 }

// timeout is that of a call which names none.
func (o Options) timeout() time.Duration {
	if o.Jobs {
		return o.MaxTimeout
	}
	return min(defaultTimeout, o.MaxTimeout)
}

// A Runtime runs scripts, up to eight at a time. Further calls wait their turn.
// Beside those it keeps up to eight sessions.
type Runtime struct {
	options  Options
	slots    chan struct{}
	sessions *sessionTable
	masker   *secret.Masker

	mu    sync.Mutex
	swept time.Time

	recorded  atomic.Int64 // how many scripts the log has
	logMu     sync.Mutex   // guards logFailed and the writes to the log
	logFailed bool
}

// New returns a runtime.
func New(options Options) *Runtime {
	if options.Jobs {
		options.MaxTimeout = cmp.Or(options.MaxTimeout, jobsMaxTimeout)
	}
	options.MaxTimeout = cmp.Or(options.MaxTimeout, defaultMaxTimeout)
	return &Runtime{options: options, slots: make(chan struct{}, maxRunning), sessions: newSessionTable(), masker: secret.New(os.Environ(), os.Args)}
}

// Close ends the sessions, also those with a running cell, and waits for their
// processes. Later calls that name a session are refused. Other calls are not affected.
func (r *Runtime) Close() {
	var ending sync.WaitGroup
	for _, s := range r.sessions.close() {
		ending.Go(func() { r.sayDetached(s.end()) })
	}
	ending.Wait()
}

// A Request is one call of the tool.
type Request struct {
	Arguments json.RawMessage
	// Client is the name in the caller's clientInfo, for [StructuredAuto].
	Client string
	// Report, if set, gets rising progress from the script's bars. It is called
	// on another goroutine, and a call that is slow may outlast the request.
	Report func(progress, total float64, message string)
	// Output, if set, gets what the script prints, as it comes and with secrets masked. It must not keep the data.
	Output func(data []byte, isStderr bool)
}

// Start begins a call and returns at once. Calls that name one session run in the order of their starts.
// The caller must call wait, once, for the result. Every failure is a result with isError.
//
// When ctx ends, so do the script's processes, but for those that detached on purpose. A session's
// cell is only interrupted, and if it ignores that, it runs on after wait until its timeout.
func (r *Runtime) Start(ctx context.Context, request Request) (wait func() json.RawMessage) {
	name, resets := sessionOf(request.Arguments)
	if name != "" {
		return r.startInSession(ctx, name, resets, request)
	}
	return func() json.RawMessage { return r.runScript(ctx, request) }
}

func (r *Runtime) runScript(ctx context.Context, request Request) json.RawMessage {
	structured := r.options.Structured.appliesTo(request.Client)
	job, err := parseArguments(request.Arguments, r.options)
	if err != nil {
		return refusal(err.Error(), structured)
	}
	job.structured, job.masker = structured, r.masker.With(job.variables(), job.args)
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return refusal("the call was stopped before the script started", structured)
	}
	space := r.newWorkspace()
	defer space.tidy()
	job.avoidRoot(space)
	ended := r.record(job)
	run := execute(ctx, job, space, request)
	defer run.close()
	space.isInUse = len(run.detached) > 0
	defer func() { ended(ending(job, run)) }()
	if ctx.Err() != nil {
		r.sayDetached(run.detached)
	}
	if job.ownResult && run.succeeded() {
		result, problem := ownResult(run.stdout, run.otherProcesses(), space)
		if problem == "" {
			return result
		}
		run.problem = problem
	}
	return captureResult(job, run, space)
}

func (r *Runtime) sayDetached(detached child.Detached) {
	if len(detached) > 0 {
		r.say(detached.String())
	}
}

// say does not wait long for a stderr that nobody reads.
func (r *Runtime) say(message string) {
	if r.options.Stderr == nil {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = io.WriteString(r.options.Stderr, noise.Lines(message))
	}()
	select {
	case <-written:
	case <-time.After(time.Second):
	}
}
