// Package launch works out how a client would start an entry of its configuration:
// the command with its variables expanded, the environment and the folder.
package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/clientconfig"
)

// A Plan is how to start a server.
type Plan struct {
	Command []string
	Guard   string // the command of the entry's guard, which is not part of Command
	Env     []string
	Path    string // the PATH in Env
	Folder  string
	// Secrets has the defaults and the contents of files that were put into the entry's texts, as NAME=value.
	Secrets []string
	Notes   []string // what cannot be known, in sentences that show no secret
}

// For returns the plan for a server in a file. With no client's name, the file's path may tell the client.
func For(clientName, path string, server clientconfig.Server) Plan {
	owner, project := clientconfig.Owner(path)
	c := clientconfig.ClientNamed(cmp.Or(clientName, owner))
	project = filepath.Clean(cmp.Or(server.Project, project))
	plan := Plan{Folder: project}
	x := expander{syntax: c.Expands, project: project, file: path, plan: &plan}

	for _, word := range server.Command {
		plan.Command = append(plan.Command, x.expand(word, "The command"))
	}
	plan.Guard = x.expand(server.Guard, "The command")
	if server.Folder != "" {
		plan.Folder = inFolder(project, x.expand(server.Folder, "The folder"))
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); c.PassesOn(name) {
			plan.Env = append(plan.Env, variable)
		}
	}
	plan.Path = os.Getenv("PATH")
	if server.EnvFile != "" {
		plan.readEnvFile(inFolder(project, x.expand(server.EnvFile, "envFile")))
	}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		plan.set(name, x.expand(server.Env[name], "The value of "+name))
	}
	if c.Passes != nil {
		plan.note("Like " + c.Name + ", check passes on only a few variables, such as HOME and PATH. The client's PATH may be shorter than this shell's.")
	}
	return plan
}

func inFolder(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// set adds a variable. Of two with one name, a process gets the last.
func (p *Plan) set(name, value string) {
	p.Env = append(p.Env, name+"="+value)
	if name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
		p.Path = value
	}
}

func (p *Plan) note(sentence string) {
	if !slices.Contains(p.Notes, sentence) {
		p.Notes = append(p.Notes, sentence)
	}
}

// readEnvFile takes lines of NAME=VALUE, with or without "export", quotes and a comment.
func (p *Plan) readEnvFile(path string) {
	content, err := os.ReadFile(path)
	if err != nil {
		p.note("The entry's envFile cannot be read, so its variables are missing.")
	}
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		name, value, found := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if !found || strings.HasPrefix(name, "#") {
			continue
		}
		value = strings.TrimSpace(value)
		if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, " #")
			value = strings.TrimSpace(value)
		}
		p.set(strings.TrimSpace(name), value)
	}
}
