package jobstore

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/mcpguard/mcp-guard/internal/progress"
)

// A Status is where a job stands. Its spelling is part of the records and of the tools' results.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Done      Status = "done"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Restarted Status = "restarted" // cancelled, by replacing the server
)

// A Job is the record of a call that the client was told to come back for.
type Job struct {
	ID        string          `json:"jobId"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"` // masked
	Status    Status          `json:"status"`
	Began     time.Time       `json:"began"`
	Ended     time.Time       `json:"ended,omitzero"`
	Progress  string          `json:"progress,omitempty"` // the worker's last report, in words
	Output    Part            `json:"output,omitzero"`
	Withheld  bool            `json:"withheld,omitempty"` // its guard had --attach never
	// ResultIsGuards tells that the call ended in an error, which the guard has put into a result.
	ResultIsGuards bool `json:"resultIsGuards,omitempty"`

	Collected bool `json:"-"` // someone has seen how it ended
}

// HasEnded reports whether the job's status is final.
func (j Job) HasEnded() bool { return j.Status != Running }

// Seconds returns how long the job has taken.
func (j Job) Seconds() int {
	end := j.Ended
	if !j.HasEnded() {
		end = time.Now()
	}
	return int(end.Sub(j.Began).Round(time.Second).Seconds())
}

// barWindow is how much of the end of a job's output is searched for a progress bar.
const barWindow = 16 << 10

// ProgressOf tells how far a running job is, by its worker's report or else by a bar that can only be its own.
func (s *Store) ProgressOf(job Job) (words string) {
	if job.Status != Running {
		return ""
	}
	if job.Progress != "" || job.Output.Shared {
		return job.Progress
	}
	end, _ := s.ReadOutput(job.Output, max(0, job.Output.Size()-barWindow), barWindow)
	new(progress.Reader).Read(end, func(bar progress.Bar) { words = fmt.Sprintf("%d%%", int(bar.Percent)) })
	return words
}
