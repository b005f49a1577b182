package stage_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/stage"
)

const (
	probeWait    = 5 * time.Second
	probeTimeout = 2 * time.Minute
)

func TestAddedToolFollowsTheServersList(t *testing.T) {
	inBubble(t, stage.Options{Tools: added("work")}, nil, func(b *bench) {
		b.client(notify("initialized", ""), "["+toolCall(1)+","+message(2, "ping", "")+"]")
		b.stdout(answer(2000000001, `{"tools":[]}`))
		b.client(cancel(1))
		b.expect(toTool, "work")
		b.expect(stopTool, "work")
		b.stdout(notify("tools/list_changed", ""), answer(2000000002, `{"tools":[{"name":"work"}]}`))
		b.client(toolCall(3))
		b.expect(toServer, "~initialized", "~tools/list", "["+message(2, "ping", "")+"]", "~tools/list", toolCall(3))
		b.expect(toClient, "~list_changed")
	})
}

func TestServersOwnToolWinsOnlyForItsName(t *testing.T) {
	inBubble(t, stage.Options{Tools: added("work", "more")}, nil, func(b *bench) {
		b.client(message(1, "tools/list", ""))
		b.stdout(answer(1, `{"tools":[{"name":"work"}]}`))
		b.expect(toClient, answer(1, `{"tools":[{"name":"work"},{"name":"more"}]}`))
		more := message(3, "tools/call", `"name":"more"`)
		b.client(toolCall(2), more)
		b.expect(toServer, "~tools/list", toolCall(2))
		b.expect(toTool, "more")
	})
}

func TestAddedToolDoesNotWaitLongForAnIgnoredProbe(t *testing.T) {
	inBubble(t, stage.Options{Tools: added("work")}, nil, func(b *bench) {
		b.client(notify("initialized", ""), toolCall(1))
		b.wait(probeWait - 1)
		b.expect(toTool)
		b.wait(1)
		b.expect(toTool, "work")
		b.wait(probeTimeout)
		b.client(toolCall(2))
		b.expect(toTool, "work")
	})
}

func TestEmptyCursor(t *testing.T) {
	const first = `{"tools":[{"name":"a"}],"nextCursor":"","cacheScope":"public"}`
	const extended = `{"tools":[{"name":"a"},{"name":"added"}],"nextCursor":"","cacheScope":"private"}`
	for name, c := range map[string]struct{ next, want string }{
		"leads on":          {answer(2000000002, `{"tools":[{"name":"b"}]}`), strings.Replace(first, "public", "private", 1)},
		"begins again":      {answer(2000000002, first), extended},
		"is refused":        {`{"jsonrpc":"2.0","id":2000000002,"error":{"code":-32602,"message":"no"}}`, extended},
		"is never answered": {"", extended},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, stage.Options{Tools: added("added")}, nil, func(b *bench) {
				b.client(message(1, "tools/list", ""))
				b.stdout(answer(1, first), answer(2000000001, first), c.next)
				b.wait(probeWait)
				b.client(message(2, "tools/list", ""))
				b.stdout(answer(2, first))
				b.expect(toServer, "~tools/list", "~tools/list", message(2000000002, "tools/list", `"cursor":""`), "~tools/list")
				b.expect(toClient, answer(1, c.want), answer(2, c.want))
			})
		})
	}
}
