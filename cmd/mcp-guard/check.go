package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/mcpguard/mcp-guard/internal/blocking"
	"github.com/mcpguard/mcp-guard/internal/check"
	"github.com/mcpguard/mcp-guard/internal/check/report"
	"github.com/mcpguard/mcp-guard/internal/clients"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

const statusInterrupted = 130

var checkStatus = map[report.Verdict]int{report.Clean: 0, report.Findings: 1, report.Failed: 3}

func (in *invocation) checkCommand() *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "run a server unprotected and report what would trouble a client",
		UsageText: "mcp-guard check [flags] [--] COMMAND [ARG...]\n" +
			"mcp-guard check [flags] --client NAME | --config FILE [SERVER...]",
		Description: `Starts the server, shakes hands, lists, pings, makes the calls that you name and
no others, and shuts it down. Then it starts the server again, to open with
server/discover. With --client or --config it runs the named entries of a
client's configuration, or all, with their environment and folder.

Examples:
  mcp-guard check --call 'kepler={"mean_anomaly":1,"eccentricity":0.5}' -- python server.py
  mcp-guard check --client claude-desktop

Exit status: 0 if it is clean; 1 for findings; 3 if it died or did not answer.`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "call", KeepSpace: true, Usage: "call a tool, given as `TOOL=JSON` or just TOOL; may be repeated"},
			&cli.StringFlag{Name: "config", TakesFile: true, Usage: "run the entries of `FILE`"},
			&cli.StringFlag{Name: "client", Usage: "run the entries of the client `NAME`: " + strings.Join(clients.Names(), ", ")},
			switchFlag("json", "print each report as one JSON object"),
			newFlag("timeout", "30s", parsePositiveTime, "wait `TIME` for each answer"),
		},
		Action: in.check,
	}
}

func (in *invocation) check(c *cli.Context) error {
	options := check.Options{
		Command: in.command, Timeout: valueOf[time.Duration](c, "timeout"), Version: productVersion(),
	}
	for _, call := range c.StringSlice("call") {
		tool, arguments, given := strings.Cut(call, "=")
		if !given {
			arguments = "{}"
		}
		var members map[string]json.RawMessage
		if json.Unmarshal([]byte(arguments), &members) != nil || members == nil || tool == "" {
			return usagef(c, `--call %s: give a tool's name and a JSON object, quoted for your shell: --call 'solve={"n": 3}'`, options.Masker().Text(call))
		}
		options.Calls = append(options.Calls, check.Call{Tool: tool, Arguments: json.RawMessage(arguments)})
	}
	if c.IsSet("client") || c.IsSet("config") {
		return in.checkEntries(c, options)
	}
	if err := in.needCommand(c); err != nil {
		return err
	}
	stopShowing := showPhases(&options)
	r, err := check.Run(c.Context, options)
	stopShowing()
	if err != nil {
		in.status = statusInterrupted
		return nil
	}
	adviseOnCommand(r, in.command)
	return in.printReport(c, r)
}

// printReport also keeps the exit status at that of the worst report.
func (in *invocation) printReport(c *cli.Context, r *report.Report) error {
	in.status = max(in.status, checkStatus[r.Verdict])
	text := r.JSON()
	if !c.Bool("json") {
		text = r.Text(min(widthOf(os.Stdout), 100), wantsColour())
	}
	_, err := fmt.Fprint(blocking.Writer(os.Stdout), text)
	return err
}

// showPhases keeps one line on stderr, if that is a terminal, up to date with the check's phase and the time spent in it.
func showPhases(options *check.Options) (stop func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	type phase struct {
		name  string
		began time.Time
	}
	var current atomic.Pointer[phase]
	var drawing sync.WaitGroup
	done, width := make(chan struct{}), widthOf(os.Stderr)-1
	drawing.Go(func() {
		for turn, ticks := 0, time.Tick(120*time.Millisecond); ; turn++ {
			select {
			case <-done:
				fmt.Fprintf(os.Stderr, "\r%*s\r", width, "")
				return
			case <-ticks:
			}
			if p := current.Load(); p != nil {
				line := fmt.Sprintf("%c %s, %.0f s", `|/-\`[turn%4], noise.Escape(p.name), time.Since(p.began).Seconds())
				fmt.Fprintf(os.Stderr, "\r%-*.*s", width, width, line)
			}
		}
	})
	options.OnPhase = func(name string) { current.Store(&phase{name, time.Now()}) }
	return func() {
		close(done)
		drawing.Wait()
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func widthOf(file *os.File) int {
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
		return width
	}
	return 80
}

func wantsColour() bool {
	oldConsole := runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" // shows the codes as text
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && !oldConsole
}
