// Package check runs a server unprotected, as a client would, and reports what
// would trouble a client. It is the client of a guard that it observes, with isolation
// off, so that it finds the same faults, and sees what the guard makes of them.
package check

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/mcpguard/mcp-guard/internal/secret"
)

// Options say what to check.
type Options struct {
	Command []string
	Env     []string // nil for this program's own
	// Secrets has more variables whose values may be secrets, as NAME=value. The server does not get them.
	Secrets []string
	Calls   []Call
	Timeout time.Duration      // for each request
	Version string             // the version of mcp-guard
	OnPhase func(phase string) // may be nil
}

// Masker returns the masker for what the server or its entry says.
func (o Options) Masker() *secret.Masker {
	return secret.New(slices.Concat(o.Env, o.Secrets, os.Environ()), o.Command)
}

// shortTimeout is the wait for an answer that the check can do without.
func (o Options) shortTimeout() time.Duration { return max(o.Timeout/6, min(o.Timeout, 2*time.Second)) }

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

	// The caller fills in the rest, as it knows where the command came from.
	Entry   string   `json:"entry,omitempty"`
	File    string   `json:"file,omitempty"`
	Notes   []string `json:"notes,omitempty"`   // how the run may differ from the client's
	Advice  string   `json:"advice,omitempty"`  // how to get the guard, if it mends a finding
	Command string   `json:"command,omitempty"` // the command that Advice speaks of, if any
}

// A Verdict sums up a report.
type Verdict string

// The verdicts.
const (
	Clean    Verdict = "clean"
	Findings Verdict = "findings"
	Failed   Verdict = "failed" // the server died or did not answer
)

// An Outcome is what a [Call] returned. A tool's own failure is not a finding.
type Outcome struct {
	Tool   string `json:"tool"`
	Failed bool   `json:"failed"`
	Sample string `json:"sample"`
}

type object = map[string]any

// Run checks a server. It fails only if ctx ends.
//
// The first start opens with initialize, and is the only one that calls tools. Later starts
// try the other opening, or look for the reason why the first got no answer.
func Run(ctx context.Context, options Options) (*Report, error) {
	c := newChecker(options, variant{})
	if c.start(ctx, min(exitTimeout, options.Timeout)) {
		_ = c.sendRequests(ctx) // every failure is already recorded as a finding
		c.shutDown()
		c.explainFailure(ctx)
	}
	c.findings.finish()
	c.correctAdviceOnNoise()
	c.mentionIsolation(ctx)
	if c.fatalFinding == nil && c.meta == nil && ctx.Err() == nil {
		c.findings.merge(c.openWithDiscover(ctx))
	}
	c.report.Findings, c.report.Verdict = c.findings.list()
	return &c.report, ctx.Err()
}

// NotStarted returns the report on a server that cannot even be tried.
func NotStarted(options Options, cause, fix string) *Report {
	c := newChecker(options, variant{})
	c.addFinding(cannotStart, cause).Fix = fix
	c.report.Findings, c.report.Verdict = c.findings.list()
	return &c.report
}
