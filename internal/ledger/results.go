package ledger

import (
	"fmt"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

func isStateless(params []byte) bool {
	return rawjson.String(params, "_meta", mcp.MetaVersion) >= mcp.Stateless
}

func withResultType(result []byte, stateless bool) []byte {
	if !stateless || rawjson.Get(result, "resultType") != nil {
		return result
	}
	return rawjson.Set(result, []byte(`"complete"`), "resultType")
}

func textResult(text string, isError bool) []byte {
	result := fmt.Appendf(nil, `{"content":[%s]}`, textBlock(text))
	if isError {
		return rawjson.Set(result, []byte("true"), "isError")
	}
	return result
}

func textBlock(text string) []byte {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, rawjson.Quote(text))
}

func isErrorResult(response []byte) bool {
	return mcp.IsToolError(rawjson.Get(response, "result"))
}

// sharedNote follows the title of output that may not be one call's alone.
const sharedNote = " (other calls were running too, so some may be theirs)"

func quoteOutput(title, output string) string {
	if output == "" {
		return ""
	}
	return "\n" + title + ":\n" + output
}

// hintLine formats a hint, if there is one, to follow a message.
func hintLine(hint string) string {
	if hint == "" {
		return ""
	}
	return "\nhint: " + hint
}
