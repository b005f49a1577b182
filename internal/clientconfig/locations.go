package clientconfig

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func basePaths() map[string]string {
	home, _ := os.UserHomeDir()
	config, _ := os.UserConfigDir()
	return map[string]string{
		"HOME": home, "CONFIG": config, "LOCAL": os.Getenv("LOCALAPPDATA"),
		"XDG":     cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")),
		"CLAUDE":  pathFromEnv("CLAUDE_CONFIG_DIR", home),
		"CLINE":   pathFromEnv("CLINE_MCP_SETTINGS_PATH", filepath.Join(home, ".cline", "data", "settings", "cline_mcp_settings.json")),
		"CODEX":   pathFromEnv("CODEX_HOME", filepath.Join(home, ".codex")),
		"COPILOT": pathFromEnv("COPILOT_HOME", filepath.Join(home, ".copilot")),
		"GEMINI":  pathFromEnv("GEMINI_CLI_HOME", home),
	}
}

func pathFromEnv(variable, fallback string) string {
	if os.Getenv(variable) == "" {
		return fallback
	}
	path, _ := filepath.Abs(os.Getenv(variable))
	return path
}

// A Location is a place where a client may have a configuration.
type Location struct {
	Client, Path string
	Project      bool
	Exists       bool
	Superseded   bool // the client has moved its servers to another file
}

// Locate returns the locations of every client: the user's, then those of the project in the working folder.
func Locate() (locations []Location) {
	// Two paths can be one file: when the working folder is the home folder, and
	// when the file system ignores letter case.
	var seen []fs.FileInfo
	add := func(location Location) {
		info, err := os.Stat(location.Path)
		if err == nil && slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			return
		}
		if err == nil {
			seen = append(seen, info)
		}
		location.Exists = err == nil
		locations = append(locations, location)
	}
	roots := basePaths()
	for _, c := range clients {
		seen = nil // a file that clients share through a link is listed for each
		for _, pattern := range c.user {
			place, rest, _ := strings.Cut(pattern, "/")
			if !filepath.IsAbs(roots[place]) {
				continue
			}
			matches, _ := fs.Glob(os.DirFS(roots[place]), rest)
			if matches == nil {
				matches = []string{rest}
			}
			superseded := pattern == oldClineFile && exists(roots["CLINE"])
			for _, match := range matches {
				add(Location{Client: c.Name, Path: filepath.Join(roots[place], match), Superseded: superseded})
			}
		}
		for _, path := range c.project {
			path, _ = filepath.Abs(path)
			add(Location{Client: c.Name, Path: path, Project: true})
		}
	}
	return locations
}

// BelongsToProject reports whether a file is likely to be shared with others through a repository.
func BelongsToProject(path string) bool {
	path, _ = filepath.Abs(path)
	if slices.ContainsFunc(Locate(), func(l Location) bool { return !l.Project && l.Path == path }) {
		return false
	}
	target, err := filepath.EvalSymlinks(path)
	return liesInProject(path) || err == nil && target != path && BelongsToProject(target)
}

// liesInProject reports whether a path has the name of a project's file, or lies in
// a Git repository other than the home folder.
func liesInProject(path string) bool {
	if client, _ := projectOf(path); client != "" {
		return true
	}
	home := basePaths()["HOME"]
	for folder := filepath.Dir(path); folder != home && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if exists(filepath.Join(folder, ".git")) {
			return true
		}
	}
	return false
}

// projectOf returns the client and the project's folder, if a path has the name of a project's file.
func projectOf(path string) (client, folder string) {
	for _, c := range clients {
		for _, suffix := range c.project {
			if folder, found := strings.CutSuffix(filepath.ToSlash(path), "/"+suffix); found {
				return c.Name, filepath.FromSlash(folder + "/")
			}
		}
	}
	return "", ""
}

// Owner returns the client that a file belongs to, if that can be told, and the project's folder.
// For a user's file, the project is in the working folder.
func Owner(path string) (client, project string) {
	here, _ := os.Getwd()
	path, _ = filepath.Abs(path)
	for _, location := range Locate() {
		if location.Path == path && !location.Project {
			return location.Client, here
		}
	}
	for _, c := range clients {
		if c.ownName == filepath.Base(path) {
			return c.Name, here
		}
	}
	client, project = projectOf(path)
	if filepath.Base(path) == ".mcp.json" { // Several clients read it.
		client = ""
	}
	return client, cmp.Or(project, here)
}
