package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mcpguard/mcp-guard/internal/check"
	"github.com/mcpguard/mcp-guard/internal/check/launch"
	"github.com/mcpguard/mcp-guard/internal/clientconfig"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

// An entry is a server in a client's file.
type entry struct {
	path string
	clientconfig.Server
}

// checkEntries is check with --client or --config.
func (in *invocation) checkEntries(c *cli.Context, options check.Options) error {
	if in.hasCommand {
		return usagef(c, "give a command, or --client or --config with the names of servers, not both")
	}
	entries, err := entriesToCheck(c)
	if err != nil {
		return usagef(c, "%w", err) // Status 1 would mean findings.
	}
	if len(entries) > 1 && len(options.Calls) > 0 && c.NArg() == 0 {
		return usagef(c, "--call would go to %d servers; name those that are meant", len(entries))
	}
	var reports []*check.Report
	isList := len(entries) > 1 && !c.Bool("json")
	for _, e := range entries {
		report, err := checkEntry(c, e, options)
		if c.Err() != nil {
			in.status = statusInterrupted
			return nil
		}
		if err != nil {
			return err
		}
		report.Entry, report.File = e.Label, e.path
		adviseOnEntry(c, report, e.path, e.Server)
		if err := in.printReport(c, report); err != nil {
			return err
		}
		reports = append(reports, report)
		if isList {
			say("")
		}
	}
	if isList {
		sumUpEntries(reports)
	}
	return nil
}

// entriesToCheck returns the named entries or, with no names, those that the client would start here.
func entriesToCheck(c *cli.Context) (entries []entry, err error) {
	files, passedOver, err := pickConfigurations(c, c.Args().Slice())
	if err != nil {
		return nil, err
	}
	isNamed := c.NArg() > 0
	appliesByName := map[string]bool{}
	for _, file := range files {
		for _, server := range file.servers() {
			appliesByName[server.Name] = appliesByName[server.Name] || appliesHere(server)
		}
	}
	for _, file := range files {
		for _, server := range file.servers() {
			reason := ""
			switch {
			case len(server.Command) == 0 && server.Problem == nil:
				reason = "it is no stdio server"
			case server.Disabled && !isNamed:
				reason = "it is disabled; name it to run it"
			case !appliesHere(server) && (!isNamed || appliesByName[server.Name]):
				reason = "it belongs to another project"
			default:
				entries = append(entries, entry{file.Path, server})
				continue
			}
			fmt.Fprint(os.Stderr, noise.Lines("skipped "+server.Label+": "+reason))
		}
	}
	if len(passedOver) > 0 && !isNamed {
		fmt.Fprint(os.Stderr, noise.Lines("this project has "+strings.Join(passedOver, " and ")+" too; check that with --config"))
	}
	if entries == nil {
		return nil, errors.New("found no stdio server to check")
	}
	return entries, nil
}

// checkEntry moves this process to the entry's folder and PATH for the time of the check, since
// a command is looked up there, and the hints on one that is not found speak of those.
func checkEntry(c *cli.Context, e entry, options check.Options) (report *check.Report, err error) {
	if e.Problem != nil {
		return check.NotStarted(options, e.Problem.Error(), "Correct the entry."), nil
	}
	plan := launch.For(c.String("client"), e.path, e.Server)
	options.Command, options.Env, options.Secrets = plan.Command, plan.Env, plan.Secrets
	home, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the working folder: %w", err)
	}
	if err := os.Chdir(plan.Folder); err != nil {
		report = check.NotStarted(options, "cannot enter the entry's folder: "+options.Masker().Text(err.Error()), "Correct the entry's cwd.")
		report.Notes = plan.Notes
		return report, nil
	}
	ownPATH := os.Getenv("PATH")
	_ = os.Setenv("PATH", plan.Path) // It fails only for a value with a zero byte, with which the server does not start either.
	report, err = runShowingPhase(c, options)
	report.Notes = plan.Notes
	if _, missing := exec.LookPath(plan.Guard); plan.Guard != "" && missing != nil {
		report.Notes = append(report.Notes, "The entry's guard is not where the entry says, so the client cannot start it. Run wrap again.")
	}
	return report, errors.Join(err, os.Setenv("PATH", ownPATH), os.Chdir(home))
}
