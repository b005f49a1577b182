package jobfiles

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mcpguard/mcp-guard/internal/private"
)

// sweep removes the old files of guards that have ended, but for those of jobs that nobody collected.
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
