package pyruntime

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/child"
	"github.com/mcpguard/mcp-guard/internal/private"
)

//go:embed python/*.py
var pythonFiles embed.FS

var (
	inlineLoader = pythonFile("inline.py")

	// These are put on the PYTHONPATH of a script, or of a session.
	scriptModules = []string{
		"sitecustomize.py", "mcp_guard_imports.py", "mcp_guard_spawn.py", "mcp_guard_figures.py", "mcp_guard_plots.py", "mcp_guard_unwind.py",
	}
	sessionModules = append([]string{
		"mcp_guard_session.py", "mcp_guard_channel.py", "mcp_guard_cell.py", "mcp_guard_native.py", "mcp_guard_definitions.py",
	}, scriptModules...)
)

// workerLoader takes the folder of the modules as its argument, since an interpreter may ignore PYTHONPATH.
// It leaves the working folder out of the path, so that no file there stands in for a module of the worker's.
const workerLoader = `import sys
if sys.version_info < (3, 8): sys.exit("a session needs Python 3.8 or newer")
sys.path[:] = list(filter(None, sys.path)) + [sys.argv.pop()]
__import__("mcp_guard_session").main()`

func pythonFile(name string) string {
	source, _ := pythonFiles.ReadFile("python/" + name) // The names are constants.
	return string(source)
}

// installModules returns a folder with the modules that the job needs.
func installModules(j *job) (string, error) {
	kind, names := "plots", scriptModules
	if j.session != "" {
		kind, names = "session", sessionModules
	}
	files := map[string]string{}
	for _, name := range names {
		files[name] = pythonFile(name)
	}
	return private.Modules(kind, files)
}

// codeArgument returns Python source as the argument of -c. A batch file, such
// as pyenv-win's python.bat, cannot take line breaks, so it gets one plain line.
func codeArgument(python, source string) string {
	extension := strings.ToLower(filepath.Ext(python))
	if extension == ".bat" || extension == ".cmd" {
		return fmt.Sprintf("exec(bytes.fromhex('%x'))", source)
	}
	return source
}

func launchSpec(j *job, python string, space *workspace) child.Spec {
	args := []string{python, j.script}
	if j.inline != "" {
		args = []string{python, "-c", codeArgument(python, j.inline)}
		// From a file, the source has no size limit and its lines show in tracebacks.
		// Python 2 cannot parse the loader.
		if path, err := space.save(sourceSuffix, []byte(j.inline)); err == nil && !strings.HasPrefix(filepath.Base(python), "python2") {
			args = []string{python, "-c", codeArgument(python, inlineLoader), path}
		}
	}
	return child.Spec{
		Args: append(args, j.args...), Dir: j.dir, Env: environment(j, python, space),
		KillAfter: killAfter, EndDetached: j.endDetached,
	}
}

func workerSpec(j *job, python string, space *workspace) (child.Spec, error) {
	modules, err := installModules(j)
	if err != nil {
		return child.Spec{}, fmt.Errorf("writing the session's worker: %w", err)
	}
	return child.Spec{
		Args: []string{python, "-c", codeArgument(python, workerLoader), modules}, Dir: j.dir, Env: environment(j, python, space),
		KillAfter: killAfter, EndDetached: j.endDetached,
	}, nil
}

// environment lays the variables over one another: of two with one name, the later counts.
func environment(j *job, python string, space *workspace) []string {
	path := []string{filepath.Dir(python)} // links not followed, for virtual environments
	if !onWindows {
		path = append(path, "/opt/homebrew/bin", "/opt/homebrew/sbin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
	}
	env := append(os.Environ(),
		"PATH="+joinPaths(append(path, os.Getenv("PATH"))...),
		"PWD="+j.dir,
		"PYTHONUNBUFFERED=1",
		"PYTHONFAULTHANDLER=1",
		"PYTHONIOENCODING=utf-8",
	)
	var last []string
	if space.folder != "" {
		env = append(env, "MCP_OUTPUT_DIR="+space.folder)
		modules, err := installModules(j)
		if err == nil {
			theirs, given := j.env["PYTHONPATH"]
			if !given {
				theirs = os.Getenv("PYTHONPATH")
			}
			env = append(env, "MPLBACKEND=module://mcp_guard_plots")
			last = []string{"PYTHONPATH=" + joinPaths(theirs, modules)}
			if hasSitecustomize(theirs) { // It would hide the guard's, which runs it in turn.
				last = []string{"PYTHONPATH=" + joinPaths(modules, theirs)}
			}
			if j.script != "" && j.session == "" {
				last = append(last, "MCP_GUARD_SCRIPT="+j.script)
			}
		}
	}
	return slices.Concat(env, j.variables(), last)
}

func hasSitecustomize(pythonPath string) bool {
	return slices.ContainsFunc(filepath.SplitList(pythonPath), func(folder string) bool {
		_, noModule := os.Stat(filepath.Join(folder, "sitecustomize.py"))
		_, noPackage := os.Stat(filepath.Join(folder, "sitecustomize", "__init__.py"))
		return noModule == nil || noPackage == nil
	})
}

// joinPaths leaves out empty entries, which would stand for the working folder.
func joinPaths(paths ...string) string {
	return strings.Join(slices.DeleteFunc(paths, func(path string) bool { return path == "" }), string(filepath.ListSeparator))
}

func variableName(name string) string {
	if onWindows {
		return strings.ToUpper(name)
	}
	return name
}
