package ledger

import (
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/output"
	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// heartbeatInterval is the longest that a call with a token goes without a report.
const heartbeatInterval = 5 * time.Second

// progressPolicy turns the bars in the server's output into notifications, and
// sends a heartbeat where there are none: --progress.
type progressPolicy struct {
	noPolicy
	table    *requestTable
	act      actor
	showText bool // a bar's text is the server's output too, which --attach never withholds

	readers [2]progress.Reader // by stream
	// abandoned has the keys of the calls that were given up, and may still draw bars that look like a later call's.
	abandoned map[string]bool
	watches   map[*progressToken]*watch
	tail      output.Tail
	nextBeat  time.Time // no heartbeat is due before this; zero if no call has a token
}

// A watch follows the progress of one token.
type watch struct {
	token         *progressToken
	meter         progress.Meter
	serverReports bool // the server sends progress itself, so the guard sends none
	lastSent      time.Time
	quietUntil    time.Time // a response is about to pass, so nothing is sent before this
}

func newProgressPolicy(table *requestTable, act actor, showText bool) *progressPolicy {
	return &progressPolicy{table: table, act: act, showText: showText, abandoned: map[string]bool{}, watches: map[*progressToken]*watch{}}
}

func (p *progressPolicy) watchOf(token *progressToken) *watch {
	if p.watches[token] == nil {
		p.watches[token] = &watch{token: token}
	}
	return p.watches[token]
}

// watchFor returns nil unless the guard may report on a call.
func (p *progressPolicy) watchFor(c *call) *watch {
	if c == nil || c.token == nil || c.muted || p.watchOf(c.token).serverReports {
		return nil
	}
	return p.watchOf(c.token)
}

func (p *progressPolicy) notification(m frame.Message) (kept bool) {
	if string(m.Method) != mcp.Progress {
		return false
	}
	token := p.table.tokens.find(m.Params)
	if token == nil {
		return false
	}
	w := p.watchOf(token)
	w.serverReports = true
	params, changed := w.meter.Follow(m.Params)
	if changed {
		p.act.toClient(mcp.Request(nil, mcp.Progress, rawjson.Set(params, []byte(token.spelling), "progressToken")))
	}
	return changed
}

// holdUntil keeps a response at a distance from the guard's last notification.
func (p *progressPolicy) holdUntil(c *call, _ []byte) time.Time {
	if c.token == nil {
		return time.Time{}
	}
	w := p.watchOf(c.token)
	w.quietUntil = p.act.now.Add(progress.Interval)
	if until := w.lastSent.Add(progress.Distance); until.After(p.act.now) {
		return until
	}
	return time.Time{}
}

// lateResponse takes only a result for the end of the work. An error may just confirm the cancellation, while a thread goes on.
func (p *progressPolicy) lateResponse(m *frame.Message) {
	if !m.Failed {
		delete(p.abandoned, string(mcp.Key(m.ID)))
	}
}

func (p *progressPolicy) serverStarted() { clear(p.abandoned) }

func (p *progressPolicy) closed(c *call) {
	if c.token != nil && c.token.users == 0 {
		delete(p.watches, c.token)
	}
	if c.givenUp && c.method == mcp.CallTool {
		key := c.key
		if len(p.abandoned) >= 1024 {
			key = "" // No response clears this one, which stands for all further calls.
		}
		p.abandoned[key] = true
	}
}

// output gives bars to a call only while no other is at work.
func (p *progressPolicy) output(from stream, data []byte) {
	p.tail.Add(data)
	w := p.watchFor(p.table.soleWork())
	if w == nil || len(p.abandoned) > 0 {
		p.readers[from] = progress.Reader{}
		return
	}
	p.readers[from].Read(data, w.meter.See)
	p.report(w)
}

func (p *progressPolicy) barDeadline() time.Time {
	if w := p.watchFor(p.table.soleWork()); w != nil {
		if due, ok := w.meter.Due(); ok {
			return latest(due, w.quietUntil)
		}
	}
	return time.Time{}
}

func (p *progressPolicy) deadline() time.Time { return earliest(p.barDeadline(), p.nextBeat) }

func (p *progressPolicy) advance() {
	if p.act.expired(p.barDeadline()) {
		p.report(p.watchFor(p.table.soleWork()))
	}
	if p.act.expired(p.nextBeat) {
		p.beat()
	}
	if p.nextBeat.IsZero() && len(p.table.tokens.open) > 0 {
		p.nextBeat = p.act.now.Add(heartbeatInterval)
	}
}

func (p *progressPolicy) report(w *watch) {
	if p.act.now.Before(w.quietUntil) {
		return
	}
	if report, ok := w.meter.Report(p.act.now); ok {
		p.send(w, report)
	}
}

// beat sends the heartbeats that are due.
func (p *progressPolicy) beat() {
	p.nextBeat = time.Time{}
	for c := range p.table.calls() {
		w := p.watchFor(c)
		if w == nil || c.worker == atPolicy || !c.isWork() {
			continue
		}
		due := latest(latest(c.began, w.lastSent).Add(heartbeatInterval), w.quietUntil)
		if !due.After(p.act.now) {
			line := ""
			if c.worker == atServer {
				line = p.tail.LastLine(c.outputBefore)
			}
			p.send(w, w.meter.Heartbeat(p.act.now, line))
			due = p.act.now.Add(heartbeatInterval)
		}
		p.nextBeat = earliest(p.nextBeat, due)
	}
}

func (p *progressPolicy) send(w *watch, report progress.Report) {
	w.lastSent = p.act.now
	if !p.showText {
		report.Message = ""
	}
	p.act.toClient(mcp.Request(nil, mcp.Progress, report.Params([]byte(w.token.spelling))))
}
