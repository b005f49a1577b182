package ledger

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// hasEmptyResult has MCP's methods. Each one's result is an object, which for some is empty.
var hasEmptyResult = map[string]bool{
	mcp.Ping: true, mcp.SetLevel: true, mcp.Subscribe: true, mcp.Unsubscribe: true,

	mcp.Initialize: false, mcp.Discover: false, mcp.Listen: false, mcp.ListTools: false, mcp.CallTool: false,
	mcp.ListResources: false, mcp.ListTemplates: false, mcp.ReadResource: false,
	mcp.ListPrompts: false, mcp.GetPrompt: false, mcp.Complete: false,
	"tasks/get": false, mcp.TaskResult: false, "tasks/list": false, "tasks/cancel": false,
}

// usableReply turns a response into a reply that every client can read. The
// TypeScript and Python clients drop any other, and wait.
func (r *serverRouter) usableReply(c *call, m *frame.Message, exactID bool) reply {
	response := m.Raw
	switch {
	case !exactID:
		r.out.note(IDType, m.Raw)
		response = rawjson.Set(response, []byte(c.id), "id")
	case string(m.ID) != c.id && !rawjson.IsString(m.ID) && bytes.ContainsAny(m.ID, ".eE"):
		r.mended(m, "restored an integer id that came back as a fraction")
		response = rawjson.Set(response, []byte(c.id), "id")
	}
	if m.ObjectResult && !m.Failed {
		return reply{origin: fromServer, raw: response}
	}
	result, failure := rawjson.Get(response, "result"), rawjson.Get(response, "error")
	empty, isMCP := hasEmptyResult[c.method]
	switch {
	case m.Failed && result != nil:
		return r.unusable(c, "the server's response has both a result and an error: "+excerpt(m.Raw))
	case m.Failed && !isValidError(failure):
		r.mended(m, "gave an error the integer code and the message that JSON-RPC requires")
		response = rawjson.Set(response, validError(failure), "error")
	case m.Failed:
	case result == nil:
		return r.unusable(c, noOutcomeCause(m.Raw))
	case empty && (!rawjson.Present(result) || string(rawjson.Compact(result)) == "[]"):
		r.mended(m, "replaced [] or null with {} as an empty result")
		response = rawjson.Set(response, []byte("{}"), "result")
	case isMCP:
		return r.unusable(c, fmt.Sprintf("the server's result of %s is not an object: %s", c.method, excerpt(result)))
	}
	return reply{origin: fromServer, failed: m.Failed, raw: response}
}

func (r *serverRouter) mended(m *frame.Message, what string) {
	r.out.sayOnce(what)
	r.out.note(Envelope, m.Raw)
}

func (r *serverRouter) unusable(c *call, cause string) reply {
	r.out.note(Unusable, []byte(c.id))
	cause = r.table.readable(cause)
	r.out.sayFailed(c, cause)
	return reply{origin: fromFault, failed: true, cause: cause}
}

func noOutcomeCause(response []byte) string {
	return "the server's response has neither a result nor an error: " + excerpt(response)
}

func isValidError(failure []byte) bool {
	_, err := strconv.ParseInt(string(rawjson.Get(failure, "code")), 10, 64)
	return err == nil && rawjson.IsString(rawjson.Get(failure, "message"))
}

// validError keeps all that can be kept of an error: its words, its other members, and its code if that spells an integer.
func validError(failure []byte) []byte {
	code, message := rawjson.Get(failure, "code"), rawjson.Get(failure, "message")
	switch {
	case rawjson.IsString(failure):
		message = failure
	case !rawjson.IsString(message):
		message = rawjson.Quote(string(failure))
	}
	number, err := strconv.ParseFloat(string(bytes.Trim(code, `"`)), 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		number = mcp.CodeInternal
		if rawjson.Present(code) && rawjson.IsString(rawjson.Get(failure, "message")) {
			message = rawjson.Quote(fmt.Sprintf("%s (code %s)", rawjson.Text(message), code))
		}
	}
	return rawjson.Set(rawjson.Set(failure, strconv.AppendInt(nil, int64(number), 10), "code"), message, "message")
}
