package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const onWindows = runtime.GOOS == "windows"

// Interpreter resolves a name on the guard's own PATH. A path is tested
// only by launching it, so that the error is the real one.
func Interpreter(name string) (string, error) {
	candidates := []string{name}
	switch {
	case onWindows && (name == "" || name == "python"):
		candidates = []string{"python", "py", "python3"}
	case onWindows && name == "python3":
		candidates = []string{"python3", "python", "py"}
	case name == "":
		candidates = []string{"/opt/homebrew/bin/python3", "/usr/local/bin/python3", "/usr/bin/python3", "python3"}
	case name == "python":
		candidates = []string{"python", "python3"}
	case filepath.IsAbs(name):
		return name, nil
	case filepath.Base(name) != name:
		return filepath.Abs(name)
	}
	stub := ""
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		switch {
		case err != nil:
		case isStoreStub(path):
			stub = "; " + path + " only offers to install Python"
		default:
			return path, nil
		}
	}
	name = candidates[len(candidates)-1]
	return name, fmt.Errorf("%s %w (%s)%s", name, errNoInterpreter, os.Getenv("PATH"), stub)
}

// isStoreStub tells the Microsoft Store's placeholder, which exits with 9009,
// from the Store's real Python, which has the same path.
func isStoreStub(path string) bool {
	if !strings.EqualFold(filepath.Base(filepath.Dir(path)), "WindowsApps") {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, path, "-V").Run() != nil && ctx.Err() == nil
}
