package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/mcpguard/mcp-guard/internal/clientconfig"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

func editFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "config", TakesFile: true, Usage: "edit `FILE`"},
		&cli.StringFlag{Name: "client", Usage: "edit the configuration of the client `NAME`: " + strings.Join(clientconfig.Clients(), ", ")},
		switchFlag("all", "edit every configuration that is found, the user's and this project's"),
		switchFlag("dry-run", "show the changes and write nothing"),
	}
}

func (in *invocation) wrapCommand() *cli.Command {
	return &cli.Command{
		Name:      "wrap",
		Usage:     "put the guard before the servers in a client's configuration",
		UsageText: "mcp-guard wrap [--config FILE | --client NAME | --all] [flags] [NAME...]",
		Description: `Wraps the named servers, or all stdio servers, and keeps a backup. With no file,
client or --all it lists the configurations that it finds, and changes nothing.

Examples:
  mcp-guard wrap --client claude-desktop
  mcp-guard wrap --all --dry-run
  mcp-guard wrap --config .mcp.json --bare --guard-flag=--restart sim`,
		Flags: append(editFlags(),
			switchFlag("bare", `write "mcp-guard" and not its absolute path, for a file that others use`),
			&cli.StringSliceFlag{Name: "guard-flag", KeepSpace: true, Usage: "add `FLAG` to the guard's, such as --timeout=30s; may be repeated"},
		),
		Action: in.wrap,
	}
}

func (in *invocation) unwrapCommand() *cli.Command {
	return &cli.Command{
		Name:        "unwrap",
		Usage:       "take the guard out of a client's configuration",
		UsageText:   "mcp-guard unwrap [--config FILE | --client NAME | --all] [--dry-run] [NAME...]",
		Description: "Undoes wrap for the named servers, or for all. Edits made in between stay.",
		Flags:       editFlags(),
		Action: func(c *cli.Context) error {
			return in.editConfigurations(c, (*clientconfig.File).Unwrap)
		},
	}
}

func (in *invocation) wrap(c *cli.Context) error {
	guard := clientconfig.Guard{Command: "mcp-guard", Flags: c.StringSlice("guard-flag"), Merge: mergeGuardFlags}
	guard.Insist = c.Bool("bare") || len(guard.Flags) > 0
	if err := parseGuardFlags(guard.Flags, func(*cli.Context) error { return nil }); err != nil {
		return usagef(c, "--guard-flag: %w", err)
	}
	if !c.Bool("bare") {
		var err error
		if guard.Command, err = ownPath(); err != nil {
			return fmt.Errorf("finding the guard's own path: %w", err)
		}
	}
	cacheOwner := clientconfig.CacheOwner(guard.Command)
	warnOfCache := sync.OnceFunc(func() {
		warn(fmt.Sprintf("the guard's path %s is in %s's cache; once that is cleaned, the wrapped servers will not start", guard.Command, cacheOwner),
			"install the guard, and run wrap again with that copy, which replaces this path")
	})
	return in.editConfigurations(c, func(file *clientconfig.File, names []string) ([]clientconfig.Change, error) {
		for _, server := range (configuration{file, names}).servers() {
			if err := checkAddedFlags(server.GuardFlags, guard.Flags); err != nil && len(server.Command) > 0 {
				return nil, usagef(c, "--guard-flag for %q: %w", server.Label, err)
			}
		}
		changes, err := file.Wrap(guard, names)
		if !slices.ContainsFunc(changes, func(change clientconfig.Change) bool { return change.Skipped == "" }) {
			return changes, err
		}
		if cacheOwner != "" && !c.Bool("bare") {
			warnOfCache()
		}
		switch {
		case !clientconfig.BelongsToProject(file.Path):
		case c.Bool("bare"):
			say("%s belongs to a project, so all who use it will need mcp-guard in their PATH.", file.Path)
		default:
			warn(file.Path+" belongs to a project, and the guard's path is this machine's", "if others use the file, run wrap with --bare")
		}
		return changes, err
	})
}

func warn(warning, hint string) {
	fmt.Fprint(os.Stderr, noise.Lines("warning: "+warning+"\nhint: "+hint))
}

// ownPath prefers the path that the guard was started by. If that is a link, it may outlive an upgrade that its target does not.
func ownPath() (string, error) {
	started, _ := exec.LookPath(os.Args[0])
	if started, _ = filepath.Abs(started); clientconfig.IsSelf(started) {
		return started, nil
	}
	return os.Executable()
}
