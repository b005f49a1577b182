// Package jobfiles keeps the output and the results of jobs in private files, so that they take no memory.
package jobfiles

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcpguard/mcp-guard/internal/private"
)

const (
	folderName = "jobs"

	outputSuffix    = ".log"
	resultSuffix    = ".json"
	collectedSuffix = ".collected" // an empty file
)

// A Store holds the files of one guard. Its zero value is ready for use, and touches
// the disk only when it has something to keep. It is not safe for concurrent use.
type Store struct {
	prefix   string            // of its files' paths
	release  func()            // keeps other guards from sweeping its files for as long as the Store lives
	unsaved  map[string][]byte // by job, the results that could not be written
	failures map[string]error  // by job, why its output is incomplete
}

func (s *Store) path(job, suffix string) (string, error) {
	if s.prefix == "" {
		folder, err := private.Cache(folderName)
		if err != nil {
			return "", err
		}
		sweep(folder)
		guard := filepath.Join(folder, rand.Text()[:8])
		s.prefix, s.release = guard+"-", private.Hold(guard)
	}
	return s.prefix + job + suffix, nil
}

// AddOutput appends to a job's output. After one failure it keeps no more, so the file has no hidden gap.
func (s *Store) AddOutput(job string, output []byte) {
	if s.failures[job] != nil {
		return
	}
	if err := s.appendTo(job, output); err != nil {
		if s.failures == nil {
			s.failures = map[string]error{}
		}
		s.failures[job] = err
	}
}

func (s *Store) appendTo(job string, output []byte) error {
	path, err := s.path(job, outputSuffix)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(output)
	return errors.Join(err, file.Close())
}

// Output returns at most n bytes of a job's output from an offset, the size of all of it, and
// its file, if there is one. It returns what there is even with an error.
func (s *Store) Output(job string, offset int64, n int) (output []byte, size int64, path string, err error) {
	path, err = s.path(job, outputSuffix)
	if err != nil {
		return nil, 0, "", err
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, "", s.failures[job]
	} else if err != nil {
		return nil, 0, "", err
	}
	defer file.Close()
	size, err = file.Seek(0, io.SeekEnd)
	if err == nil && offset < size {
		output, err = io.ReadAll(io.NewSectionReader(file, offset, int64(n)))
	}
	return output, size, path, errors.Join(err, s.failures[job])
}

// SaveResult keeps a job's result, in memory if the disk will not take it.
func (s *Store) SaveResult(job string, result []byte) {
	path, err := s.path(job, resultSuffix)
	if err == nil && private.Replace(path, result, nil) == nil {
		return
	}
	if s.unsaved == nil {
		s.unsaved = map[string][]byte{}
	}
	s.unsaved[job] = result
}

// Result returns what SaveResult kept.
func (s *Store) Result(job string) ([]byte, error) {
	if result := s.unsaved[job]; result != nil {
		return result, nil
	}
	return os.ReadFile(s.prefix + job + resultSuffix)
}

// Collected records that a client has been given a job's result. Only then may a later guard sweep the job's files.
func (s *Store) Collected(job string) {
	if path, err := s.path(job, collectedSuffix); err == nil {
		_ = os.WriteFile(path, nil, 0o600) // Without it, the files merely stay.
	}
}

// Forget drops a job from memory, and with removeFiles from the disk too.
func (s *Store) Forget(job string, removeFiles bool) {
	delete(s.unsaved, job)
	delete(s.failures, job)
	if removeFiles && s.prefix != "" {
		_ = os.Remove(s.prefix + job + outputSuffix)
		_ = os.Remove(s.prefix + job + resultSuffix)
		_ = os.Remove(s.prefix + job + collectedSuffix)
	}
}
