// Package ledger decides what becomes of each message on one connection. It
// tracks the client's open requests, so that each gets at most one response,
// and exactly one unless it was cancelled.
//
// A [Ledger] is a state machine with no I/O and no clock. Its caller reports
// what happened and when, then carries out [Ledger.Actions]. It is not safe for
// concurrent use.
package ledger

import (
	"fmt"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/progress"
)

// Config is the behaviour of a ledger.
type Config struct {
	Timeout  time.Duration // zero for none
	Restart  bool
	Progress bool
	MaxFrame int // for messages only; the scanner enforces it

	AttachToCrashes bool   // quote the last output when the server dies
	AttachToErrors  bool   // and in the guard's other errors, and in results with isError
	Hint            string // added to the errors for a server that died or did not answer

	// ToolName and ToolDefinition describe a tool to add to the server's, if any.
	ToolName       string
	ToolDefinition []byte
}

// An Action is something for the caller to do.
type Action struct {
	Verb  Verb
	Fault Fault  // what the server did wrong, with Divert and Note
	Data  []byte // may point into the input that caused it
}

// A Verb is the kind of an [Action].
type Verb uint8

// The verbs.
const (
	ToClient    Verb = iota // write Data and a newline
	ToServer                // write Data, which has its line end
	ToTool                  // write Data and a newline
	Divert                  // write Data to stderr
	Say                     // write Data to stderr as a message from the guard
	Note                    // nothing: Data is a sample of a fault that diverts nothing
	CloseServer             // close the server's stdin once all is written
	StopServer              // end the server's processes
)

// A Fault is a kind of output that a client could not have taken as it was.
type Fault string

// The faults. Their names are part of the output of check.
const (
	Noise          Fault = "noise"
	Unmatched      Fault = "unmatched-response"
	LoggedResponse Fault = "logged-response"
	Echo           Fault = "echo"
	LateProgress   Fault = "late-progress"
	IDType         Fault = "id-type"
	Torn           Fault = "torn-response"
	Oversized      Fault = "oversized-frame"
	Mixed          Fault = "mixed-response"
)

var explanations = map[Fault]string{
	Unmatched:      "diverted a response to no open request (a duplicate, or one to a notification or a cancelled request)",
	LoggedResponse: "diverted a logged copy of a response",
	Echo:           "diverted a copy of a message that the server had received or sent before",
	LateProgress:   "diverted progress for a request that is not open",
	IDType:         "restored an id that came back as another type",
}

// A Ledger is the state of one connection.
type Ledger struct {
	config  Config
	actions []Action
	now     time.Time

	book
	blind        bool   // the client sent a line that could not be read
	answered     recent // keys of the responses since that line
	heardRequest bool   // other than server/discover, after which a client may try initialize
	clientClosed bool
	parts        []part

	asks    asks
	waiting waitingRoom
	server  serverState
	added   addedTool

	tail             noise.Tail
	stdout, stderr   progress.Reader
	explained        map[Fault]bool
	explainedRepairs frame.Repair
}

// New returns a ledger whose server has yet to start.
func New(config Config) *Ledger {
	return &Ledger{
		config:    config,
		book:      book{byKey: map[string]*request{}, tokens: map[string]*token{}},
		asks:      asks{open: map[string]*ask{}},
		waiting:   waitingRoom{suspects: map[*request]*waiter{}},
		explained: map[Fault]bool{},
	}
}

// Actions returns what is to be done, in order. The slice is valid until the next input.
func (l *Ledger) Actions() []Action {
	actions := l.actions
	l.actions = l.actions[:0]
	return actions
}

// Deadline returns when Tick is next needed, or the zero time.
func (l *Ledger) Deadline() (deadline time.Time) {
	consider := func(t time.Time, ok bool) {
		if ok && (deadline.IsZero() || t.Before(deadline)) {
			deadline = t
		}
	}
	consider(l.waiting.due())
	consider(l.timeoutDue())
	consider(l.progressDue())
	consider(l.server.replayDeadline, l.server.phase == replaying)
	return deadline
}

// Tick lets time pass. With behind set, the server's output has not been read
// lately, so its silence means nothing.
func (l *Ledger) Tick(now time.Time, behind bool) {
	l.now = now
	if behind {
		l.waiting.extend(now)
	}
	l.releaseDue()
	l.failLost()
	l.failTimedOut()
	l.reportProgress()
	if l.server.phase == replaying && !now.Before(l.server.replayDeadline) {
		l.abortReplay(fmt.Sprintf("did not answer within %v", replayPatience))
	}
}

// HeardRequest reports whether the client has asked anything that an error could explain.
func (l *Ledger) HeardRequest() bool { return l.heardRequest }

// Idle reports whether no request is open.
func (l *Ledger) Idle() bool { return l.first == nil }

func (l *Ledger) do(verb Verb, data []byte) {
	l.actions = append(l.actions, Action{Verb: verb, Data: data})
}

func (l *Ledger) say(message string) { l.do(Say, []byte(message)) }

// send writes a message of the guard's making to the server.
func (l *Ledger) send(message []byte) { l.do(ToServer, withNewline(message)) }

// divert sends a message to stderr instead of the client.
func (l *Ledger) divert(fault Fault, message []byte) {
	l.explain(fault)
	l.actions = append(l.actions, Action{Verb: Divert, Fault: fault, Data: withNewline(message)})
}

func (l *Ledger) note(fault Fault, sample []byte) {
	l.explain(fault)
	l.actions = append(l.actions, Action{Verb: Note, Fault: fault, Data: sample})
}

func (l *Ledger) explain(fault Fault) {
	if text := explanations[fault]; text != "" && !l.explained[fault] {
		l.explained[fault] = true
		l.say(text + "; not reported again")
	}
}

func withNewline(message []byte) []byte { return append(message[:len(message):len(message)], '\n') }
