//go:build hosts && linux

package hosts

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

// A variable that a host sets anew for each run would cost the second run its server.
func TestJobOutlastsHost(t *testing.T) {
	t.Parallel()
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t, h)
			s.addSlowServer(t)

			first := s.converse(t)
			server := identify(t, first)
			job := startJob(t, first)
			first.end(t)

			second := s.converse(t)
			got := second.call(t, "slow", "guard_wait", object{"jobId": job}).text
			testkit.Contains(t, got, "is still running", "an earlier client", "the same server")
			s.finishJob(t, second, job)
			if now := identify(t, second); now != server {
				t.Errorf("the server was process %s, and is now %s", server, now)
			}
			second.end(t)
			s.awaitNoKeeper(t)
			testkit.Gone(t, server)
		})
	}
}

func longCallBecomesJob(t *testing.T, s *sandbox, c *conversation) {
	job := startJob(t, c)
	testkit.Contains(t, c.call(t, "slow", "guard_wait", object{"jobId": job}).text, "is still running")
	s.finishJob(t, c, job)
}

func (s *sandbox) gateFile() string { return filepath.Join(s.home, "gate") }

// addSlowServer adds the server "slow" under --jobs. It needs a script, as hosts differ in where `mcp add` lets flags stand.
func (s *sandbox) addSlowServer(t *testing.T) {
	t.Helper()
	launcher := filepath.Join(s.home, "with-jobs")
	must(t, os.WriteFile(launcher, []byte("#!/bin/sh\nexec mcp-guard --jobs --job-after=300ms -- \"$@\"\n"), 0o700))
	s.addServer(t, "slow", launcher, serverPath, "--noisy", "--gate="+s.gateFile())
}

// keepers returns the process ids of the keepers that run in this sandbox's project.
func (s *sandbox) keepers() (pids []int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		folder, _ := os.Readlink(process + "/cwd")
		command, _ := os.ReadFile(process + "/cmdline")
		if pid, err := strconv.Atoi(filepath.Base(process)); err == nil && folder == s.project && strings.Contains(string(command), "\x00--keeper\x00") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *sandbox) awaitNoKeeper(t *testing.T) {
	t.Helper()
	testkit.Until(t, "the keeper's end", func() bool { return len(s.keepers()) == 0 })
}

var jobInText = regexp.MustCompile(`is job (\w+)`)

// startJob returns the job's id. The model has only the text to go by, as hosts do not show it _meta.
func startJob(t *testing.T, c *conversation) string {
	t.Helper()
	interim := c.call(t, "slow", "relax", object{"n": 42}).text
	testkit.Contains(t, interim, "Still running, not failed", "call guard_wait")
	match := jobInText.FindStringSubmatch(interim)
	if match == nil {
		t.Fatal("the model did not receive the job's id")
	}
	return match[1]
}

func (s *sandbox) finishJob(t *testing.T, c *conversation, job string) {
	t.Helper()
	if keepers := s.keepers(); len(keepers) != 1 {
		t.Errorf("the keepers are %v, want one", keepers)
	}
	testkit.Touch(t, s.gateFile())
	testkit.Contains(t, collect(t, c, job), "energy=-42")
}

func collect(t *testing.T, c *conversation, job string) (text string) {
	t.Helper()
	testkit.Until(t, "the job's end", func() bool {
		text = c.call(t, "slow", "guard_wait", object{"jobId": job}).text
		return !strings.Contains(text, "is still running")
	})
	return text
}

// identify returns the process id of the server "slow".
func identify(t *testing.T, c *conversation) string {
	t.Helper()
	text := c.call(t, "slow", "identify", object{"n": 0}).text
	if job := jobInText.FindStringSubmatch(text); job != nil { // On a busy machine any call may become a job.
		text = collect(t, c, job[1])
	}
	match := regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(text)
	if match == nil {
		t.Fatal("the model did not receive the server's process id")
	}
	return match[1]
}
