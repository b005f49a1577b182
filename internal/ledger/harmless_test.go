package ledger

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/progress"
)

func (b *bench) stderr(text string) {
	b.FromStderr([]byte(text), b.clock)
	b.collect()
}

func (b *bench) expectRestart(end Ending, want bool) {
	b.t.Helper()
	_, restart := b.ServerEnded(end, b.clock)
	b.collect()
	if restart != want {
		b.t.Fatalf("restart is %v", restart)
	}
	if restart {
		b.start()
	}
}

var died = Ending{Cause: "it died"}

func TestServerThatExitsOnDiscoverGetsOneMoreStart(t *testing.T) {
	discover, initialize := message(1, "server/discover", ""), message(2, "initialize", "")
	b := newBench(t, Config{})
	b.client(discover)
	b.expectRestart(died, true)
	b.expect(ToClient, `~"id":1,"error":{"code":-32601`)
	b.client(initialize)
	b.expect(ToServer, discover, initialize)
	b.expectRestart(died, false)
	b.expect(ToClient, "~it died")

	b = newBench(t, Config{})
	b.client(discover)
	b.stdout(`{"jsonrpc":"2.0","id":1,"error":{"code":-32600,"message":"expected initialize"}}`)
	b.client(initialize)
	b.expectRestart(died, true)
	b.stdout(answer(2, "{}"))
	b.expect(ToServer, discover, initialize, initialize)
	b.expect(ToClient, "~expected initialize", answer(2, "{}"))
}

func TestNoSecondStartOnceWorkMayHaveBegun(t *testing.T) {
	for _, answered := range []bool{false, true} {
		b := newBench(t, Config{})
		b.client(message(1, "server/discover", ""))
		if answered {
			b.stdout(answer(1, "{}"))
			b.client(message(2, "server/discover", ""))
		} else {
			b.client(toolCall(2))
		}
		b.expectRestart(died, false)
	}
}

func TestMissingModuleGetsOneStartWithoutTheHook(t *testing.T) {
	const missing = "ModuleNotFoundError: No module named 'lab'\n"
	hooked, initialize := Ending{Cause: "it died", SetPythonPath: true}, message(1, "initialize", "")
	b := newBench(t, Config{})
	b.client(initialize)
	b.ClientClosed()
	b.stderr(missing)
	b.expectRestart(hooked, true)
	b.expect(ToServer, initialize, initialize)
	b.expect(CloseServer, "", "")
	b.expect(Say, "~without isolation")
	b.expect(ToClient)
	if !b.WithoutHook() {
		t.Error("the next server would get the hook")
	}
	b.stderr(missing)
	b.expectRestart(hooked, false)
	b.expect(ToClient, "~No module named")

	for _, c := range []struct {
		end            Ending
		frames, output string
	}{{died, "", missing}, {hooked, "", "SyntaxError\n"}, {hooked, notify("message", ""), missing}} {
		b := newBench(t, Config{})
		b.stdout(c.frames)
		b.stderr(c.output)
		b.expectRestart(c.end, false)
	}
}

func TestCrashReport(t *testing.T) {
	for _, c := range []struct{ before, during, want string }{
		{"", "", `it died\nrestarting it, so the next request may succeed; the server's state is lost"`},
		{"", "STOP 3\n", `it died, after it printed: STOP 3\nrestarting it, so the next request may succeed; the server's state is lost"`},
		{"ERROR: step rejected\n", "", `it died. It printed nothing during this call, and before that: ERROR: step rejected\nrestarting`},
		{"old\n", "a\nb\n", `printed: b\nrestarting it, so the next request may succeed; the server's state is lost\nThe server's last output:\na\nb\nIts output before this call:\nold"`},
	} {
		b := newBench(t, Config{Restart: true})
		b.stderr("from the first server\n")
		b.expectRestart(died, true)
		b.client(toolCall(1))
		b.stderr(c.before)
		b.stdout(answer(1, "0"))
		b.client(toolCall(2))
		b.stderr(c.during)
		b.crash()
		b.expect(ToClient, answer(1, "0"), "~"+c.want)
	}
}

func TestResponseKeepsItsDistanceFromProgress(t *testing.T) {
	b := newBench(t, Config{Progress: true})
	b.client(tokenCall(1, 9))
	b.stdout("\r 50%", answer(1, "0"), "\r 99%")
	b.wait(progress.Distance - 1)
	b.expect(ToClient, `~"progress":50`)
	b.wait(time.Minute)
	b.expect(ToClient, answer(1, "0"))
}

func TestEmptyCursor(t *testing.T) {
	const first = `{"tools":[{"name":"a"}],"nextCursor":"","cacheScope":"public"}`
	const extended = `{"tools":[{"name":"a"},{"name":"added"}],"nextCursor":"","cacheScope":"private"}`
	for name, c := range map[string]struct{ next, want string }{
		"leads on":          {answer(2000000001, `{"tools":[{"name":"b"}]}`), strings.Replace(first, "public", "private", 1)},
		"begins again":      {answer(2000000001, first), extended},
		"is refused":        {`{"jsonrpc":"2.0","id":2000000001,"error":{"code":-32602,"message":"no"}}`, extended},
		"is never answered": {"", extended},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, Config{Tools: []Tool{{Name: "added", Definition: []byte(`{"name":"added"}`)}}})
			b.client(message(1, "tools/list", ""))
			b.stdout(answer(1, first), c.next)
			b.wait(probeWait)
			b.client(message(2, "tools/list", ""))
			b.stdout(answer(2, first))
			b.expect(ToServer, "~tools/list", message(2000000001, "tools/list", `"cursor":""`), "~tools/list")
			b.expect(ToClient, answer(1, c.want), answer(2, c.want))
		})
	}
}

func TestClientWithHeadersGetsTheServersFraming(t *testing.T) {
	framed := func(message string) string {
		return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(message)+1, message)
	}
	b := newBench(t, Config{Timeout: time.Second})
	b.ClientUsesHeaders()
	b.client(toolCall(1), toolCall(2))
	b.stdout(framed(answer(1, "0")))
	b.expect(ToClient, framed(answer(1, "0")))
	b.expect(Say)
	b.stdout(answer(2, "0"))
	b.expect(ToClient, answer(2, "0"))
	b.client(toolCall(3))
	b.wait(time.Second)
	if cancellation := b.did[ToServer][3]; !strings.HasPrefix(cancellation, "Content-Length: ") {
		t.Errorf("the server got %q", cancellation)
	}
}

func TestNeitherSideWaitsForALineThatIsTooLong(t *testing.T) {
	b := newBench(t, Config{})
	b.stdout(message(7, "roots/list", ""))
	b.ClientLineTooLong([]frame.Message{{Role: frame.Request, ID: []byte("1")}}, 99)
	b.ClientLineTooLong([]frame.Message{{Role: frame.Response, ID: []byte("7")}}, 99)
	b.collect()
	b.expect(ToClient, "~roots/list", `~"id":1,"error":{"code":-32603,"message":"mcp-guard: refused a message of more than 99 bytes`)
	b.expect(ToServer, `~"id":7,"error"`)
}
