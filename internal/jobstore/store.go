// Package jobstore keeps jobs: their records, their output and their results.
//
// The methods that change a job never wait for the disk, so the line may call them under its
// lock. One goroutine does their writing, in order. What the disk will not take stays in memory.
package jobstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpguard/mcp-guard/internal/private"
)

var errNoJob = errors.New("names no job")

// A Store is one guard's. It is safe for concurrent use, and touches the disk only when it has something to keep.
type Store struct {
	files
	outputSize atomic.Int64 // of all its outputs

	mu      sync.Mutex // guards the fields below
	jobs    map[string]*Job
	unsaved map[string][]byte // by job, the results that could not be written
	ended   chan struct{}     // closed and replaced whenever a job ends
	work    []func()          // for the goroutine that writes, which runs while there is any
}

// New returns an empty store.
func New() *Store {
	return &Store{jobs: map[string]*Job{}, unsaved: map[string][]byte{}, ended: make(chan struct{})}
}

func (s *Store) inBackground(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.work = append(s.work, f); len(s.work) == 1 {
		go s.workOff(f)
	}
}

func (s *Store) workOff(next func()) {
	for next != nil {
		next()
		s.mu.Lock()
		s.work[0], s.work, next = nil, s.work[1:], nil
		if len(s.work) > 0 {
			next = s.work[0]
		}
		s.mu.Unlock()
	}
}

// Flush waits until the changes so far are written, or ctx ends.
func (s *Store) Flush(ctx context.Context) {
	written := make(chan struct{})
	s.inBackground(func() { close(written) })
	select {
	case <-written:
	case <-ctx.Done():
	}
}

// Add enters a job, and returns the id that it has given it.
func (s *Store) Add(job Job) (id string) {
	// The first digit is a letter, so that no model takes the id for a number.
	job.ID = fmt.Sprintf("%x%011x", 10+rand.IntN(4), rand.Int64N(1<<44))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[job.ID] = &job
	return job.ID
}

// Change changes a job's record.
func (s *Store) Change(id string, change func(*Job)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if job := s.jobs[id]; job != nil {
		change(job)
	}
}

// Discard forgets a job that no client has heard of.
func (s *Store) Discard(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.jobs, id)
}

// An Ending is how a job has ended.
type Ending struct {
	Status   Status
	Output   Part
	Result   []byte // nil if it was cancelled
	IsGuards bool   // the guard has made the result from an error
}

// End ends a job once its result is written.
func (s *Store) End(id string, end Ending) {
	now := time.Now()
	s.inBackground(func() {
		var err error
		if end.Result != nil {
			err = s.replace(id+resultSuffix, end.Result)
		}
		s.Change(id, func(job *Job) {
			job.Status, job.Ended, job.Output, job.ResultIsGuards = end.Status, now, end.Output, end.IsGuards
			job.Collected = job.Collected || end.Result == nil
			if err != nil {
				s.unsaved[id] = end.Result
			}
			close(s.ended)
			s.ended = make(chan struct{})
		})
	})
}

// Collect records that someone has seen how a job ended. Only then may its files be cleared, in time.
func (s *Store) Collect(id string) {
	s.Change(id, func(job *Job) { job.Collected = true })
	s.inBackground(func() { _ = private.Replace(s.Path(id+collectedSuffix), nil, nil) }) // Without it, the files merely stay.
}

// Pending reports whether a job has yet to end, and whether one has not been collected.
func (s *Store) Pending() (isUnfinished, isUncollected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range s.jobs {
		isUnfinished = isUnfinished || !job.HasEnded()
		isUncollected = isUncollected || !job.Collected
	}
	return isUnfinished, isUncollected
}

// Get returns a job as it stands now.
func (s *Store) Get(id string) (job Job, err error) {
	err = errNoJob
	s.Change(id, func(found *Job) { job, err = *found, nil })
	if job.Output.source != nil && !job.HasEnded() {
		job.Output = job.Output.source.Part(job.Output.Start)
	}
	return job, err
}

// List returns the jobs, the oldest first.
func (s *Store) List() (jobs []Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for job := range maps.Values(s.jobs) {
		jobs = append(jobs, *job)
	}
	slices.SortFunc(jobs, func(a, b Job) int { return a.Began.Compare(b.Began) })
	return jobs
}

// Await returns a job as it stands once it has ended, or ctx has.
func (s *Store) Await(ctx context.Context, job Job) Job {
	for {
		s.mu.Lock()
		ended := s.ended
		s.mu.Unlock()
		now, err := s.Get(job.ID)
		if err != nil {
			return job
		}
		if job = now; job.HasEnded() || ctx.Err() != nil {
			return job
		}
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// Result returns the result of a job that is done or has failed.
func (s *Store) Result(id string) ([]byte, error) {
	s.mu.Lock()
	result := s.unsaved[id]
	s.mu.Unlock()
	if result != nil {
		return result, nil
	}
	return os.ReadFile(s.Path(id + resultSuffix))
}
