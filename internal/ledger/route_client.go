package ledger

import (
	"bytes"
	"fmt"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// pythonClient is the name that the Python SDK's client gives itself. It reads NaN and Infinity.
const pythonClient = "mcp"

// A clientRouter decides where each message of the client's goes.
type clientRouter struct {
	table    *requestTable
	session  *session
	policies policies

	// heardRequest leaves out server/discover, after which a client may try initialize.
	heardRequest bool
	spareParts   []linePart // reused for each line, so that routing allocates nothing
}

// A clientRequest is a request as the policies see it. Its bytes last only for that call.
type clientRequest struct {
	raw, params []byte
	name        []byte // of the tool or prompt, decoded
	meta        []byte
}

func (r *clientRouter) route(raw []byte, messages []frame.Message) {
	if len(messages) == 0 {
		if len(bytes.TrimSpace(raw)) > 0 {
			r.table.unparsedLine(raw)
		}
		r.session.post(clientLine{raw: raw})
		return
	}
	line := clientLine{raw: raw, parts: r.spareParts[:0], batch: mcp.IsBatch(raw)}
	for i := range messages {
		part := r.routeMessage(&messages[i], line.batch)
		if part.raw != nil {
			line.parts = append(line.parts, part)
		}
		line.altered = line.altered || !sameMemory(part.raw, messages[i].Raw)
	}
	r.session.post(line)
	clear(line.parts)
	r.spareParts = line.parts
}

// refuse answers for a line that was too long to be read, so that neither side waits for it.
func (r *clientRouter) refuse(messages []frame.Message, limit int) {
	cause := fmt.Sprintf("refused a message of more than %d bytes from the client; send less, or raise --max-frame", limit)
	r.table.out.sayOnce(cause)
	for _, m := range messages {
		if m.Role == frame.Request {
			r.table.fail(r.table.open(m.ID, ""), fromFault, cause)
			continue
		}
		m.Raw, m.Failed = mcp.Failure(m.ID, noise.Prefix+cause), true
		if response := r.session.clientResponse(&m); response != nil {
			r.session.submit(nil, response)
		}
	}
}

// routeMessage returns what is left of a message for the server, which may be nothing.
func (r *clientRouter) routeMessage(m *frame.Message, inBatch bool) linePart {
	switch m.Role {
	case frame.Request:
		return r.request(m, inBatch)
	case frame.Response:
		return linePart{raw: r.session.clientResponse(m)}
	default:
		return linePart{raw: r.notification(m)}
	}
}

func (r *clientRouter) request(m *frame.Message, inBatch bool) linePart {
	method := mcp.CallTool
	if string(m.Method) != method { // The commonest method needs no allocation.
		method = string(m.Method)
	}
	c := r.table.open(m.ID, method)
	c.inBatch = inBatch
	r.heardRequest = r.heardRequest || method != mcp.Discover
	request := clientRequest{params: m.Params}
	for key, value := range rawjson.Members(m.Params) {
		switch string(key) {
		case "name":
			request.name = rawjson.Text(value)
		case "_meta":
			request.meta = value
		case "task":
			c.wantsTask = rawjson.Present(value)
		}
	}
	if method == mcp.Initialize && rawjson.String(m.Params, "clientInfo", "name") == pythonClient ||
		rawjson.String(request.meta, mcp.MetaClientInfo, "name") == pythonClient {
		r.table.out.keepsNonFinite = true
	}
	if spelling := rawjson.Get(request.meta, "progressToken"); rawjson.Present(spelling) {
		c.token = r.table.tokens.use(spelling)
	}
	request.raw = c.forWorker(m.Raw)
	r.session.callOpened(c, request.raw)
	if r.policies.request(c, request) {
		return linePart{}
	}
	return linePart{request.raw, c}
}

// notification returns what the server gets of one, which may be nothing.
func (r *clientRouter) notification(m *frame.Message) []byte {
	switch string(m.Method) {
	case mcp.Initialized:
		r.policies.notification(*m)
		if !r.session.clientInitialized(m.Raw) {
			return nil
		}
	case mcp.Cancelled:
		return r.cancellation(m)
	}
	return m.Raw
}

func (r *clientRouter) cancellation(m *frame.Message) []byte {
	c := r.table.byClientID(rawjson.Get(m.Params, "requestId"))
	if c == nil && r.session.ready() {
		return m.Raw
	}
	if c == nil || c.client != waiting {
		return nil
	}
	worker, message := c.worker, m.Raw
	if c.renamed {
		message = rawjson.Set(message, c.workerID(), "params", "requestId")
	}
	r.table.cancel(c)
	if worker == atTool {
		r.table.out.toTool(int(c.tool), message)
	}
	if worker != atServer {
		return nil
	}
	return message
}

// sameMemory reports whether a and b are the very same bytes, not merely equal ones.
func sameMemory(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }
