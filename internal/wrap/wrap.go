// Package wrap does the work of the wrap and unwrap commands: it edits the configurations
// that were picked, saves them, and prints what changed and what the user should know.
package wrap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/mcpguard/mcp-guard/internal/clientconfig"
	"github.com/mcpguard/mcp-guard/internal/clientconfig/pick"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

// An Edit changes the servers that are meant, and does not save.
type Edit func(file pick.Configuration) ([]clientconfig.Change, error)

// With returns the edit that puts a guard before the servers. It warns where the guard's
// path may not last or serve others. A bare guard is a name, to be looked for in PATH.
func With(guard clientconfig.Guard, isBare bool) Edit {
	cacheOwner := clientconfig.CacheOwner(guard.Command)
	warnOfCache := sync.OnceFunc(func() {
		warn(fmt.Sprintf("the guard's path %s is in %s's cache; once that is cleaned, the wrapped servers will not start", guard.Command, cacheOwner),
			"install the guard, and run wrap again with that copy, which replaces this path")
	})
	return func(file pick.Configuration) ([]clientconfig.Change, error) {
		changes, err := file.Wrap(guard, file.Names)
		if !slices.ContainsFunc(changes, func(change clientconfig.Change) bool { return change.Skipped == "" }) {
			return changes, err
		}
		if cacheOwner != "" && !isBare {
			warnOfCache()
		}
		switch {
		case !clientconfig.BelongsToProject(file.Path):
		case isBare:
			say("%s belongs to a project, so all who use it will need mcp-guard in their PATH.", file.Path)
		default:
			warn(file.Path+" belongs to a project, and the guard's path is this machine's", "if others use the file, run wrap with --bare")
		}
		return changes, err
	}
}

// Undo is the edit that takes the guard out.
func Undo(file pick.Configuration) ([]clientconfig.Change, error) { return file.Unwrap(file.Names) }

func warn(warning, hint string) {
	fmt.Fprint(os.Stderr, noise.Lines("warning: "+warning+"\nhint: "+hint))
}

// OwnPath prefers the path that the guard was started by. If that is a link, it may outlive an upgrade that its target does not.
func OwnPath() (string, error) {
	started, _ := exec.LookPath(os.Args[0])
	if started, _ = filepath.Abs(started); clientconfig.IsSelf(started) {
		return started, nil
	}
	return os.Executable()
}
