package jobstore

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/mcpguard/mcp-guard/internal/private"
)

const (
	folderName = "jobs"

	outputSuffix    = ".log"
	resultSuffix    = ".json"
	collectedSuffix = ".collected" // an empty file
)

// files are those of one guard. Their names begin alike.
type files struct {
	once    sync.Once
	prefix  string
	err     error
	release func() // keeps other guards from sweeping them for as long as this one lives
}

// Path returns the path of one of the files.
func (f *files) Path(name string) string {
	f.once.Do(func() {
		var folder string
		if folder, f.err = private.Cache(folderName); f.err == nil {
			sweep(folder)
			guard := filepath.Join(folder, rand.Text()[:8])
			f.prefix, f.release = guard+"-", private.Hold(guard)
		}
	})
	if f.err != nil {
		return ""
	}
	return f.prefix + name
}

func (f *files) replace(name string, content []byte) error {
	if path := f.Path(name); path != "" {
		return private.Replace(path, content, nil)
	}
	return f.err
}

func (f *files) appendTo(name string, data []byte) (n int, err error) {
	file, err := os.OpenFile(f.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, errors.Join(f.err, err)
	}
	n, err = file.Write(data)
	return n, errors.Join(err, file.Close())
}

// sweep removes the old files of guards that have ended, but for the results that nobody collected.
func sweep(folder string) {
	private.Sweep(folder, func(stem string) bool {
		guard, _, _ := strings.Cut(stem, "-")
		return private.IsHeld(filepath.Join(folder, guard)) || isUncollected(filepath.Join(folder, stem))
	})
}

// isUncollected takes the path of a job's files without their suffixes.
func isUncollected(job string) bool {
	_, noResult := os.Lstat(job + resultSuffix)
	_, noMark := os.Lstat(job + collectedSuffix)
	return !os.IsNotExist(noResult) && noMark != nil
}

// InUncollected returns the matches of a pattern in the results, of any guard, that nobody has collected.
func InUncollected(pattern *regexp.Regexp) map[string]bool {
	folder, _ := private.Cache(folderName)
	entries, _ := os.ReadDir(folder)
	matches := map[string]bool{}
	for _, entry := range entries {
		job, isResult := strings.CutSuffix(filepath.Join(folder, entry.Name()), resultSuffix)
		if isResult && isUncollected(job) {
			result, _ := os.ReadFile(job + resultSuffix)
			for _, match := range pattern.FindAll(result, -1) {
				matches[string(match)] = true
			}
		}
	}
	return matches
}
