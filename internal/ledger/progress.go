package ledger

import (
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/progress"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// output takes noise or stderr.
func (l *Ledger) output(bars *progress.Reader, data []byte) {
	l.tail.Add(data)
	t := l.watchedToken()
	if t == nil {
		*bars = progress.Reader{}
		return
	}
	bars.Read(data, t.meter.See)
	l.reportProgress()
}

// watchedToken returns the token that bars belong to. That is known only while
// exactly one request is at work.
func (l *Ledger) watchedToken() *token {
	if !l.config.Progress {
		return nil
	}
	var sole *request
	for r := l.first; r != nil; r = r.next {
		if r.place == atServer && r.isWork() {
			if sole != nil {
				return nil
			}
			sole = r
		}
	}
	if sole == nil || sole.token == nil || sole.token.serverSpoke {
		return nil
	}
	return sole.token
}

func (l *Ledger) progressDue() (time.Time, bool) {
	if t := l.watchedToken(); t != nil {
		return t.meter.Due()
	}
	return time.Time{}, false
}

func (l *Ledger) reportProgress() {
	t := l.watchedToken()
	if t == nil {
		return
	}
	report, ok := t.meter.Report(l.now)
	if !ok {
		return
	}
	if !l.config.AttachToCrashes {
		report.Message = "" // it is the server's output too
	}
	l.do(ToClient, mcp.Request(nil, mcp.Progress, report.Params([]byte(t.spelling))))
}

// allowProgress reports whether the client still expects a progress notification.
func (l *Ledger) allowProgress(m frame.Message) bool {
	key := mcp.Key(rawjson.Get(m.Params, "progressToken"))
	t := l.tokens[string(key)]
	if t == nil {
		t = l.tokens[string(otherType(key))]
	}
	if t != nil {
		t.serverSpoke = true
	}
	return t != nil || l.blind || l.taskTokens.has(string(key))
}
