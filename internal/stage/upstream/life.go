package upstream

import (
	"fmt"
	"maps"
	"time"

	"github.com/mcpguard/mcp-guard/internal/line"
)

const (
	firstPause  = 100 * time.Millisecond // doubles with each crash in a row
	crashLoop   = 5                      // crashes in a row that end the restarts
	steadyAfter = 10 * time.Second       // a server that was ready for so long ends a row of crashes
)

// A state is where the server stands in its life. Messages reach it only when it is ready.
type state uint8

const (
	starting  state = iota // a process has been asked for, or will be after a pause
	replaying              // it runs, and is being told what the last one knew
	ready
	stopping // it has been told to stop
	gone     // for good
)

func (s state) hasProcess() bool { return s == replaying || s == ready }

type event uint8

const (
	processStarted event = iota
	replayDone
	stopWanted
	endedForNow // another process is to follow
	endedForGood
)

// transitions has the state that each event leads to. An event that is missing changes nothing.
var transitions = [...]map[event]state{
	starting:  {processStarted: replaying, endedForNow: starting, endedForGood: gone},
	replaying: {replayDone: ready, stopWanted: stopping, endedForNow: starting, endedForGood: gone},
	ready:     {stopWanted: stopping, endedForNow: starting, endedForGood: gone},
	stopping:  {endedForNow: starting, endedForGood: gone},
	gone:      {},
}

// on moves to the next state, and does what that begins with.
func (s *Stage) on(e event) {
	next, fits := transitions[s.state][e]
	if !fits {
		return
	}
	s.state = next
	s.settings.replayTimer.Stop()
	switch next {
	case starting:
		s.After(s.crashes.pause(), func() { s.ToServer(line.Message{Kind: line.StartProcess, NoHook: s.opening.withoutHook}) })
	case replaying:
		s.stdinClosed, s.opening.outputBefore = false, s.Output.Mark()
		s.processes++
		s.ToClient(line.Message{Kind: line.Started})
		s.replay()
	case ready:
		s.crashes.readySince = s.Now
		s.ToClient(line.Message{Kind: line.Ready})
		s.takeBacklog(s.post)
		s.passOnEndOfInput()
	case stopping:
		s.ToServer(line.Message{Kind: line.StopProcess})
	case gone:
		s.takeBacklog(s.post)
		s.ToServer(line.Message{Kind: line.NoMoreProcesses})
	}
}

// crashes is what tells a crash loop from bad luck.
type crashes struct {
	inARow      int
	readySince  time.Time
	gotWork     bool // the current server got a request other than the handshake
	gotToolCall bool
	forcedBy    string // why the guard is stopping the current server, to start another
}

func (c *crashes) pause() time.Duration { return firstPause << c.inARow >> 1 }

// replace stops the server and has another started, even without --restart.
func (s *Stage) replace(cause string) {
	if s.state == ready {
		s.crashes.forcedBy = cause
		s.on(stopWanted)
	}
}

// processExited keeps later messages for the next server, whatever this one's last frames and failures cause.
func (s *Stage) processExited() {
	if s.state == ready && s.Now.Sub(s.crashes.readySince) >= steadyAfter {
		s.crashes.inARow = 0
	}
	s.state = stopping
}

// processEnded decides whether another server follows, and fails the calls that none will answer.
func (s *Stage) processEnded(end line.Ending) {
	c := &s.crashes
	forced := c.forcedBy != ""
	// A call that kills a sound server makes no crash loop, however often the client repeats it.
	if c.gotWork || forced {
		c.inARow = 0
	}
	if forced {
		end.Cause, end.Hint = c.forcedBy, ""
	}
	end.HadState = c.gotToolCall
	*c = crashes{inARow: c.inARow + 1}

	open := line.InOrder(maps.Values(s.sent.byKey))
	ownIDs := s.sent.ownIDs
	s.sent = newSentCalls()
	s.sent.ownIDs = ownIDs
	for _, call := range open {
		call.AtWork = false
	}
	if !forced && s.tryAgain(end, open) {
		c.inARow = 0
		s.on(endedForNow)
		return
	}

	wanted := (s.config.Restart || forced) && !end.Final && (!s.inputEnded || len(s.backlogged) > 0)
	end.Final = !wanted || c.inARow >= crashLoop
	next := ""
	switch {
	case !end.Final:
		next = "\nrestarting it, so the next request may succeed; the server's state is lost"
		s.cancelServerRequests()
	case wanted:
		next = fmt.Sprintf("\ngiving up after %d failed starts in a row", crashLoop)
	}
	s.failure = line.Failure{IsCrash: true, TellsLoss: !end.Final, Cause: end.Cause, Sequel: next + line.HintLine(s.config.Hint) + line.HintLine(end.Hint)}
	if lostWork := s.failOrphans(open, end.Final); lostWork || wanted || !end.Clean {
		s.Say(end.Cause + next + line.HintLine(end.Hint))
	}
	if end.Final {
		s.on(endedForGood)
	} else {
		s.on(endedForNow)
	}
	s.ToClient(line.Message{Kind: line.Ended, Ending: &end})
}

// failOrphans fails the calls that a server had when it ended. A subscription goes to the next server instead.
func (s *Stage) failOrphans(open []*line.Call, isFinal bool) (lostWork bool) {
	var subscriptions []line.Message
	for _, c := range open {
		if request, found := s.settings.subscription(c); found && !isFinal {
			subscriptions = append(subscriptions, request)
		} else {
			lostWork = lostWork || c.IsWork()
			s.answer(c.Fail(s.failure))
		}
	}
	s.keepFirst(subscriptions)
	return lostWork || isFinal && len(s.backlogged) > 0
}

// keepFirst puts messages at the front of the backlog.
func (s *Stage) keepFirst(messages []line.Message) {
	s.takeBacklog(func(m line.Message) { messages = append(messages, m) })
	for _, m := range messages {
		s.keep(m)
	}
}
