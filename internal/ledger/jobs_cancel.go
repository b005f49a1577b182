package ledger

import (
	"fmt"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// mostCasualties is how many of the calls that a forced restart failed are named.
const mostCasualties = 20

// A forcing is a guard_cancel that waits for the server to be replaced.
type forcing struct {
	toolRequest
	job        *job
	generation int // of the server that is being stopped
	casualties []string
}

// cancelJob is guard_cancel.
func (p *jobsPolicy) cancelJob(request toolRequest) {
	j, problem := p.jobField(request)
	force := string(rawjson.Get(request.arguments, "force"))
	if problem == "" && force != "" && force != "null" && force != "true" && force != "false" {
		problem = "force must be true or false, not " + shorten(force)
	}
	if problem != "" {
		p.refuse(request, problem)
		return
	}
	if j.status == running {
		worker := j.call.worker
		p.end(j, stopped, worker != atServer)
		p.collect(j)
		p.table.tellWorkerToStop(j.call, "cancelled with "+cancelTool)
		p.table.cancel(j.call)
		p.wake(j, nil)
	}
	generation := p.act.server.generation()
	mayRunOn := j.runsOnIn > 0 && j.runsOnIn == generation && !p.act.server.gone()
	var text string
	switch {
	case mayRunOn && force == "true":
		request.arguments = nil
		p.forcings = append(p.forcings, &forcing{toolRequest: request, job: j, generation: generation})
		p.act.server.replace(fmt.Sprintf("the guard stopped the server, as %s forced an end to job %s", cancelTool, j.id))
		return
	case mayRunOn:
		text = fmt.Sprintf("The server was only asked to stop job %s. A blocking tool, its native code and its child processes go on. "+
			"To end them, call %s with force: true, which restarts the server and loses its state.", j.id, cancelTool)
	case j.status == stopped && j.call.serial == 0 && p.tools.indexOf([]byte(j.tool)) >= 0:
		text = fmt.Sprintf("Job %s is stopped. If it is a session's cell, that was interrupted; reset ends one that goes on.", j.id)
	case j.status == stopped || j.status == restarted:
		text = fmt.Sprintf("Job %s is stopped.", j.id)
	default:
		text = fmt.Sprintf("Job %s had ended already; %s has its result.", j.id, waitTool)
	}
	p.answer(request.call, j.result(p.act.now, text, false), request.stateless)
}

// noteCasualty takes a call that fails because the server is gone.
func (p *jobsPolicy) noteCasualty(c *call) {
	if len(p.forcings) == 0 || !c.isWork() {
		return
	}
	name := fmt.Sprintf("request %s (%s)", noise.First(c.id, 40), noise.First(c.method, 40))
	if j := p.byCall[c]; j != nil && j.announced {
		name = fmt.Sprintf("job %s (%s)", j.id, j.tool)
	} else if c.method == mcp.CallTool && p.candidates[c] != nil {
		name = fmt.Sprintf("request %s (%s)", noise.First(c.id, 40), toolName(p.candidates[c]))
	}
	for _, f := range p.forcings {
		f.casualties = append(f.casualties, name)
	}
}

// finishForcings answers once the old server's processes are gone, and the next has started or cannot.
func (p *jobsPolicy) finishForcings() {
	if len(p.forcings) == 0 || p.forcings[0].generation == p.act.server.generation() && !p.act.server.gone() {
		return
	}
	forcings := p.forcings
	p.forcings = nil
	for _, f := range forcings {
		f.job.status = restarted
		p.collect(f.job)
		text := fmt.Sprintf("Job %s is stopped. The server was started again, and its state is lost.", f.job.id)
		if p.act.server.gone() {
			text = fmt.Sprintf("Job %s is stopped, but the server could not be started again. Its state is lost.", f.job.id)
		}
		p.answer(f.call, f.job.result(p.act.now, text+" "+nameCasualties(f.casualties), p.act.server.gone()), f.stateless)
	}
}

func nameCasualties(names []string) string {
	switch {
	case len(names) == 0:
		return "No other call was open."
	case len(names) > mostCasualties:
		names = append(names[:mostCasualties], fmt.Sprintf("and %d more", len(names)-mostCasualties))
	}
	return "These other calls failed: " + strings.Join(names, ", ") + "."
}
