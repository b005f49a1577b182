package stage_test

import (
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/stage"
)

const stuckAfter = 10 * time.Second

func TestTimeoutSparesWhatWaitsByDesign(t *testing.T) {
	b := newBench(t, stage.Options{Timeout: time.Second})
	b.client(message(1, "subscriptions/listen", ""), message(2, "initialize", ""), toolCall(3), message(4, "tasks/result", ""), message(5, "server/discover", ""))
	b.expect(toServer, "~listen", "~initialize", "~call", "~tasks", "~discover")
	b.wait(time.Hour)
	b.expect(toClient, `~"id":3,"error"`)
	b.expect(toServer, `~"requestId":3`)
}

func TestCallThatTimesOutBeforeAServerIsReadyIsNeverSent(t *testing.T) {
	b := newBench(t, stage.Options{Timeout: time.Second, Restart: true})
	b.crash()
	b.client(toolCall(1))
	b.wait(time.Second)
	b.expect(toClient, "~(--timeout)")
	b.client(toolCall(2))
	b.start()
	b.expect(toServer, toolCall(2))
}

func TestServerThatAnswersNothingAfterATimeoutIsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		restart        bool
		ping, list     string
		wantsStopCount int
	}{
		"stuck":             {true, "", "", 1},
		"without --restart": {false, "", "", 0},
		"answers the ping":  {true, answer(2000000001, "{}"), "", 0},
		"ignores pings":     {true, "", answer(2000000002, "{}"), 0},
		"finishes late":     {true, answer(1, "0"), "", 0},
	} {
		b := newBench(t, stage.Options{Timeout: time.Second, Restart: c.restart})
		b.client(toolCall(1))
		b.wait(time.Second)
		b.stdout(c.ping)
		b.wait(stuckAfter - 1)
		b.stdout(c.list)
		b.expect(stopServer)
		b.wait(1)
		if got := len(b.did[stopServer]); got != c.wantsStopCount {
			t.Errorf("%s: stopped %d times", name, got)
		}
	}
}
