package pyruntime

import (
	"encoding/json"
	"fmt"
	"strings"
)

const (
	// maxResult leaves room for the envelope below 8 MiB. Larger replies close some clients.
	maxResult = 8<<20 - 64<<10
	maxText   = 32_000
	// cutField is what a stream's field keeps if the whole does not fit. With the
	// worst escaping, six bytes for one, two of them still fit beside the images.
	cutField = 200 << 10
)

type result struct {
	Content           []block `json:"content"`
	StructuredContent any     `json:"structuredContent,omitempty"`
	IsError           bool    `json:"isError"`
}

type block struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Data     string `json:"data,omitempty"`
	MIMEType string `json:"mimeType,omitempty"`
}

type details struct {
	Success             bool     `json:"success"`
	Message             string   `json:"message"`
	ExitCode            int      `json:"exitCode"`
	Stdout              string   `json:"stdout"`
	Stderr              string   `json:"stderr"`
	TimedOut            bool     `json:"timedOut"`
	OutputLimitExceeded bool     `json:"outputLimitExceeded"`
	MaxOutputBytes      int      `json:"maxOutputBytes"`
	PythonExecutable    string   `json:"pythonExecutable"`
	ScriptPath          string   `json:"scriptPath"`
	WorkingDirectory    string   `json:"workingDirectory"`
	ResultMode          string   `json:"resultMode"`
	LaunchError         string   `json:"launchError,omitempty"`
	StdoutFile          string   `json:"stdoutFile,omitempty"`
	StderrFile          string   `json:"stderrFile,omitempty"`
	OutputFiles         []string `json:"outputFiles,omitempty"`
	LeftRunning         []int    `json:"leftRunning,omitempty"`

	Session          string  `json:"session,omitempty"`
	State            string  `json:"state,omitempty"`
	Value            *string `json:"value,omitempty"`
	BackgroundOutput string  `json:"backgroundOutput,omitempty"`
}

func (r result) encode() json.RawMessage {
	data, _ := json.Marshal(r) // of strings, integers and booleans
	return data
}

func refusal(message string, structured bool) json.RawMessage {
	out := result{Content: []block{{Type: "text", Text: message}}, IsError: true}
	if structured {
		out.StructuredContent = map[string]any{"success": false, "message": message}
	}
	return out.encode()
}

// captureResult builds the result of a run whose outputs are finished.
func captureResult(j *job, r *run, space *workspace) json.RawMessage {
	images, paths, fileList := space.collect()
	d := &details{
		Success: r.succeeded(), Message: message(j, r), ExitCode: r.exit.Status, TimedOut: r.timedOut, OutputLimitExceeded: r.overLimit,
		MaxOutputBytes: j.maxOutput, PythonExecutable: r.python, ScriptPath: j.script, WorkingDirectory: j.dir,
		ResultMode: modeCapture, OutputFiles: paths,
	}
	if j.ownResult {
		d.ResultMode = modeOwnResult
	}
	if r.launchError != nil {
		d.LaunchError = r.launchError.Error()
	}
	if r.launchError != nil || r.timedOut {
		d.ExitCode = -1
	}
	for _, process := range r.detached {
		d.LeftRunning = append(d.LeftRunning, process.PID)
	}
	rest := section("files", fileList)
	if r.cell != nil {
		d.Session, d.State, d.Value, d.BackgroundOutput = j.session, r.cell.state, r.cell.value, r.cell.background
		rest = r.cell.sections() + rest
	}
	text := summary(d.Message, r.stdout, r.stderr, rest)
	out := result{Content: append([]block{{Type: "text", Text: text}}, images...), IsError: !d.Success}
	if !j.structured {
		return out.encode()
	}
	out.StructuredContent = d
	withoutStreams := out.encode()
	if r.stdout.size+r.stderr.size == 0 {
		return withoutStreams
	}

	const fileNames = 16 << 10
	room := maxResult - len(withoutStreams) - fileNames
	larger, smaller := r.stdout, r.stderr
	if smaller.size > larger.size {
		larger, smaller = smaller, larger
	}
	fields := map[*capturedStream]string{smaller: smaller.field(room / 2)}
	fields[larger] = larger.field(room - wireSize([]byte(fields[smaller])))
	d.Stdout, d.Stderr, d.StdoutFile, d.StderrFile = fields[r.stdout], fields[r.stderr], r.stdout.path, r.stderr.path
	return out.encode()
}

// message is all that the guard has to say of a run.
func message(j *job, r *run) string {
	sentences := []string{ending(j, r)}
	if r.timedOut {
		sentences = append(sentences, "Output that a child process or native code had not flushed, or that the script was collecting, may be missing.")
	}
	if r.exit.Status != 0 && !r.timedOut {
		sentences = append(sentences, "The interpreter was "+r.python+".")
	}
	sentences = append(sentences, j.notes...)
	return strings.TrimSpace(strings.Join(append(sentences, r.otherProcesses()), " "))
}

func sizeText(size int) string {
	if size%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", size>>20)
	}
	return fmt.Sprintf("%d bytes", size)
}

const outputAdvice = "Print less, or write to a file in MCP_OUTPUT_DIR. The user can raise the limit with --max-output."

func timeoutAdvice(j *job) string {
	if j.timeoutIsMax {
		return "Only the user can allow more, with --max-timeout."
	}
	return "If it needs longer, raise timeoutSeconds."
}

// ending says how the script ended, and what the caller can do about it.
func ending(j *job, r *run) string {
	switch {
	case r.cell != nil:
		return cellEnding(j, r)
	case r.launchError != nil:
		return "The script did not start: " + launchFailure(j, r.launchError)
	case r.overLimit:
		return "The script was ended because it printed more than " + sizeText(j.maxOutput) + ". " + outputAdvice
	case r.timedOut:
		return fmt.Sprintf("The script timed out after %g s and was ended. %s", j.timeout.Seconds(), timeoutAdvice(j))
	case r.stopped:
		return "The script was ended because the call was cancelled or the connection closed."
	case r.problem != "":
		return r.problem
	}
	return fmt.Sprintf("The script %v.", r.exit)
}

// summary is the text for the model. The rest follows the streams.
func summary(ending string, stdout, stderr *capturedStream, rest string) string {
	const headings = 64
	room := maxText - len(ending) - len(rest) - headings
	// Each stream has half of the room, and what the other leaves.
	out, err := stdout.plain(room-min(stderr.text.size, room/2)), stderr.plain(room-min(stdout.text.size, room/2))
	return ending + "\n" + section("stdout", out) + section("stderr", err) + rest
}

func section(heading, text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("\n--- %s ---\n%s\n", heading, strings.TrimSuffix(text, "\n"))
}

// wireSize is the most that encoding/json makes of a text.
func wireSize(text []byte) int {
	size := len(text)
	for i, c := range text {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			size++
		case c < ' ' || c == '<' || c == '>' || c == '&':
			size += len(`\u0000`) - 1
		case c == 0xe2 && i+2 < len(text) && text[i+1] == 0x80 && text[i+2]&^1 == 0xa8: // U+2028 and U+2029
			size += len(`\u2028`) - 3
		}
	}
	return size
}
