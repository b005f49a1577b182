package testkit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Plan is what an official client is to do on one connection.
type Plan struct {
	Command []string `json:"command"`
	Calls   []Call   `json:"calls"`
}

// A Call is one tool call of a [Plan].
type Call struct {
	Tool      string `json:"tool"`
	Arguments Object `json:"arguments,omitempty"`
	// Seconds is the client's timeout. Progress resets that of the TypeScript clients.
	Seconds  float64 `json:"seconds"`
	Progress bool    `json:"progress"`
}

// An Outcome is what an official client saw.
type Outcome struct {
	Revision string
	Tools    []string
	Answers  []Answer // one for each call
	Stderr   string
}

// An Answer is the outcome of one call.
type Answer struct {
	Error      string // if the client raised one
	IsError    bool
	Text       string // its first 40,000 characters
	Digest     string // of all of it
	Images     []string
	Structured Object
	Progress   int
}

// Digest is how an [Answer] sums up a text.
func Digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Clients are the official clients. "typescript2" and "go" try the stateless revision first.
var Clients = []string{"go", "typescript", "python"}

// EachClient runs a subtest for each of [Clients].
func EachClient(t *testing.T, test func(t *testing.T, client string)) {
	for _, client := range Clients {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			test(t, client)
		})
	}
}

// Drive has an official client carry out a plan.
func Drive(t testing.TB, client string, plan Plan) (outcome Outcome) {
	t.Helper()
	for i := range plan.Calls {
		if plan.Calls[i].Seconds == 0 {
			plan.Calls[i].Seconds = Patience.Seconds()
		}
	}
	if client == "go" {
		return driveGo(t, plan)
	}
	var cmd *exec.Cmd
	if client == "python" {
		cmd = exec.Command(Python(t), Path("internal/testkit/clients/client.py"))
	} else {
		cmd = exec.Command("node", Path("internal/testkit/clients/client.mjs"), Need(t, ".tools/node/package.json"), client)
	}
	input, _ := json.Marshal(plan)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr, cmd.Env, cmd.WaitDelay = bytes.NewReader(input), &stderr, Env(), 5*time.Second
	output, err := cmd.Output()
	if json.Unmarshal(output, &outcome) != nil || len(outcome.Answers) != len(plan.Calls) {
		t.Fatalf("the %s client: %v\n%.1000s\n%.3000s", client, err, output, stderr.String())
	}
	outcome.Stderr = stderr.String()
	return outcome
}

func driveGo(t testing.TB, plan Plan) (outcome Outcome) {
	t.Helper()
	var stderr bytes.Buffer
	var progress atomic.Int64
	cmd := exec.Command(plan.Command[0], plan.Command[1:]...)
	cmd.Stderr, cmd.Env, cmd.WaitDelay = &stderr, Env(), 5*time.Second
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress.Add(1) },
	})
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatalf("the go client: %v", err)
	}
	outcome.Revision = session.InitializeResult().ProtocolVersion
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			t.Fatalf("the go client: %v", err)
		}
		outcome.Tools = append(outcome.Tools, tool.Name)
	}
	for _, call := range plan.Calls {
		answer := callGo(t.Context(), session, call)
		answer.Progress = int(progress.Swap(0))
		outcome.Answers = append(outcome.Answers, answer)
	}
	_ = session.Close()
	outcome.Stderr = stderr.String()
	return outcome
}

func callGo(ctx context.Context, session *mcp.ClientSession, call Call) (answer Answer) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(call.Seconds*float64(time.Second)))
	defer cancel()
	params := &mcp.CallToolParams{Name: call.Tool}
	if call.Arguments != nil {
		params.Arguments = call.Arguments
	}
	if call.Progress {
		params.SetProgressToken("token")
	}
	result, err := session.CallTool(ctx, params)
	if err != nil {
		return Answer{Error: err.Error()}
	}
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			answer.Text += content.Text
		case *mcp.ImageContent:
			answer.Images = append(answer.Images, content.MIMEType)
		}
	}
	answer.Structured, _ = result.StructuredContent.(Object)
	answer.IsError, answer.Digest, answer.Text = result.IsError, Digest(answer.Text), answer.Text[:min(len(answer.Text), 40_000)]
	return answer
}
