package result

import (
	"testing"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

func TestOwnResultsThatClientsReject(t *testing.T) {
	for result, want := range map[string]string{
		`{"content":["hi"]}`: "content[0] must be an object", `{"content":[],"isError":1}`: "isError",
		`{"content":[{"type":"text","text":1}]}`: `string "text"`, `{"content":[{"text":""}]}`: `"type"`,
		`{"content":[{"type":"image","mimeType":"a/b","data":"b'AA'"}]}`: "base64",
	} {
		testkit.Contains(t, whyRejected([]byte(result)), want)
	}
}
