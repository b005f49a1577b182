// Package ledger decides what becomes of each message on one connection. It
// tracks the client's open requests, so that each gets at most one response,
// and exactly one unless it was cancelled.
//
// A [Ledger] is a state machine with no I/O and no clock. Its caller reports
// what happened and when, then carries out [Ledger.Actions]. It is not safe for
// concurrent use.
//
// The ledger only connects its parts; docs/architecture.md follows a message through them.
package ledger

import (
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/journal"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// Config is the behaviour of a ledger.
type Config struct {
	Timeout  time.Duration // zero for none
	Restart  bool
	Progress bool
	JobAfter time.Duration // when an open tool call becomes a job; zero for never
	MaxFrame int           // for messages only; the scanner enforces it

	KeepNonFinite bool // pass NaN and Infinity on to any client

	AttachToCrashes bool   // quote the last output when the server dies
	AttachToErrors  bool   // and in the guard's other errors, and in results with isError
	AttachToResults bool   // and in all other results of tools
	Hint            string // added to the errors for a server that died or did not answer

	// RecordCall, if set, is told of each request as it begins and ends. It must not wait.
	RecordCall func(time.Time, journal.Call)
	// RecordOutput, if set, is given the server's noise and stderr, masked. It must not wait.
	RecordOutput func(journal.Tag, []byte)
	// Masker hides the secrets in all foreign text that is recorded or shown to the client.
	Masker *secret.Masker

	Tools []Tool // to add to the server's own
	// NoServer sends every request that no policy takes to the server of the first tool.
	NoServer bool
}

// A Tool is one that the guard offers. Its index in [Config.Tools] names its server in an [Action].
type Tool struct {
	Name       string
	Definition []byte

	run func(c *call, params []byte) // set in a policy's tool, which has no server
}

// A Ledger is the state of one connection.
type Ledger struct {
	clock    clock
	out      actionList
	table    *requestTable
	session  *session
	held     *holdQueue
	client   *clientRouter
	server   *serverRouter
	policies policies
	jobs     *jobsPolicy // nil without jobs

	masked       maskedStreams
	lost         [Channel + 1]lostFrame // by source
	recordOutput func(journal.Tag, []byte)
}

// New returns a ledger whose server has yet to start.
func New(config Config) *Ledger {
	l := &Ledger{out: actionList{keepsNonFinite: config.KeepNonFinite}, recordOutput: config.RecordOutput}
	l.table = newRequestTable(&l.clock, &l.out)
	l.table.masker = config.Masker
	l.session = newSession(config, l.table, &l.clock, &l.out)
	l.policies, l.jobs = newPolicies(config, l.table, actor{&l.clock, &l.out, l.session})
	l.table.policies = l.policies
	l.table.onClose = l.session.callClosed
	l.client = &clientRouter{table: l.table, session: l.session, policies: l.policies}
	l.server = &serverRouter{table: l.table, session: l.session, policies: l.policies, out: &l.out}
	l.held = newHoldQueue(config.MaxFrame, l.table, l.server, &l.clock, &l.out)
	return l
}

// FromClient takes one line from the client, with its line end, and what
// [frame.Parse] found in it: no message if it could not be read.
func (l *Ledger) FromClient(line []byte, messages []frame.Message, now time.Time) {
	l.clock.now = now
	l.client.route(line, messages)
	l.advance()
}

// ClientUsesHeaders tells that the client frames its messages with Content-Length.
func (l *Ledger) ClientUsesHeaders() { l.out.clientUsesHeaders = true }

// ClientLineTooLong tells that a line was discarded, with the role and the id of its message if those are known.
func (l *Ledger) ClientLineTooLong(messages []frame.Message, limit int) {
	l.client.refuse(messages, limit)
}

// ClientClosed tells that the client has closed its side.
func (l *Ledger) ClientClosed() {
	l.session.clientClosed = true
	l.advance()
}

// FromServer takes an event from a scanner on the server's output.
func (l *Ledger) FromServer(event *frame.Event, source Source, now time.Time) {
	l.clock.now = now
	l.out.explainRepairs(event.Repairs)
	switch event.Kind {
	case frame.Noise:
		lost := &l.lost[source]
		lost.expected = lost.expected || event.Evidence.Has(frame.CutOff)
		data := lost.shorten(event.Data)
		if len(data) > 0 {
			l.out.divertNoise(data)
		}
		if event.Evidence.Has(frame.CutOff) { // That is a payload, which explains nothing.
			l.session.cutOff = true
			break
		}
		l.held.sawNoise(event.Data)
		l.held.followBrokenFrames(event.Evidence)
		l.output(onStdout, data)
	case frame.Frame:
		l.out.serverUsesLines = event.Repairs&frame.Headers == 0
		l.lost[source] = lostFrame{}
		l.held.admit(event, source)
	case frame.Torn, frame.Oversized, frame.Malformed:
		l.lost[source].expected = true
		l.held.responseLost(event, source)
	}
	l.advance()
}

// ChannelOpened tells that the server has connected to its private channel. Until
// ChannelClosed, its responses and requests are taken only from there.
func (l *Ledger) ChannelOpened() { l.held.channelOpened() }

// ChannelClosed tells that a channel has ended, and that all its output has been reported.
func (l *Ledger) ChannelClosed() { l.held.channelClosed() }

// FromStderr takes what the server wrote to stderr. Passing it on is left to the caller.
func (l *Ledger) FromStderr(data []byte, now time.Time) {
	l.clock.now = now
	l.output(onStderr, data)
}

// FromTool takes a message from the server of an added tool.
func (l *Ledger) FromTool(m frame.Message, now time.Time) {
	l.clock.now = now
	l.server.routeFromTool(m)
	l.advance()
}

// Resume runs what a [FileWork] has returned.
func (l *Ledger) Resume(then func(), now time.Time) {
	l.clock.now = now
	then()
	l.advance()
}

// ServerStarted tells that a server is running, and brings it to where the last one was.
func (l *Ledger) ServerStarted(now time.Time) {
	l.clock.now = now
	l.policies.serverStarted()
	l.session.start()
	l.advance()
}

// ServerEnded tells that the server is gone, or did not start, and that all its
// output has been reported. It returns whether to start another, and after what pause.
func (l *Ledger) ServerEnded(end Ending, now time.Time) (pause time.Duration, restart bool) {
	l.clock.now = now
	l.masked.flush(l.maskedOutput)
	clear(l.lost[:])
	l.session.countCrash()
	l.held.releaseAll()
	restart = l.session.tryAgain(end)
	if !restart {
		pause, restart = l.session.end(end)
	}
	l.advance()
	return pause, restart
}

// WithoutHook reports whether the next server is to start without the Python hook.
func (l *Ledger) WithoutHook() bool { return l.session.opening.withoutHook }

// FailAll fails every open request, for a guard that is about to exit.
func (l *Ledger) FailAll(cause string) { l.session.shutDown(cause) }

// Deadline returns when Tick is next needed, or the zero time.
func (l *Ledger) Deadline() time.Time {
	return earliest(l.held.deadline(), earliest(l.table.deadline(), l.policies.deadline()))
}

// Tick lets time pass. It acts on the deadlines up to readUpTo, before which the
// server has written nothing that the caller has not reported.
func (l *Ledger) Tick(now, readUpTo time.Time) {
	l.clock = clock{now: now, readUpTo: readUpTo}
	l.held.tick()
	l.advance()
	l.table.expireOwnRequests()
	l.clock.readUpTo = time.Time{}
	l.advance()
}

// Actions returns what is to be done, in order. The slice is valid until the next input.
func (l *Ledger) Actions() []Action { return l.out.take() }

// HeardRequest reports whether the client has asked anything that an error could explain.
func (l *Ledger) HeardRequest() bool { return l.client.heardRequest }

// Idle reports whether no request is open.
func (l *Ledger) Idle() bool { return l.table.first == nil }

// Jobs reports whether a job is running, and whether the client has yet to see the end of one.
func (l *Ledger) Jobs() (isRunning, isUncollected bool) {
	if l.jobs == nil {
		return false, false
	}
	return l.jobs.pending()
}

// Backlog returns about how much memory the lines take that wait for a server.
// The caller bounds that by reading no more from the client.
func (l *Ledger) Backlog() int { return l.session.backlogSize }

// output is the one place where the server's output is masked.
func (l *Ledger) output(from stream, data []byte) {
	l.session.opening.printed(data)
	l.maskedOutput(from, l.masked.mask(l.table.masker, from, data))
}

func (l *Ledger) maskedOutput(from stream, data []byte) {
	if len(data) == 0 {
		return
	}
	if l.recordOutput != nil {
		l.recordOutput([...]journal.Tag{onStdout: journal.Stdout, onStderr: journal.Stderr}[from], data)
	}
	l.table.outputSize += int64(len(data))
	l.policies.output(from, data)
}

// advance follows every input, and does what that has made possible.
func (l *Ledger) advance() {
	l.policies.advance()
	l.session.passOnEOF()
}
