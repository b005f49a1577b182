package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mcpguard/mcp-guard/internal/blocking"
	"github.com/mcpguard/mcp-guard/internal/journal"
	"github.com/mcpguard/mcp-guard/internal/noise"
	"github.com/mcpguard/mcp-guard/internal/toolserver"
	"github.com/mcpguard/mcp-guard/proxy"
	"github.com/mcpguard/mcp-guard/pyruntime"
)

func runtimeFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "python", TakesFile: true, Usage: "run python_runtime's scripts with the interpreter at `PATH` by default"},
		newFlag("max-timeout", "10m", parsePositiveTime, "let no script run longer than `TIME`; with --jobs the default is 24h"),
		newFlag("max-output", "10MiB", parseSize, "end a script that prints more than `SIZE`; with --jobs, only if this is given"),
		newFlag("structured", "auto", parseStructured, "give python_runtime's results structuredContent `WHEN`: auto, always or never"),
		switchFlag("end-detached", "also end the processes that detached with nohup or setsid"),
	}
}

func parseStructured(text string) (pyruntime.Structured, error) {
	structured, ok := map[string]pyruntime.Structured{
		"auto": pyruntime.StructuredAuto, "always": pyruntime.StructuredAlways, "never": pyruntime.StructuredNever,
	}[text]
	if !ok {
		return 0, errors.New("give auto, always or never")
	}
	return structured, nil
}

func (in *invocation) pythonRuntimeCommand() *cli.Command {
	return &cli.Command{
		Name:      "python-runtime",
		Usage:     "serve the python_runtime tool on its own",
		UsageText: "mcp-guard python-runtime [flags]",
		Description: `A stdio MCP server with one tool, which runs Python scripts with your own rights.
It is no sandbox.

Example:
  mcp-guard python-runtime --python /opt/conda/envs/lab/bin/python`,
		Flags: slices.Concat(runtimeFlags(), jobFlags(), []cli.Flag{
			&cli.StringFlag{Name: "log", TakesFile: true, Usage: "append each script and how it ended to `FILE`"},
			noLogFlag(),
			newFlag("grace", "5s", parseTime, "let scripts go on for `TIME` after the client closes stdin"),
		}),
		Action: in.pythonRuntime,
	}
}

func (in *invocation) pythonRuntime(c *cli.Context) error {
	if c.Args().Present() || in.hasCommand {
		return usagef(c, "python-runtime takes no command; to add the tool to a server, run: mcp-guard --python-runtime -- COMMAND")
	}
	after, err := jobAfter(c)
	if err != nil {
		return err
	}
	server, closeServer, err := toolServer(c, nil)
	if err != nil {
		return err
	}
	defer closeServer()
	if after > 0 {
		return proxy.Serve(c.Context, proxy.Config{
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Tools: addedTools(server), JobAfter: after, Grace: server.Grace,
			KeepLog: !c.Bool("no-log"),
		})
	}
	sink := noise.NewSink(os.Stderr, nil)
	defer sink.Flush()
	if !c.Bool("no-log") {
		server.Journal = journal.Open(os.Args)
		defer server.Journal.Close(0)
	}
	server.Say = func(message string) {
		server.Journal.Note(journal.Guard, message)
		sink.Say(message)
	}
	server.Serve(c.Context, blocking.Reader(os.Stdin), blocking.Writer(os.Stdout))
	return nil
}

// toolServer is the same on its own and added to the server that command starts.
func toolServer(c *cli.Context, command []string) (server *toolserver.Server, closeServer func(), err error) {
	options := pyruntime.Options{
		Python: c.String("python"), ServerPython: serverPython(command), EndDetached: c.Bool("end-detached"), Stderr: os.Stderr,
		Structured: valueOf[pyruntime.Structured](c, "structured"), Jobs: c.Bool("jobs"),
	}
	if c.IsSet("max-timeout") {
		options.MaxTimeout = valueOf[time.Duration](c, "max-timeout")
	}
	if c.IsSet("max-output") {
		options.MaxOutput = valueOf[int](c, "max-output")
	}
	var log *noise.Log
	if c.String("log") != "" {
		log, err = noise.OpenLog(c.String("log"))
		if err != nil {
			return nil, nil, usagef(c, "opening the log: %w", err)
		}
		options.Log = log
	}
	runtime := pyruntime.New(options)
	start := func(ctx context.Context, request toolserver.Request) func() json.RawMessage {
		return runtime.Start(ctx, pyruntime.Request{Arguments: request.Arguments, Client: request.Client, Report: request.Report, Output: request.Output})
	}
	closeServer = func() {
		runtime.Close()
		log.Close()
	}
	return &toolserver.Server{
		Version:     productVersion(),
		Tools:       []toolserver.Tool{{Name: pyruntime.Name, Definition: runtime.Definition(), Start: start}},
		TellsOutput: c.Bool("jobs"),
		Grace:       valueOf[time.Duration](c, "grace"),
	}, closeServer, nil
}

func addedTools(server *toolserver.Server) (tools []proxy.Tool) {
	for _, tool := range server.Tools {
		tools = append(tools, proxy.Tool{Name: tool.Name, Definition: tool.Definition, Serve: server.Serve})
	}
	return tools
}
