package pyruntime

import (
	"encoding/json"
	"fmt"
	"strings"
)

// What a call leaves of its session.
const (
	stateNew  = "new"
	stateKept = "kept"
	stateLost = "lost"
)

const maxBackgroundText = 4000

// A cellOutcome is what a cell's run has beyond a script's.
type cellOutcome struct {
	state       string
	value       *string
	background  string
	earlierLoss string // how the session's last process ended, if the caller does not know
	killed      bool   // the guard ended the process
}

// backgroundText cuts the output that belongs to no running cell down to what a result shows.
func backgroundText(space *workspace, parts ...background) string {
	out := newCapturedStream("background", space)
	defer out.close()
	for _, part := range parts {
		if part.size > len(part.tail) {
			fmt.Fprintf(out, "[%d earlier bytes were dropped]\n", part.size-len(part.tail))
		}
		_, _ = out.Write(part.tail)
	}
	out.finish(false)
	return out.plain(maxBackgroundText)
}

// sections is the part of the text that only a cell has.
func (c *cellOutcome) sections() string {
	text := section("printed between cells, or by threads of earlier ones", c.background)
	if c.value != nil {
		text += section("value", *c.value)
	}
	return text
}

// cellEnding says how a cell ended, and what became of its session.
func cellEnding(j *job, r *run) string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	c := r.cell
	if c.earlierLoss != "" {
		say("The earlier session %q was lost with its variables: %s.", j.session, c.earlierLoss)
	}
	if c.state == stateNew {
		say("Session %q is new.", j.session)
	}
	switch {
	case r.launchError != nil:
		say("The session did not start: %s", launchFailure(j, r.launchError))
		return strings.Join(sentences, " ")
	case r.overLimit:
		say("The cell was interrupted because it printed more than %s. %s", sizeText(j.maxOutput), outputAdvice)
	case r.timedOut:
		say("The cell timed out after %g s and was interrupted. %s", j.timeout.Seconds(), timeoutAdvice(j))
	case r.stopped:
		say("The cell was interrupted because the call was cancelled or the connection closed.")
	case c.state == stateLost:
		say("Python %v during the cell.", r.exit)
	case r.exit.Status != 0:
		say("The cell failed with exit code %d.", r.exit.Status)
	default:
		say("The cell finished.")
	}
	if c.killed {
		say("It did not stop, so Python was killed.")
	}
	if c.state == stateLost {
		say("Session %q was lost with its variables; the next call starts a new one.", j.session)
	} else if !r.succeeded() {
		say("The session keeps its variables.")
	}
	return strings.Join(sentences, " ")
}

// resetResult answers a call that only ends a session.
func resetResult(j *job, existed bool) json.RawMessage {
	text := fmt.Sprintf("Session %q was ended.", j.session)
	if !existed {
		text = fmt.Sprintf("There is no session %q to end.", j.session)
	}
	text = strings.Join(append([]string{text}, j.notes...), " ")
	out := result{Content: []block{{Type: "text", Text: text}}}
	if j.structured {
		out.StructuredContent = &details{
			Success: true, Message: text, MaxOutputBytes: j.maxOutput, ResultMode: modeCapture, Session: j.session, State: stateLost,
		}
	}
	return out.encode()
}
