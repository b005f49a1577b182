package jobs

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpguard/mcp-guard/internal/jobstore"
	"github.com/mcpguard/mcp-guard/internal/line"
	"github.com/mcpguard/mcp-guard/internal/mcp"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/output"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
)

// metaJob is the member of a result's _meta that tells a program of a job.
const metaJob = "mcp-guard/job"

// A reader puts jobs into words for one client. Its methods may wait for the disk.
type reader struct {
	store *jobstore.Store
	mu    sync.Mutex       // guards seen
	seen  map[string]int64 // by job, how much of its output the client has been shown
}

// interim is the answer in place of a call's result. It has isError and no structuredContent,
// as no other shape passes the TypeScript and Python clients for a tool with an outputSchema.
func (r *reader) interim(id, twinID string) []byte {
	job, _ := r.store.Get(id)
	text := fmt.Sprintf("Still running, not failed: %s is job %s (%s). Do not call it again; call %s with this jobId.",
		toolName(job), id, r.progressOf(job), waitTool)
	if twin, err := r.store.Get(twinID); err == nil && !twin.Collected {
		text += fmt.Sprintf(" Job %s (%s, not collected) has the same tool and arguments; if one is enough, stop the other with %s.",
			twin.ID, twin.Status, cancelTool)
	}
	return about(job, text+r.newOutput(job, "Last output"), true)
}

// progressOf tells how long a job has run, and how far it is if that is known.
func (r *reader) progressOf(job jobstore.Job) string {
	words := strconv.Itoa(job.Seconds()) + " s"
	if progress := r.store.ProgressOf(job); progress != "" {
		words += ", " + progress
	}
	return words
}

// newOutput returns, to follow a sentence, the output that the client has not been shown.
func (r *reader) newOutput(job jobstore.Job, title string) string {
	r.mu.Lock()
	offset := r.seen[job.ID]
	r.seen[job.ID] = max(offset, job.Output.Size())
	r.mu.Unlock()
	var digest output.Digest
	for offset < job.Output.Size() {
		data, _ := r.store.ReadOutput(job.Output, offset, 256<<10) // guard_output tells of an error.
		if len(data) == 0 {
			break
		}
		digest.AddFrom(0, data)
		offset += int64(len(data))
	}
	return output.Quote(outputTitle(job, title), digest.Summary(0))
}

func outputTitle(job jobstore.Job, title string) string {
	if job.Output.Shared {
		return title + output.SharedNote
	}
	return title
}

// list has a line for each job.
func (r *reader) list() string {
	var lines []string
	for _, job := range r.store.List() {
		lines = append(lines, fmt.Sprintf("%s: %s, %s (%d s)", job.ID, toolName(job), job.Status, job.Seconds()))
	}
	if len(lines) == 0 {
		return "There are no jobs."
	}
	return "The jobs:\n" + strings.Join(lines, "\n")
}

func toolName(job jobstore.Job) string { return noise.First(job.Tool, 80) }

// about builds a tool's result that tells of a job.
func about(job jobstore.Job, text string, isError bool) []byte {
	return rawjson.Set(mcp.TextResult(text, isError), statusOf(job), "_meta", metaJob)
}

func statusOf(job jobstore.Job) []byte {
	return fmt.Appendf(nil, `{"jobId":%q,"status":%q,"elapsedSeconds":%d}`, job.ID, job.Status, job.Seconds())
}

func (s *Stage) errorText(response line.Message) string {
	if response.Failure != nil {
		return response.Failure.String()
	}
	failure := rawjson.Get(response.Raw, "error")
	text := fmt.Sprintf("Error %s: %s", rawjson.Get(failure, "code"), s.Secrets.Text(rawjson.String(failure, "message")))
	if data := rawjson.Get(failure, "data"); rawjson.Present(data) {
		text += "\n" + s.Secrets.Text(string(data))
	}
	return text
}

// progressInWords takes the params of a progress notification, or nil.
func (s *Stage) progressInWords(params []byte) string {
	if params == nil {
		return ""
	}
	value, _ := strconv.ParseFloat(string(rawjson.Get(params, "progress")), 64)
	total, _ := strconv.ParseFloat(string(rawjson.Get(params, "total")), 64)
	words := fmt.Sprintf("progress %.6g", value)
	if total > 0 {
		words = fmt.Sprintf("%d%%", int(100*value/total))
	}
	if message := rawjson.String(params, "message"); message != "" {
		words += ": " + noise.First(s.Secrets.Text(message), 200)
	}
	return words
}
