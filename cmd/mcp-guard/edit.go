package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mcpguard/mcp-guard/internal/child/explain"
	"github.com/mcpguard/mcp-guard/internal/clientconfig"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

type editor func(file *clientconfig.File, names []string) ([]clientconfig.Change, error)

const putSecretsBack = "write each secret in place of its <name>"

// say prints a line that may hold text from a file.
func say(format string, args ...any) { fmt.Println(noise.Escape(fmt.Sprintf(format, args...))) }

// editConfigurations is wrap and unwrap.
func (in *invocation) editConfigurations(c *cli.Context, edit editor) error {
	switch {
	case in.hasCommand:
		return usagef(c, "%s takes the names of servers, and no --", c.Command.Name)
	case c.Bool("all"):
		return editAll(c, edit)
	case c.IsSet("config") || c.IsSet("client"):
		return editPicked(c, edit)
	}
	listConfigurations(c)
	return nil
}

// editPicked writes no file until all can be edited.
func editPicked(c *cli.Context, edit editor) error {
	files, passedOver, err := pickConfigurations(c, c.Args().Slice())
	if err != nil {
		return err
	}
	changes := make([][]clientconfig.Change, len(files))
	for i, file := range files {
		changes[i], err = edit(file.File, file.names)
		if err != nil {
			return err
		}
	}
	for _, path := range passedOver {
		say("This project has %s too; edit that with --config, or add --all.", path)
	}
	for i, file := range files {
		if err := saveAndShow(c, file.File, changes[i]); err != nil {
			return err
		}
	}
	return nil
}

// editAll edits each file by itself, so that one client's broken file does not hold up the others.
func editAll(c *cli.Context, edit editor) error {
	if c.IsSet("config") {
		return usagef(c, "give --config or --all, not both")
	}
	if err := checkFileFlags(c); err != nil {
		return err
	}
	files, failures := everyConfiguration(c, c.Args().Slice())
	if files == nil {
		return cmp.Or(errors.Join(failures...), errors.New("found no client's configuration; name it with --config"))
	}
	files, err := withNames(files, c.Args().Slice())
	failures = append(failures, err)
	for _, file := range files {
		changes, err := edit(file.File, file.names)
		if err == nil {
			err = saveAndShow(c, file.File, changes)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func saveAndShow(c *cli.Context, file *clientconfig.File, changes []clientconfig.Change) error {
	outcome := "Nothing was changed."
	if file.Changed() && c.Bool("dry-run") {
		outcome = "Dry run: nothing was written."
	} else if file.Changed() {
		backup, err := file.Save()
		if err != nil {
			return err
		}
		outcome = "Saved; restart the client. The old file is kept as " + backup
	}
	showChanges(c, file, changes)
	say("%s", outcome)
	return nil
}

func showChanges(c *cli.Context, file *clientconfig.File, changes []clientconfig.Change) {
	say("%s", file.Path)
	if len(file.Servers) == 0 {
		say("  no servers")
	}
	if len(file.Servers) == 0 && c.IsSet("config") {
		say("  hint: servers stand under a key such as mcpServers, or at the top of a JSON file that holds nothing else")
	}
	for _, change := range changes {
		switch {
		case change.Skipped != "":
			say("  %s: %s", change.Server, change.Skipped)
		case change.Paste != nil:
			say("  %s: YAML is not edited; paste these lines over its own", change.Server)
			for _, line := range change.Paste {
				say("    %s", line)
			}
			if change.Masked {
				say("    hint: %s", putSecretsBack)
			}
		default:
			say("  %s", change.Server)
			say("    old: %s", commandLine(change.Old))
			say("    new: %s", commandLine(change.New))
		}
		if unexpanded := explain.Unexpanded(change.Moved); unexpanded != "" {
			say("    hint: the guard does not expand the %s in the command; unless the client expands it in args, write the full path", unexpanded)
		}
	}
}

// commandLine quotes words as a POSIX shell needs them.
func commandLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range quoted {
		if word == "" || strings.ContainsAny(word, " \t\n\"'\\$`&|;<>()*?[]{}#~!") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func listConfigurations(c *cli.Context) {
	found := false
	for _, location := range clientconfig.Locate() {
		if !location.Exists {
			continue
		}
		found = true
		say("%s: %s", location.Client, location.Path)
		if location.Superseded {
			say("  (the client has moved its servers to the file above, and reads this one no more)")
		}
		file, err := openConfiguration(c, location.Path)
		if err != nil {
			say("  %v", errors.Unwrap(err))
			continue
		}
		for _, server := range file.Servers {
			say("  %s: %s", server.Label, server.State)
		}
	}
	if !found {
		say("Found no client's configuration.")
	}
	say("Nothing was changed. To edit, run: mcp-guard %s --client NAME, --config FILE or --all", c.Command.Name)
}
