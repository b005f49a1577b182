// Package check runs a server unprotected, as a client would, and reports what
// would trouble a client. It sees with the proxy's own scanner and ledger.
package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

const mostPages = 1000

// Options say what to check.
type Options struct {
	Command  []string
	Calls    []Call
	MaxFrame int
	Timeout  time.Duration      // for each request
	Version  string             // the product's
	OnPhase  func(phase string) // may be nil
}

// A Call is a tool call to make.
type Call struct {
	Tool      string
	Arguments json.RawMessage
}

// A Report is the outcome of a check.
type Report struct {
	Verdict  Verdict    `json:"verdict"`
	Server   string     `json:"server"`
	Revision string     `json:"revision"`
	Tools    []string   `json:"tools"`
	Calls    []Outcome  `json:"calls"`
	Findings []*Finding `json:"findings"`
}

// A Verdict sums up a report.
type Verdict string

// The verdicts.
const (
	Clean    Verdict = "clean"
	Findings Verdict = "findings"
	Failed   Verdict = "failed" // the server died or did not answer
)

// An Outcome is what a [Call] returned. A tool's own failure is no finding.
type Outcome struct {
	Tool   string `json:"tool"`
	Failed bool   `json:"failed"`
	Sample string `json:"sample"`
}

type object = map[string]any

// errOver means that no further request can be made.
var errOver = errors.New("the server is not answering")

type checker struct {
	Options
	*connection
	report Report
	meta   object // for each request in the stateless revision; otherwise nil
}

// Run checks a server. It fails only if ctx ends.
func Run(ctx context.Context, options Options) (*Report, error) {
	c := &checker{Options: options, report: Report{Tools: []string{}, Calls: []Outcome{}}}
	c.connection = newConnection(options)
	if c.start() {
		_ = c.converse(ctx) // each failure has made its finding
		c.shutDown(ctx)
	}
	c.report.Findings, c.report.Verdict = c.findings.list()
	return &c.report, ctx.Err()
}

func (c *checker) converse(ctx context.Context) error {
	capabilities, err := c.greet(ctx)
	if err != nil {
		return err
	}
	for _, list := range []string{"tools", "resources", "prompts"} {
		if rawjson.Present(rawjson.Get(capabilities, list)) {
			if err := c.list(ctx, list); err != nil {
				return err
			}
		}
	}
	for i, call := range c.Calls {
		if err := c.call(ctx, call, i); err != nil {
			return err
		}
	}
	return nil
}

// greet tries the handshake first, since a server of that era may ignore server/discover or die of it.
func (c *checker) greet(ctx context.Context) (capabilities []byte, err error) {
	client := object{"name": "mcp-guard check", "version": c.Version}
	result, err := c.ask(ctx, mcp.Initialize, object{"protocolVersion": mcp.HandshakeRevisions[0], "capabilities": object{}, "clientInfo": client})
	info := rawjson.Get(result, "serverInfo")
	c.report.Revision = rawjson.String(result, "protocolVersion")
	if refusal, refused := errors.AsType[*jsonrpc2.Error](err); refused {
		c.meta = object{mcp.MetaVersion: mcp.Stateless, mcp.MetaCapabilities: object{}, mcp.MetaClientInfo: client}
		if result, err = c.ask(ctx, mcp.Discover, object{"_meta": c.meta}); err != nil {
			if !errors.Is(err, errOver) {
				c.found(refusedHandshake, refusal.Message)
			}
			return nil, err
		}
		info, c.report.Revision = rawjson.Get(result, "_meta", mcp.MetaServerInfo), mcp.Stateless
	} else if err == nil {
		err = c.exchange(ctx, mcp.Initialized, func() error { return c.conn.Notify(ctx, mcp.Initialized, nil) })
	}
	if name := rawjson.String(info, "name"); name != "" {
		c.report.Server = name + " " + rawjson.String(info, "version")
	}
	return rawjson.Get(result, "capabilities"), err
}

func (c *checker) list(ctx context.Context, what string) error {
	c.enter(what + "/list")
	params := object{}
	if c.meta != nil {
		params["_meta"] = c.meta
	}
	for range mostPages {
		result, err := c.ask(ctx, what+"/list", params)
		if refusal, refused := errors.AsType[*jsonrpc2.Error](err); refused {
			c.foundUnlessOurs(refusedList, refusal.Message)
			return nil
		}
		for tool := range rawjson.Elements(rawjson.Get(result, "tools")) {
			c.report.Tools = append(c.report.Tools, rawjson.String(tool, "name"))
		}
		next := rawjson.String(result, "nextCursor")
		if next == "" {
			return err
		}
		if next == params["cursor"] {
			break
		}
		params["cursor"] = next
	}
	c.found(refusedList, "the pages of the list do not end")
	return nil
}

func (c *checker) call(ctx context.Context, call Call, number int) error {
	c.enter(mcp.CallTool + " " + call.Tool)
	meta := object{"progressToken": fmt.Sprint("check-", number)}
	maps.Copy(meta, c.meta)
	result, err := c.ask(ctx, mcp.CallTool, object{"name": call.Tool, "arguments": call.Arguments, "_meta": meta})
	outcome := Outcome{Tool: call.Tool, Failed: err != nil || string(rawjson.Get(result, "isError")) == "true"}
	said := string(result)
	for block := range rawjson.Elements(rawjson.Get(result, "content")) {
		if said = rawjson.String(block, "text"); said != "" {
			break
		}
	}
	if refusal, refused := errors.AsType[*jsonrpc2.Error](err); refused {
		said, err = refusal.Message, nil
	} else if err != nil {
		said = "no answer"
	}
	outcome.Sample = sample(noise.First(said, sampleSize))
	c.report.Calls = append(c.report.Calls, outcome)
	return err
}
