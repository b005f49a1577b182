package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
)

// A loss is a response that will not arrive, unless what was seen was a log.
type loss struct {
	request *request
	fault   Fault
	since   time.Time
	until   time.Time
}

// responseLost takes a scanner's word that a response was torn or too large.
func (l *Ledger) responseLost(event *frame.Event) {
	fault := Torn
	if event.Kind == frame.Oversized {
		fault = Oversized
	}
	r, _ := l.match(event.ID)
	if r == nil {
		if fault == Oversized {
			l.note(fault, event.ID)
			l.say("diverted a frame " + l.pastTheLimit())
		}
		return
	}
	wait := shortWait
	if event.Glued {
		wait = longWait
	}
	if !slices.ContainsFunc(l.waiting.losses, func(earlier loss) bool { return earlier.request == r }) {
		l.waiting.losses = append(l.waiting.losses, loss{r, fault, l.now, l.now.Add(wait)})
	}
}

func (l *Ledger) pastTheLimit() string {
	return fmt.Sprintf("larger than --max-frame (%d bytes), or nested too deeply", l.config.MaxFrame)
}

func (l *Ledger) failLost() {
	var pending []loss
	for _, lost := range l.waiting.losses {
		switch {
		case lost.request.place != atServer:
		case l.now.Before(lost.until):
			pending = append(pending, lost)
		case l.isAnswerWaiting(lost.request):
		case lost.fault == Oversized:
			l.note(lost.fault, []byte(lost.request.id))
			l.failAloud(lost.request, "the server's response is "+l.pastTheLimit()+"; ask for less, or raise the limit")
		default:
			l.note(lost.fault, []byte(lost.request.id))
			l.failAloud(lost.request, "the server's response was torn: it broke off, or other output landed inside it; "+
				"if something prints while the server answers, run mcp-guard with --pty")
		}
	}
	l.waiting.losses = pending
}

// isAnswerWaiting reports whether a waiting frame holds the response to r.
func (l *Ledger) isAnswerWaiting(r *request) bool {
	return slices.ContainsFunc(l.waiting.queue, func(w *waiter) bool {
		return slices.ContainsFunc(w.messages, func(m frame.Message) bool {
			matched, _ := l.match(m.ID)
			return m.Role == frame.Response && matched == r
		})
	})
}
