package launch

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ServerPython returns the interpreter of a server's command, or "" if the command does not show it.
func ServerPython(command []string) string {
	if len(command) == 0 {
		return ""
	}
	path, err := exec.LookPath(command[0])
	if err == nil && !isPython(filepath.Base(path)) {
		path, err = exec.LookPath(shebangProgram(path))
	}
	if err != nil || !isPython(filepath.Base(path)) {
		return ""
	}
	path, _ = filepath.Abs(path) // Links are not followed, for virtual environments.
	return path
}

// shebangProgram returns the program that a script's #! line names, or "".
func shebangProgram(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 1024))
	line, _, _ := strings.Cut(string(head), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && filepath.Base(word) != "env" && word != "-S" {
			return word
		}
	}
	return ""
}

func isPython(name string) bool {
	name = strings.TrimRight(strings.TrimSuffix(strings.ToLower(name), ".exe"), "0123456789.t")
	return name == "python" || name == "pypy"
}
