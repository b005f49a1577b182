// Package workspace is the folder that a script or a session gets as MCP_OUTPUT_DIR:
// making it, listing what the code saved there, and removing what nobody needs.
package workspace

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/mcpguard/mcp-guard/internal/jobstore"
	"github.com/mcpguard/mcp-guard/internal/private"
)

const (
	folderPrefix = "run-"
	// SourceSuffix is that of the file with inline source, which lasts until Tidy.
	SourceSuffix = ".inline.py"

	maxImages     = 20
	maxImageBytes = 5 << 20 // of base64, in one result
	maxFileList   = 4000    // bytes of the text
	maxFilesSeen  = 10_000
)

// A Workspace is the private folder of one call or session, MCP_OUTPUT_DIR. The guard's
// own files for the call lie beside it, so that the folder starts empty.
type Workspace struct {
	Folder  string // empty if none could be made
	err     error
	release func() // lets the folder be swept once it is old
	// collected has the files that a result has named, as they were then.
	collected map[string]fileState
}

type fileState struct{ size, modified int64 }

// A Maker makes workspaces, and sweeps old ones away once an hour. Its zero value is ready for use.
type Maker struct {
	mu    sync.Mutex
	swept time.Time
}

// New returns an empty workspace. If no folder can be made, the code runs without one.
func (m *Maker) New() *Workspace {
	root, err := private.Cache("output")
	if err != nil {
		return &Workspace{err: err}
	}
	m.mu.Lock()
	if time.Since(m.swept) > time.Hour {
		m.swept = time.Now()
		// A job's result that nobody has collected may lead to a script's files.
		named := sync.OnceValue(func() map[string]bool { return jobstore.InUncollected(regexp.MustCompile(folderPrefix + `\d+`)) })
		private.Sweep(root, func(stem string) bool { return named()[stem] })
	}
	m.mu.Unlock()
	folder, err := os.MkdirTemp(root, folderPrefix)
	if err != nil {
		return &Workspace{err: err}
	}
	return &Workspace{Folder: folder, release: private.Hold(folder), collected: map[string]fileState{}}
}

// Save writes a file beside the folder, and returns its path.
func (w *Workspace) Save(suffix string, content []byte) (string, error) {
	if w.err != nil {
		return "", w.err
	}
	return w.Folder + suffix, os.WriteFile(w.Folder+suffix, content, 0o600)
}

// Create makes a new file beside the folder. A random number replaces the * in the suffix.
func (w *Workspace) Create(suffix string) (*os.File, error) {
	if w.err != nil {
		return nil, w.err
	}
	return os.CreateTemp(filepath.Dir(w.Folder), filepath.Base(w.Folder)+suffix)
}

// WhereSaved returns words that lead to the file with what a result cannot hold, or say why there is none.
func WhereSaved(path string, err error) string {
	if err != nil {
		return fmt.Sprintf("it could not be saved: %v", err)
	}
	return "all of it is in " + path
}

// Restore makes a session's folder again, if a cell removed it.
func (w *Workspace) Restore() {
	if w.Folder != "" {
		_ = os.MkdirAll(w.Folder, 0o700) // A cell that writes there meets the same error.
	}
}

// Tidy removes what no result refers to. The folder stays if it is in use, as by processes that detached.
func (w *Workspace) Tidy(isInUse bool) {
	if w.Folder != "" {
		_ = os.Remove(w.Folder + SourceSuffix)
		if !isInUse {
			_ = os.Remove(w.Folder) // fails, as it should, if the script saved something
		}
		w.release()
	}
}

// Collect returns the images that the script saved, and a list of all its files.
// It leaves out those that an earlier call returned and that have not changed.
func (w *Workspace) Collect() (images []Image, paths []string, list string) {
	if w.Folder == "" {
		return nil, nil, ""
	}
	var text strings.Builder
	room, seen, unlisted := maxImageBytes, 0, 0
	_ = filepath.WalkDir(w.Folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		state := fileState{info.Size(), info.ModTime().UnixNano()}
		if w.collected[path] == state {
			return nil
		}
		w.collected[path] = state
		remark := ""
		if entry.Type().IsRegular() && len(images) < maxImages {
			var image Image
			image, remark = readImage(path, room)
			if image.Data != "" {
				images, room = append(images, image), room-len(image.Data)
			}
		}
		if text.Len()+len(path) < maxFileList {
			paths = append(paths, path)
			fmt.Fprintf(&text, "%s%s\n", path, remark)
		} else {
			unlisted++
		}
		if seen++; seen == maxFilesSeen {
			return fs.SkipAll
		}
		return nil
	})
	if unlisted > 0 {
		fmt.Fprintf(&text, "and more in %s\n", w.Folder)
	}
	return images, paths, strings.ToValidUTF8(text.String(), "\ufffd")
}
