package watch

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/sources"
)

// A walk gathers the source files.
type walk struct {
	files   map[string]fs.FileInfo
	room    int             // for further entries
	limited bool            // it ends when there is none
	linked  map[string]bool // the folders that links have led to, as these may go round
}

func (t *Tree) walk(limit int) *walk {
	w := &walk{files: make(map[string]fs.FileInfo, len(t.files)), room: limit, limited: limit > 0, linked: map[string]bool{}}
	for _, root := range t.roots {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			w.folder(root, true)
		} else if err == nil && info.Mode().IsRegular() {
			w.files[root] = info
		}
	}
	return w
}

func (w *walk) folder(path string, isRoot bool) {
	entries, _ := os.ReadDir(path) // One that has gone meanwhile has no files.
	if !isRoot && slices.ContainsFunc(entries, marksForeignFolder) {
		return
	}
	w.room -= len(entries)
	for _, entry := range entries {
		name, isLink := entry.Name(), entry.Type()&fs.ModeSymlink != 0
		switch inner := path + string(filepath.Separator) + name; {
		case w.limited && w.room < 0:
			return
		case !entry.IsDir() && sources.IsSource(name):
			if info, err := os.Stat(inner); err == nil && info.Mode().IsRegular() {
				w.files[filepath.Clean(inner)] = info
			}
		case strings.HasPrefix(name, ".") || name == "__pycache__" || name == "node_modules" || name == "site-packages":
		case entry.IsDir():
			w.folder(inner, false)
		case isLink:
			w.link(inner)
		}
	}
}

func (w *walk) link(path string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && !w.linked[target] {
		w.linked[target] = true
		w.folder(path, false)
	}
}

// marksForeignFolder reports whether an entry shows its folder to be a Python or conda environment, or a cache.
func marksForeignFolder(entry fs.DirEntry) bool {
	return entry.Name() == "pyvenv.cfg" || entry.Name() == "conda-meta" || entry.Name() == "CACHEDIR.TAG"
}
