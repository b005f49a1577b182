package pyruntime

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcpguard/mcp-guard/internal/rawjson"
	"github.com/mcpguard/mcp-guard/internal/secret"
)

const (
	modeCapture   = "capture"
	modeOwnResult = "toolResultJSON"
)

// A job is a call's arguments, checked and with the defaults filled in.
type job struct {
	python    string // absolute, or a name to look for
	inline    string
	script    string
	args      []string
	dir       string
	stdin     []byte
	env       map[string]string
	timeout   time.Duration
	ownResult bool
	notes     []string // what the caller should know of its arguments

	session               string // empty for a process of its own
	reset                 bool
	pythonGiven, dirGiven bool // the call has the field, so python or dir is no default

	timeoutIsMax bool // no call may run longer
	maxOutput    int
	cutsOutput   bool // more than maxOutput is cut, and ends nothing
	structured   bool // the result has structuredContent
	endDetached  bool
	masker       *secret.Masker
}

// variables returns the call's environment as NAME=value.
func (j *job) variables() (env []string) {
	for name, value := range j.env {
		env = append(env, name+"="+value)
	}
	return env
}

func parseArguments(raw []byte, options Options) (*job, error) {
	if rawjson.Present(raw) && !rawjson.IsObject(raw) {
		return nil, errors.New("arguments must be an object with inlineScript or scriptPath")
	}
	f := newFields(raw)
	j := &job{
		inline:    f.text("inlineScript"),
		python:    f.interpreter(options.Python),
		args:      append(f.list("scriptArguments"), f.list("arguments")...),
		stdin:     f.input(),
		env:       f.environment(),
		timeout:   f.timeout(options.timeout(), options.MaxTimeout),
		ownResult: f.mode() == modeOwnResult,
	}
	f.readSession(j)
	if j.inline == "" {
		j.script = f.path("scriptPath", false)
		if j.script == "" && (j.session == "" || !j.reset) {
			f.reject("scriptPath", "is required when inlineScript is empty; give the source in inlineScript, or a file's absolute path")
		}
	}
	switch j.dir = f.path("workingDirectory", true); {
	case j.dir != "":
	case j.script != "":
		j.dir = filepath.Dir(j.script)
	default:
		j.dir, _ = os.Getwd() // if it is gone, the script inherits it all the same
	}
	j.timeoutIsMax, j.maxOutput, j.endDetached = j.timeout == options.MaxTimeout, options.maxOutput(), options.EndDetached
	j.cutsOutput = options.cutsOutput()
	if !f.flag("passParamsToStdin") { // Then every field is the script's own.
		f.checkUnknown()
	}
	j.notes = f.notes
	if f.err != nil && len(f.notes) > 0 {
		return j, fmt.Errorf("%w. %s", f.err, strings.Join(f.notes, " "))
	}
	return j, f.err
}

// avoidRoot moves inline source out of the root folder, where desktop hosts start the guard, and where it could save nothing.
func (j *job) avoidRoot(space *workspace) {
	if !j.dirGiven && j.script == "" && filepath.Dir(j.dir) == j.dir && space.folder != "" {
		j.dir = space.folder
		j.notes = append(j.notes, "It ran in MCP_OUTPUT_DIR, "+j.dir+" , as the call gave no workingDirectory.")
	}
}

func (f *fields) interpreter(fallback string) string {
	python := expandHome(f.text("pythonExecutable"))
	switch {
	case python == "":
		return fallback
	case python != "python" && python != "python3" && !filepath.IsAbs(python), len(python) > 4096:
		f.reject("pythonExecutable", "must be an absolute path, python or python3, not %.300q", python)
	}
	return python
}

func (f *fields) input() []byte {
	passParams := f.flag("passParamsToStdin")
	if value := f.get("stdin"); value != nil {
		text, ok := scalar(value)
		if !ok {
			f.reject("stdin", "must be a string; pass other data in stdinJSON")
		}
		return []byte(text)
	}
	// Here {} and [] are values: a script that loads JSON needs them.
	if value := f.values["stdinJSON"]; rawjson.Present(value) && string(value) != `""` {
		return rawjson.Compact(value)
	}
	if passParams {
		return rawjson.Compact(f.raw)
	}
	return nil
}

func (f *fields) environment() map[string]string {
	value, env := f.get("environment"), map[string]string{}
	if value != nil && !rawjson.IsObject(value) {
		f.reject("environment", `must be an object, such as {"OMP_NUM_THREADS": "4"}`)
	}
	for name, item := range rawjson.Members(value) {
		text, ok := scalar(item)
		switch {
		case !rawjson.Present(item):
		case len(name) == 0 || strings.ContainsAny(string(name), "=\x00"):
			f.reject("environment", "has the name %.100q; a name is not empty and has no = or NUL", name)
		case !ok || strings.ContainsRune(text, 0):
			f.reject("environment", "must give %.100q a string without NUL, a number or a boolean", name)
		default:
			env[variableName(string(name))] = text
		}
	}
	return env
}

func (f *fields) timeout(fallback, limit time.Duration) time.Duration {
	seconds := 0.0
	if value := f.get("timeoutSeconds"); value != nil {
		text, _ := scalar(value)
		var err error
		seconds, err = strconv.ParseFloat(strings.TrimSpace(text), 64)
		if errors.Is(err, strconv.ErrSyntax) || math.IsNaN(seconds) {
			f.reject("timeoutSeconds", "must be a number of seconds, such as 120")
		}
	}
	if seconds > limit.Seconds() {
		f.notes = append(f.notes, fmt.Sprintf("timeoutSeconds was lowered to %g, the server's --max-timeout.", limit.Seconds()))
	}
	if seconds >= limit.Seconds() {
		return limit
	}
	if seconds > 0 {
		return time.Duration(seconds * float64(time.Second))
	}
	return fallback
}

func (f *fields) mode() string {
	switch mode := f.text("resultMode"); strings.ToLower(strings.TrimSpace(mode)) {
	case "toolresultjson", "tool_result_json":
		return modeOwnResult
	case "", modeCapture:
	default:
		f.reject("resultMode", "must be %s or %s, not %.100q", modeCapture, modeOwnResult, mode)
	}
	return modeCapture
}
