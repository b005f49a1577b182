package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// fileClockLag allows for the clock that stamps files, which moves in steps.
const fileClockLag = 10 * time.Millisecond

// A Listing is the files directly in a working folder, before code runs there.
type Listing struct {
	folder string
	taken  time.Time
	files  map[string]fs.FileInfo // nil if the folder is too large, or cannot be read
}

// List notes the files in a folder.
func List(folder string) Listing {
	l := Listing{folder: folder, taken: time.Now()}
	if files, isAll := filesIn(folder); isAll {
		l.files = files
	}
	return l
}

// Changed returns the paths of the files that are new or changed, in the listed folder and in the one where the code ended.
// It leaves out the workspace, whose files Collect returns.
func (w *Workspace) Changed(before Listing, last string) (paths []string) {
	seen := []string{w.Folder}
	for _, folder := range []string{before.folder, last} {
		if slices.ContainsFunc(seen, func(other string) bool { return isSameFolder(folder, other) }) {
			continue
		}
		seen = append(seen, folder)
		files, _ := filesIn(folder)
		for name, now := range files {
			isChanged := now.ModTime().After(before.taken.Add(-fileClockLag)) && now.ModTime().Before(time.Now().Add(time.Minute))
			if folder == before.folder && before.files != nil {
				old := before.files[name]
				isChanged = old == nil || old.Size() != now.Size() || !old.ModTime().Equal(now.ModTime())
			}
			if isChanged {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
	}
	slices.Sort(paths)
	return paths
}

func isSameFolder(a, b string) bool {
	if a == b {
		return true
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func filesIn(folder string) (files map[string]fs.FileInfo, isAll bool) {
	dir, err := os.Open(folder)
	if err != nil {
		return nil, false
	}
	defer dir.Close()
	entries, _ := dir.Readdir(maxFilesSeen)
	files = make(map[string]fs.FileInfo, len(entries))
	for _, entry := range entries {
		if !entry.IsDir() {
			files[entry.Name()] = entry
		}
	}
	return files, len(entries) < maxFilesSeen
}
