package ledger

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

const (
	waitTool   = "guard_wait"
	outputTool = "guard_output"
	cancelTool = "guard_cancel"
)

// A toolRequest is a call that the policy answers itself.
type toolRequest struct {
	call      *call
	arguments []byte // valid only until the policy returns
	stateless bool
}

// ownTools have short descriptions, as every guarded server adds them to the model's context.
func (p *jobsPolicy) ownTools() []Tool {
	tool := func(name, description, schema string, run func(toolRequest)) Tool {
		return Tool{
			Name:       name,
			Definition: fmt.Appendf(nil, `{"name":%q,"description":%q,%s}`, name, description, schema),
			run:        func(c *call, params []byte) { run(p.keep(c, params)) },
		}
	}
	const readOnly = `,"annotations":{"readOnlyHint":true}`
	return []Tool{
		tool(waitTool, "Wait for a job: a call of this server that is still running. Returns its result, or else its status and new output.",
			fmt.Sprintf(`"inputSchema":{"type":"object","properties":{"jobId":{"type":"string"},`+
				`"waitSeconds":{"type":"number","description":"Default and maximum: %g"}},"required":["jobId"]}`, p.after.Seconds())+readOnly,
			p.waitFor),
		tool(outputTool, "Read a page of a job's output. Without jobId, list the jobs and the server's recent output.",
			`"inputSchema":{"type":"object","properties":{"jobId":{"type":"string"},"offset":{"type":"integer"}}}`+readOnly,
			p.showOutput),
		tool(cancelTool, "Ask a job to stop. With force, restart the server to stop it for sure; the server's state is then lost.",
			`"inputSchema":{"type":"object","properties":{"jobId":{"type":"string"},"force":{"type":"boolean"}},"required":["jobId"]}`,
			p.cancelJob),
	}
}

// keep takes a call that is neither for the server nor to become a job.
func (p *jobsPolicy) keep(c *call, params []byte) toolRequest {
	p.closed(c)
	p.table.move(c, atPolicy)
	return toolRequest{call: c, arguments: rawjson.Get(params, "arguments"), stateless: isStateless(params)}
}

// takeOwnTool takes a call that names one of this guard's jobs, even if the
// server has a tool of the same name, as it does if it is another guard.
func (p *jobsPolicy) takeOwnTool(c *call, request clientRequest) bool {
	i := p.tools.indexOf(request.name)
	if i < 0 || p.tools.tools[i].run == nil || p.find(rawjson.String(request.params, "arguments", "jobId")) == nil {
		return false
	}
	p.tools.tools[i].run(c, request.params)
	return true
}

func (p *jobsPolicy) refuse(request toolRequest, problem string) {
	p.answer(request.call, textResult(noise.Prefix+problem, true), request.stateless)
}

// jobField returns the job that a request names, or what is wrong.
func (p *jobsPolicy) jobField(request toolRequest) (j *job, problem string) {
	id := rawjson.Get(request.arguments, "jobId")
	j = p.find(strings.TrimSpace(rawjson.String(id)))
	switch {
	case !rawjson.Present(id):
		return nil, "jobId is missing. " + p.listJobs()
	case j == nil:
		return nil, fmt.Sprintf("jobId %s names no job; jobs end with the guard. %s", shorten(string(id)), p.listJobs())
	}
	return j, ""
}

// number reads a field that must not be negative.
func (r toolRequest) number(field string) (value float64, given bool, problem string) {
	spelled := rawjson.Get(r.arguments, field)
	if !rawjson.Present(spelled) {
		return 0, false, ""
	}
	value, err := strconv.ParseFloat(string(spelled), 64)
	if err != nil || value < 0 || math.IsNaN(value) {
		return 0, false, fmt.Sprintf("%s must be a number, zero or more, not %s", field, shorten(string(spelled)))
	}
	return value, true, ""
}
