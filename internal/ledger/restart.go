package ledger

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

const (
	firstPause     = 100 * time.Millisecond // doubles with each crash in a row
	crashLoop      = 5                      // crashes in a row that end the restarts
	steadyAfter    = 10 * time.Second
	replayPatience = 2 * time.Minute
)

// replayed are the methods that leave state in a server.
var replayed = map[string]bool{mcp.Initialize: true, mcp.SetLevel: true, mcp.Subscribe: true, mcp.Unsubscribe: true, mcp.Listen: true}

type phase uint8

const (
	down      phase = iota // no server yet, or between two
	replaying              // a new server is being told what the last one knew
	ready
	dead // for good
)

// serverState is the life cycle of the server, and what a new one must be told.
type serverState struct {
	phase       phase
	backlog     []letter
	failure     string // the error for requests that no server will get
	stdinClosed bool

	mark           int64 // where this server's output begins in the tail
	readySince     time.Time
	worked         bool // this server got a request other than the handshake
	crashes        int
	unanswered     int // replayed requests
	replayDeadline time.Time

	handshake, initialized, level []byte
	subscriptions                 map[string][]byte // by URI
}

// remember keeps what a request that succeeded has left in the server.
func (s *serverState) remember(r *request) {
	uri := rawjson.String(r.raw, "params", "uri")
	switch r.method {
	case mcp.Initialize:
		s.handshake = r.raw
	case mcp.SetLevel:
		s.level = r.raw
	case mcp.Subscribe:
		if s.subscriptions == nil {
			s.subscriptions = map[string][]byte{}
		}
		s.subscriptions[uri] = r.raw
	case mcp.Unsubscribe:
		delete(s.subscriptions, uri)
	}
}

// ServerStarted tells that a server is running, and brings it to where the last one was.
func (l *Ledger) ServerStarted(now time.Time) {
	l.now = now
	s := &l.server
	s.phase, s.stdinClosed, s.replayDeadline = replaying, false, now.Add(replayPatience)
	if s.handshake == nil {
		l.replaySettings()
		return
	}
	l.request(mcp.Initialize, rawjson.Get(s.handshake, "params"), func(response []byte) {
		switch {
		case s.phase != replaying:
		case rawjson.Get(response, "result") == nil:
			l.abortReplay("refused the handshake that the last one took")
		default:
			if s.initialized != nil {
				l.send(s.initialized)
			}
			l.replaySettings()
		}
	})
}

func (l *Ledger) replaySettings() {
	s := &l.server
	var settings [][]byte
	if s.level != nil {
		settings = append(settings, s.level)
	}
	for _, uri := range slices.Sorted(maps.Keys(s.subscriptions)) {
		settings = append(settings, s.subscriptions[uri])
	}
	s.unanswered = len(settings)
	for _, raw := range settings {
		l.request(rawjson.String(raw, "method"), rawjson.Get(raw, "params"), func([]byte) {
			if s.unanswered--; s.unanswered == 0 && s.phase == replaying {
				l.becomeReady()
			}
		})
	}
	if len(settings) == 0 {
		l.becomeReady()
	}
}

func (l *Ledger) becomeReady() {
	s := &l.server
	s.phase, s.readySince = ready, l.now
	for _, r := range l.all() {
		if r.place == atServer && r.method == mcp.Listen {
			l.send(r.raw) // under the client's id, which the server puts in each notification
		}
	}
	for _, next := range s.backlog {
		l.deliver(next)
	}
	s.backlog = nil
	l.afterResponses()
}

func (l *Ledger) abortReplay(reason string) {
	l.server.phase = down
	l.say("the restarted server " + reason)
	l.do(StopServer, nil)
}

// An Ending is how a server ended.
type Ending struct {
	Cause string // a sentence
	Hint  string
	Clean bool // not worth a word if it leaves no request open
	Final bool // no restart may follow
}

// ServerEnded tells that the server is gone, or did not start, and that all its
// output has been reported. It returns whether to start another, and after what pause.
func (l *Ledger) ServerEnded(end Ending, now time.Time) (pause time.Duration, restart bool) {
	l.now = now
	s := &l.server
	// A call that kills a sound server makes no crash loop, however often the client repeats it.
	if s.worked || s.phase == ready && now.Sub(s.readySince) >= steadyAfter {
		s.crashes = 0
	}
	s.crashes++
	s.phase, s.worked = down, false
	for len(l.waiting.queue) > 0 {
		l.releaseFirst()
	}
	l.waiting.losses = nil
	wanted := l.config.Restart && !end.Final && (!l.clientClosed || slices.ContainsFunc(l.all(), isUnsent))
	restart = wanted && s.crashes < crashLoop
	switch {
	case restart:
		end.Cause += "; restarting it, so the next request may succeed"
		l.cancelAsks()
	case wanted:
		end.Cause += fmt.Sprintf("; giving up after %d failed starts in a row", crashLoop)
	}
	if !restart {
		s.phase, s.backlog = dead, nil
	}
	s.failure = end.Cause + hinted(l.config.Hint) + hinted(end.Hint)
	if l.config.AttachToCrashes {
		s.failure += quoted(l.tail.Since(s.mark))
	}
	s.mark = l.tail.Mark()
	if lostWork := l.failOrphans(restart); lostWork || wanted || !end.Clean {
		l.say(end.Cause + hinted(end.Hint))
	}
	return firstPause << (s.crashes - 1), restart
}

// failOrphans fails the requests that no server will answer. No call is ever sent twice.
func (l *Ledger) failOrphans(restart bool) (lostWork bool) {
	for _, r := range l.all() {
		survives := restart && (r.place == unsent || r.method == mcp.Listen && r.raw != nil)
		if r.place != atTool && r.place != closed && !survives {
			lostWork = lostWork || r.isWork()
			l.fail(r, l.server.failure)
		}
	}
	return lostWork
}

func isUnsent(r *request) bool { return r.place == unsent }
