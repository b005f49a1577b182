package ledger

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// largestTask bounds the responses that are searched for a task.
const largestTask = 16 << 10

// A progressToken is one that open calls have.
type progressToken struct {
	spelling string // the client's
	key      string // the worker's
	renamed  bool   // the two differ
	users    int
}

// A tokenTable knows for which tokens the client still expects progress.
type tokenTable struct {
	open     map[string]*progressToken // by key
	ofTasks  recentSet                 // a task's token outlives its response
	unparsed recentSet                 // found in lines of the client's that are no frames
	reserved recentSet                 // of calls that were answered early or given up, and may still report
	renamed  int                       // how many were given another for that reason
}

func (t *tokenTable) use(spelling []byte) *progressToken {
	key := string(mcp.Key(spelling))
	renamed := t.reserved.has(key)
	if renamed {
		t.renamed++
		key = fmt.Sprintf(`"mcp-guard-%d"`, t.renamed)
	}
	token := t.open[key]
	if token == nil {
		if t.open == nil {
			t.open = map[string]*progressToken{}
		}
		token = &progressToken{spelling: string(spelling), key: key, renamed: renamed}
		t.open[key] = token
	}
	token.users++
	return token
}

// release takes nil too.
func (t *tokenTable) release(token *progressToken) {
	if token == nil {
		return
	}
	token.users--
	if token.users == 0 {
		delete(t.open, token.key)
	}
}

// find returns the open token that the params of a progress notification name, if any.
func (t *tokenTable) find(params []byte) *progressToken {
	key := mcp.Key(rawjson.Get(params, "progressToken"))
	if token := t.open[string(key)]; token != nil {
		return token
	}
	return t.open[string(otherType(key))]
}

// forClient returns a progress notification with the token that the client knows.
func (t *tokenTable) forClient(m *frame.Message) []byte {
	if t.renamed == 0 {
		return m.Raw
	}
	if token := t.find(m.Params); token != nil && token.renamed {
		return rawjson.Set(m.Raw, []byte(token.spelling), "params", "progressToken")
	}
	return m.Raw
}

// expects reports whether the client still expects the progress notification with these params.
func (t *tokenTable) expects(params []byte) bool {
	if t.find(params) != nil {
		return true
	}
	key := string(mcp.Key(rawjson.Get(params, "progressToken")))
	return t.ofTasks.has(key) || t.unparsed.has(key)
}

// keepIfTask keeps a call's token if its response began a task.
func (t *tokenTable) keepIfTask(c *call, response []byte) {
	if c.token != nil && (c.wantsTask || isTask(response)) {
		t.ofTasks.add(c.token.key)
	}
}

func isTask(response []byte) bool {
	if len(response) > largestTask {
		return false
	}
	result := rawjson.Get(response, "result")
	return rawjson.String(result, "resultType") == "task" || rawjson.Get(result, "task", "taskId") != nil
}

// tokenMember is compiled on first use, which spares every start the time.
var tokenMember = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"progressToken"\s*:\s*("(?:[^"\\]|\\.){0,256}"|-?[0-9][0-9.eE+-]{0,32})`)
})

// unparsedLine notes the tokens in a line that the server may understand though the guard does not.
func (t *tokenTable) unparsedLine(line []byte) {
	if !bytes.Contains(line, []byte("progressToken")) {
		return
	}
	for _, found := range tokenMember().FindAllSubmatch(line, 1024) {
		t.unparsed.add(string(mcp.Key(found[1])))
	}
}
