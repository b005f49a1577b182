package ledger

import (
	"fmt"
	"math"

	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/output"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// showOutput is guard_output.
func (p *jobsPolicy) showOutput(request toolRequest) {
	offset, _, problem := request.number("offset")
	if problem == "" && offset != math.Trunc(offset) {
		problem = "offset must be a whole number, not " + shorten(string(rawjson.Get(request.arguments, "offset")))
	}
	var j *job
	if id := rawjson.Get(request.arguments, "jobId"); problem == "" && rawjson.Present(id) && string(id) != `""` {
		j, problem = p.jobField(request)
	}
	switch {
	case problem != "":
		p.refuse(request, problem)
	case j == nil && !p.record.shown:
		p.answer(request.call, textResult(p.listJobs()+"\n"+withheld, false), request.stateless)
	case j == nil:
		text := p.listJobs() + quoteOutput("The server's recent output", p.record.server.Summary(0))
		p.answer(request.call, textResult(text, false), request.stateless)
	case !p.record.shown:
		p.answer(request.call, j.result(p.act.now, withheld, false), request.stateless)
	default:
		p.showPage(request, j, int64(min(offset, math.MaxInt64/2)))
	}
}

func (p *jobsPolicy) showPage(request toolRequest, j *job, offset int64) {
	p.act.useFiles(func(files JobFiles) func() {
		data, size, path, err := files.Output(j.id, offset, pageWindow)
		page, used := output.Page(data, pageSize)
		return func() {
			if offset > size {
				p.refuse(request, fmt.Sprintf("offset %d is past the end of the output of job %s, which has %d bytes", offset, j.id, size))
				return
			}
			next := offset + int64(used)
			text := fmt.Sprintf("Job %s is %s. The next offset is %d, of %d bytes.", j.id, j.status, next, size)
			if path != "" {
				text += " The output is in " + path + "."
			}
			if err != nil {
				text += " The rest of the output could not be saved: " + noise.First(err.Error(), 300) + "."
			}
			if j.skipped > 0 {
				text += fmt.Sprintf(" Later output is not being saved; %s shows its end.", waitTool)
			}
			title := "Output"
			if j.shared {
				title += sharedNote
			}
			result := rawjson.Set(j.result(p.act.now, text+quoteOutput(title, page), false), fmt.Append(nil, next), "_meta", "mcp-guard/job", "nextOffset")
			p.answer(request.call, result, request.stateless)
		}
	})
}
