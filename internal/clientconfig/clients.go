package clientconfig

import (
	"runtime"
	"slices"
	"strings"
)

// A Client is what is known of one client: where it keeps its servers, and how it starts them.
type Client struct {
	Name    string
	Expands Syntax
	Passes  []string // the variables that it passes on; nil for all

	user    []string // each begins with a key of [basePaths], and may have wildcards
	project []string // relative to the project's folder
	ownName string   // a name that tells its user's file wherever that lies
}

// A Syntax is a set of ways to write a variable.
type Syntax uint8

// The ways.
const (
	Braces       Syntax = 1 << iota // ${VAR}
	WithFallback                    // ${VAR:-fallback}
	Dollar                          // $VAR
	EnvPrefix                       // ${env:VAR}
	Editor                          // ${workspaceFolder}, ${userHome}, ${input:ID} and the like
	BareBraces                      // {env:VAR} and {file:PATH}

	// unknownSyntax is for a client of which that is not known. It leaves out $VAR, which is most likely meant for a shell.
	unknownSyntax = Braces | WithFallback | EnvPrefix | Editor | BareBraces
)

var (
	// sdkVariables are those that the TypeScript SDK passes on.
	sdkVariables   = []string{"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}
	codexVariables = append([]string{"LANG", "LC_ALL", "TMPDIR", "TZ", "__CF_USER_TEXT_ENCODING"}, sdkVariables...)
	// windowsVariables are passed on besides, on Windows.
	windowsVariables = []string{
		"APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PROCESSOR_ARCHITECTURE", "PROGRAMFILES",
		"SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
	}
)

// oldClineFile is the file that Cline reads only until it has copied it to its present place.
const oldClineFile = "CONFIG/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"

var clients = []Client{
	{Name: "antigravity", Expands: unknownSyntax, user: []string{
		"HOME/.gemini/config/mcp_config.json", "HOME/.gemini/antigravity/mcp_config.json", "HOME/.gemini/antigravity-cli/mcp_config.json",
	}},
	{Name: "claude-code", Expands: Braces | WithFallback, user: []string{"CLAUDE/.claude.json"}, project: []string{".mcp.json"}},
	{Name: "claude-desktop", Passes: sdkVariables, ownName: "claude_desktop_config.json", user: []string{
		"CONFIG/Claude/claude_desktop_config.json", "LOCAL/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
	}},
	{Name: "cline", Expands: EnvPrefix, Passes: sdkVariables, ownName: "cline_mcp_settings.json", user: []string{"CLINE", oldClineFile}},
	{Name: "codex", Passes: codexVariables, user: []string{"CODEX/config.toml"}, project: []string{".codex/config.toml"}},
	{Name: "continue", Expands: unknownSyntax, user: []string{"HOME/.continue/config.yaml"}},
	{Name: "copilot", Expands: Braces | WithFallback | Dollar, user: []string{"COPILOT/mcp-config.json"}},
	{Name: "cursor", Expands: EnvPrefix | Editor, user: []string{"HOME/.cursor/mcp.json"}, project: []string{".cursor/mcp.json"}},
	{Name: "gemini", Expands: Braces | WithFallback | Dollar, user: []string{"GEMINI/.gemini/settings.json"}, project: []string{".gemini/settings.json"}},
	{Name: "goose", Expands: unknownSyntax, user: []string{"XDG/goose/config.yaml", "CONFIG/Block/goose/config/config.yaml"}},
	{Name: "opencode", Expands: BareBraces, project: []string{"opencode.json", "opencode.jsonc"}, user: []string{
		"XDG/opencode/opencode.json", "XDG/opencode/opencode.jsonc",
	}},
	{Name: "vscode", Expands: EnvPrefix | Editor, user: []string{"CONFIG/Code/User/mcp.json"}, project: []string{".vscode/mcp.json"}},
	{Name: "windsurf", Expands: EnvPrefix, user: []string{"HOME/.codeium/windsurf/mcp_config.json"}},
	{Name: "zed", user: []string{"XDG/zed/settings.json", "CONFIG/Zed/settings.json"}, project: []string{".zed/settings.json"}},
}

// ClientNamed returns a client. For a name that is not known, it stands for any client.
func ClientNamed(name string) Client {
	if i := slices.IndexFunc(clients, func(c Client) bool { return c.Name == name }); i >= 0 {
		return clients[i]
	}
	return Client{Name: name, Expands: unknownSyntax}
}

// PassesOn reports whether the client gives its servers a variable of its own environment.
func (c Client) PassesOn(variable string) bool {
	if runtime.GOOS == "windows" {
		variable = strings.ToUpper(variable)
		if slices.Contains(windowsVariables, variable) {
			return true
		}
	}
	return c.Passes == nil || slices.Contains(c.Passes, variable)
}

// Clients returns the names of the known clients.
func Clients() (names []string) {
	for _, c := range clients {
		names = append(names, c.Name)
	}
	return names
}
