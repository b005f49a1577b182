package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/rawjson"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

// A jobStatus is where a job stands. Its spelling is part of the tools' results.
type jobStatus string

const (
	running   jobStatus = "running"
	succeeded jobStatus = "done"
	failed    jobStatus = "failed"
	stopped   jobStatus = "cancelled"
	restarted jobStatus = "restarted"
)

// A job is a call that the client was told to come back for. A call whose output
// must be put on record earlier has one too, which is dropped if it ends in time.
type job struct {
	id   string
	call *call

	tool       string
	arguments  [sha256.Size]byte // a digest, the same for every spelling
	stateless  bool
	announceAt time.Time
	announced  bool

	status     jobStatus
	ended      time.Time
	endedIn    int  // the generation of the server at that time
	collected  bool // the client has seen how it ended
	needsInput bool // its result is a question that only the call itself can answer
	runsOnIn   int  // the generation of the server that may still be at work on it after its end

	jobOutput
}

// jobOf returns the job of an open call, and makes one if need be.
func (p *jobsPolicy) jobOf(c *call) *job {
	j := p.byCall[c]
	if j != nil {
		return j
	}
	j = &job{call: c, status: running}
	for j.id == "" || p.find(j.id) != nil {
		// The first digit is a letter, so that no model takes the id for a number.
		j.id = fmt.Sprintf("%x%07x", 10+rand.IntN(4), rand.IntN(1<<28))
	}
	p.byCall[c] = j
	p.openRecord(j)
	return j
}

func (p *jobsPolicy) find(id string) *job {
	for _, j := range p.jobs {
		if j.id == id && j.announced {
			return j
		}
	}
	return nil
}

func (j *job) describe(params []byte) {
	j.tool, j.arguments, j.stateless = toolName(params), digestArguments(params), isStateless(params)
}

func toolName(params []byte) string { return noise.First(rawjson.String(params, "name"), 200) }

// briefParams copies a call's params. Arguments of more than a MiB are replaced by their digest.
func briefParams(params []byte) []byte {
	if len(params) <= 1<<20 {
		return bytes.Clone(params)
	}
	return rawjson.Set(params, fmt.Appendf(nil, `"%x"`, sha256.Sum256(rawjson.Get(params, "arguments"))), "arguments")
}

// digestArguments ignores the order of members and the spelling of strings, which a model's retry may change.
func digestArguments(params []byte) [sha256.Size]byte {
	arguments := rawjson.Get(params, "arguments")
	if !rawjson.Present(arguments) {
		arguments = []byte("{}")
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	if decoder.Decode(&value) == nil {
		arguments, _ = json.Marshal(value) // What was decoded can be encoded.
	}
	return sha256.Sum256(append(rawjson.Quote(rawjson.String(params, "name")), arguments...))
}

func (j *job) elapsed(now time.Time) int {
	if j.status != running {
		now = j.ended
	}
	return int(now.Sub(j.call.began).Round(time.Second).Seconds())
}

// result builds a tool's result that tells of the job.
func (j *job) result(now time.Time, text string, isError bool) []byte {
	return j.withStatus(textResult(text, isError), now)
}

func (j *job) withStatus(result []byte, now time.Time) []byte {
	status := fmt.Appendf(nil, `{"jobId":%q,"status":%q,"elapsedSeconds":%d}`, j.id, j.status, j.elapsed(now))
	return rawjson.Set(result, status, "_meta", "mcp-guard/job")
}

func errorText(r reply, masker *secret.Masker) string {
	if r.raw == nil {
		return noise.Prefix + r.cause + r.sequel
	}
	failure := rawjson.Get(r.raw, "error")
	text := fmt.Sprintf("Error %s: %s", rawjson.Get(failure, "code"), masker.Text(rawjson.String(failure, "message")))
	if data := rawjson.Get(failure, "data"); rawjson.Present(data) {
		text += "\n" + masker.Text(string(data))
	}
	return text
}

// interim is the answer in place of a call's result. It has isError and no structuredContent,
// as no other shape passes the TypeScript and Python clients for a tool with an outputSchema.
func (p *jobsPolicy) interim(j *job) []byte {
	text := fmt.Sprintf("Still running, not failed: %s is job %s (%s). Do not call it again; call %s with this jobId.",
		j.tool, j.id, p.progressOf(j), waitTool)
	isTwin := func(other *job) bool {
		return other != j && other.announced && !other.collected && !other.needsInput && other.arguments == j.arguments
	}
	if i := slices.IndexFunc(p.jobs, isTwin); i >= 0 {
		text += fmt.Sprintf(" Job %s (%s, not collected) has the same tool and arguments; if one is enough, stop the other with %s.",
			p.jobs[i].id, p.jobs[i].status, cancelTool)
	}
	return j.result(p.act.now, text+p.newOutput(j, "Last output"), true)
}

// progressOf tells how long a job has run, and how far it is if that is known.
func (p *jobsPolicy) progressOf(j *job) string {
	words := strconv.Itoa(j.elapsed(p.act.now)) + " s"
	if j.status != running {
		return words
	}
	if token := j.call.token; token != nil && p.reports[token.key] != "" {
		return words + ", " + string(p.reports[token.key])
	}
	if bar, ok := j.lastBar(); ok {
		return fmt.Sprintf("%s, %d%%", words, int(bar.Percent))
	}
	return words
}

// A report is a progress notification in words.
type report string

func readReport(params []byte, masker *secret.Masker) report {
	value, _ := strconv.ParseFloat(string(rawjson.Get(params, "progress")), 64)
	total, _ := strconv.ParseFloat(string(rawjson.Get(params, "total")), 64)
	words := fmt.Sprintf("progress %.6g", value)
	if total > 0 {
		words = fmt.Sprintf("%d%%", int(100*value/total))
	}
	if message := rawjson.String(params, "message"); message != "" {
		words += ": " + noise.First(masker.Text(message), 200)
	}
	return report(words)
}

// listJobs has a line for each job.
func (p *jobsPolicy) listJobs() string {
	var lines []string
	for _, j := range p.jobs {
		if j.announced {
			lines = append(lines, fmt.Sprintf("%s: %s, %s (%d s)", j.id, noise.First(j.tool, 80), j.status, j.elapsed(p.act.now)))
		}
	}
	if len(lines) == 0 {
		return "There are no jobs."
	}
	return "The jobs:\n" + strings.Join(lines, "\n")
}
