package pyruntime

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
	sourceSuffix = ".inline.py"

	maxImages     = 20
	maxImageBytes = 5 << 20 // of base64, in one result
	maxFileList   = 4000    // bytes of the text
	maxFilesSeen  = 10_000
)

// A workspace is the private folder of one call or session, MCP_OUTPUT_DIR. The guard's
// own files for the call lie beside it, so that the folder starts empty.
type workspace struct {
	folder  string // empty if none could be made
	err     error
	release func() // lets the folder be swept once it is old
	isInUse bool   // detached processes may yet write to the folder
	// collected has the files that a result has named, as they were then.
	collected map[string]fileState
}

type fileState struct{ size, modified int64 }

func (r *Runtime) newWorkspace() *workspace {
	root, err := private.Cache("output")
	if err != nil {
		return &workspace{err: err}
	}
	r.mu.Lock()
	if time.Since(r.swept) > time.Hour {
		r.swept = time.Now()
		// A job's result that nobody has collected may lead to a script's files.
		named := sync.OnceValue(func() map[string]bool { return jobstore.InUncollected(regexp.MustCompile(folderPrefix + `\d+`)) })
		private.Sweep(root, func(stem string) bool { return named()[stem] })
	}
	r.mu.Unlock()
	folder, err := os.MkdirTemp(root, folderPrefix)
	if err != nil {
		return &workspace{err: err}
	}
	return &workspace{folder: folder, release: private.Hold(folder), collected: map[string]fileState{}}
}

func (w *workspace) save(suffix string, content []byte) (string, error) {
	if w.err != nil {
		return "", w.err
	}
	return w.folder + suffix, os.WriteFile(w.folder+suffix, content, 0o600)
}

// create makes a new file beside the folder. A random number replaces the * in the suffix.
func (w *workspace) create(suffix string) (*os.File, error) {
	if w.err != nil {
		return nil, w.err
	}
	return os.CreateTemp(filepath.Dir(w.folder), filepath.Base(w.folder)+suffix)
}

// whereSaved returns words that lead to the file with what a result cannot hold, or say why there is none.
func whereSaved(path string, err error) string {
	if err != nil {
		return fmt.Sprintf("it could not be saved: %v", err)
	}
	return "all of it is in " + path
}

// restore makes a session's folder again, if a cell removed it.
func (w *workspace) restore() {
	if w.folder != "" {
		_ = os.MkdirAll(w.folder, 0o700) // A cell that writes there meets the same error.
	}
}

// tidy removes what no result refers to.
func (w *workspace) tidy() {
	if w.folder != "" {
		_ = os.Remove(w.folder + sourceSuffix)
		if !w.isInUse {
			_ = os.Remove(w.folder) // fails, as it should, if the script saved something
		}
		w.release()
	}
}

// collect returns the images that the script saved, and a list of all its files.
// It leaves out those that an earlier call returned and that have not changed.
func (w *workspace) collect() (images []block, paths []string, list string) {
	if w.folder == "" {
		return nil, nil, ""
	}
	var text strings.Builder
	room, seen, unlisted := maxImageBytes, 0, 0
	_ = filepath.WalkDir(w.folder, func(path string, entry fs.DirEntry, err error) error {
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
			var image block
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
		fmt.Fprintf(&text, "and more in %s\n", w.folder)
	}
	return images, paths, strings.ToValidUTF8(text.String(), "\ufffd")
}
