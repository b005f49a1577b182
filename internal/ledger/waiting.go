package ledger

import (
	"bytes"
	"fmt"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

const (
	// shortWait is how long a doubtful response waits for what would settle the doubt.
	shortWait = 50 * time.Millisecond
	// longWait is the same for half a response after noise, which is often a log
	// of one that is yet to be sent.
	longWait = time.Second
	// roomSize is how many bytes may queue behind a waiting frame before that goes early.
	roomSize = 8 << 20
)

// A waiter is a frame that waits, or stands behind one that does.
type waiter struct {
	data     []byte
	messages []frame.Message
	glued    bool
	since    time.Time
	until    time.Time

	// suspect are the requests that it answers, if it may be a mere log of their responses.
	suspect      []*request
	superseded   bool  // the real one came
	contradicted bool  // a different one came that is just as doubtful
	overflowed   bool  // it was too large for the pipe to keep other writes out
	noises       int64 // the count of noise when it came
}

// A waitingRoom delays doubtful responses, and keeps later frames behind them.
type waitingRoom struct {
	queue    []*waiter
	size     int
	suspects map[*request]*waiter
	losses   []loss
	noises   int64
}

// admit passes a frame on, or makes it wait.
func (l *Ledger) admit(event *frame.Event, pipeSize int) {
	room := &l.waiting
	doubtful := event.Glued || event.Followed || event.Repairs&frame.Pretty != 0
	if !doubtful && len(room.queue) == 0 && !l.config.AttachToErrors {
		l.pass(event.Data, event.Messages, false)
		return
	}
	w := waiter{glued: event.Glued, since: l.now, until: l.now, noises: room.noises}
	strays := 0
	for _, m := range event.Messages {
		if m.Role != frame.Response {
			continue
		}
		r, _ := l.match(m.ID)
		if r == nil || l.asks.echoes(r, m.Raw) {
			strays++
			continue
		}
		switch earlier := room.suspects[r]; {
		case earlier != nil && doubtful:
			earlier.contradicted = earlier.contradicted || !bytes.Equal(rawjson.Compact(earlier.data), rawjson.Compact(event.Data))
			l.divert(LoggedResponse, event.Data)
			return
		case earlier != nil:
			earlier.superseded = true
		case doubtful:
			w.suspect = append(w.suspect, r)
		}
		// An error's cause comes through another pipe, and may be a moment behind.
		if doubtful || l.isErrorResult(r, m.Raw) {
			w.until = l.now.Add(shortWait)
		}
	}
	// A stray is judged now, or it could pass for the response to a request that is sent meanwhile.
	if len(room.queue) == 0 && w.until.Equal(l.now) || strays == len(event.Messages) {
		l.pass(event.Data, event.Messages, event.Glued)
		return
	}
	w.overflowed = event.Glued && pipeSize > 0 && len(event.Data) > pipeSize
	w.data = bytes.Clone(event.Data)
	w.messages, _ = frame.Parse(nil, w.data)
	room.enter(w)
	l.releaseDue()
}

func (room *waitingRoom) enter(w waiter) {
	for _, r := range w.suspect {
		room.suspects[r] = &w
	}
	room.queue, room.size = append(room.queue, &w), room.size+len(w.data)
}

func (l *Ledger) releaseDue() {
	for room := &l.waiting; len(room.queue) > 0; {
		w := room.queue[0]
		if l.now.Before(w.until) && !w.superseded && room.size-len(w.data) <= roomSize {
			return
		}
		l.releaseFirst()
	}
}

func (l *Ledger) releaseFirst() {
	room := &l.waiting
	w := room.queue[0]
	room.queue[0] = nil
	room.queue, room.size = room.queue[1:], room.size-len(w.data)
	for _, r := range w.suspect {
		delete(room.suspects, r)
	}
	switch {
	case w.superseded:
		l.divert(LoggedResponse, w.data)
	case w.contradicted:
		l.divert(LoggedResponse, w.data)
		l.refuse(w, "the server wrote different responses to this request amid other output, and any of them may be a log; "+
			"make it log to stderr")
	case w.overflowed && room.noises > w.noises && len(w.suspect) > 0:
		l.note(Mixed, w.data)
		l.refuse(w, fmt.Sprintf("refused a response of %d bytes: something else was printing to the server's stdout "+
			"while it was written, so it may have noise inside its data; run mcp-guard with --pty, which keeps it whole", len(w.data)))
	default:
		l.pass(w.data, w.messages, w.glued)
	}
}

func (l *Ledger) refuse(w *waiter, cause string) {
	for _, r := range w.suspect {
		l.failAloud(r, cause)
	}
}

func (room *waitingRoom) due() (due time.Time, ok bool) {
	if len(room.queue) > 0 {
		due, ok = room.queue[0].until, true
	}
	for _, lost := range room.losses {
		if !ok || lost.until.Before(due) {
			due, ok = lost.until, true
		}
	}
	return due, ok
}

// extend begins the waits anew, within bounds.
func (room *waitingRoom) extend(now time.Time) {
	again := now.Add(shortWait)
	for _, w := range room.suspects {
		if now.Sub(w.since) < 2*longWait {
			w.until = again
		}
	}
	for i, lost := range room.losses {
		if now.Sub(lost.since) < 2*longWait && lost.until.Before(again) {
			room.losses[i].until = again
		}
	}
}
