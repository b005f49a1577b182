package progress

import (
	"encoding/json"
	"time"

	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// Interval is the least time between two reports.
const Interval = 200 * time.Millisecond

// A Report is the content of a progress notification.
type Report struct {
	Progress float64 `json:"progress"`
	Total    float64 `json:"total"`
	Message  string  `json:"message,omitempty"`
}

// Params returns the params of the notification, with a token as its client spelled it.
func (r Report) Params(token []byte) json.RawMessage {
	params, _ := json.Marshal(r) // finite numbers and a string
	return rawjson.Set(params, token, "progressToken")
}

// A Meter follows the bars of one request. Its reports rise strictly and come
// at most five times a second. Its zero value is ready for use.
type Meter struct {
	finished float64 // 100 for each bar before the current one
	best     Bar
	seen     bool
	fresh    bool // best has not been reported
	reported time.Time
}

// See takes a bar. A lower one is ignored, unless it starts anew after one that finished.
func (m *Meter) See(bar Bar) {
	switch {
	case m.best.Percent >= 90 && bar.Percent > 0 && bar.Percent < 50:
		m.finished += 100
	case m.seen && bar.Percent <= m.best.Percent+1e-9:
		return
	}
	m.best, m.seen, m.fresh = bar, true, true
}

// Due returns when the next report may go out, if there is one.
func (m *Meter) Due() (time.Time, bool) { return m.reported.Add(Interval), m.fresh }

// Report returns the report that is due, if any.
func (m *Meter) Report(now time.Time) (Report, bool) {
	if due, ok := m.Due(); !ok || now.Before(due) {
		return Report{}, false
	}
	m.fresh, m.reported = false, now
	return Report{Progress: m.finished + m.best.Percent, Total: m.finished + 100, Message: m.best.Text}, true
}
