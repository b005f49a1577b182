package result

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mcpguard/mcp-guard/pyruntime/arguments"
	"github.com/mcpguard/mcp-guard/pyruntime/launch"
)

// What a call leaves of its session.
const (
	StateNew  = "new"
	StateKept = "kept"
	StateLost = "lost"
)

// A Cell is what a cell's run has beyond a script's.
type Cell struct {
	State       string
	Value       *string
	Background  string
	EarlierLoss string // how the session's last process ended, if the caller does not know
	Killed      bool   // the guard ended the process
}

// sections is the part of the text that only a cell has.
func (c *Cell) sections() string {
	text := section("printed between cells, or by threads of earlier ones", c.Background)
	if c.Value != nil {
		text += section("value", *c.Value)
	}
	return text
}

// cellEnding says how a cell ended, and what became of its session.
func (r *Run) cellEnding() string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	j, c := r.Job, r.Cell
	if c.EarlierLoss != "" {
		say("The earlier session %q was lost with its variables: %s.", j.Session, c.EarlierLoss)
	}
	if c.State == StateNew {
		say("Session %q is new.", j.Session)
	}
	switch {
	case r.LaunchError != nil:
		say("The session did not start: %s", launch.Failure(j, r.LaunchError))
		return strings.Join(sentences, " ")
	case r.OverLimit():
		say("The cell was interrupted because it printed more than %s. %s", arguments.SizeText(j.MaxOutput), outputAdvice)
	case r.TimedOut:
		say("The cell timed out after %g s and was interrupted. %s", j.Timeout.Seconds(), timeoutAdvice(j))
	case r.Stopped:
		say("The cell was interrupted because the call was cancelled or the connection closed.")
	case c.State == StateLost:
		say("Python %v during the cell.", r.Exit)
	case r.Exit.Status != 0:
		say("The cell failed with exit code %d.", r.Exit.Status)
	default:
		say("The cell finished.")
	}
	if c.Killed {
		say("It did not stop, so Python was killed.")
	}
	if c.State == StateLost {
		say("Session %q was lost with its variables; the next call starts a new one.", j.Session)
	} else if !r.succeeded() {
		say("The session keeps its variables.")
	}
	return strings.Join(sentences, " ")
}

// Reset answers a call that only ends a session.
func Reset(j *arguments.Job, existed bool) json.RawMessage {
	text := fmt.Sprintf("Session %q was ended.", j.Session)
	if !existed {
		text = fmt.Sprintf("There is no session %q to end.", j.Session)
	}
	text = strings.Join(append([]string{text}, j.Notes...), " ")
	out := result{Content: []block{{Type: "text", Text: text}}}
	if j.Structured {
		out.StructuredContent = &details{
			Success: true, Message: text, MaxOutputBytes: j.MaxOutput, ResultMode: arguments.ModeCapture, Session: j.Session, State: StateLost,
		}
	}
	return out.encode()
}
