//go:build hosts && linux

package hosts

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

// Codex gives a server 30 s to start, and this one takes 40.
func TestSlowStart(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup // With t.Parallel, each case would keep another test waiting.
	defer running.Wait()
	for name, run := range map[string]func(*testing.T, *sandbox){
		"unguarded":     slowStartFailsUnguarded,
		"lazy":          slowStartConnectsAtSecondTry,
		"lazy optional": slowStartOutlastsHost,
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := newSandbox(t, hostNamed("codex"))
				s.perServer = []string{codexApproves, codexRequires}
				run(t, s)
			})
		})
	}
}

func slowStartFailsUnguarded(t *testing.T, s *sandbox) {
	s.addHeavyServer(t, serverPath, "--refuse-discover")
	c := s.launch(t)
	select {
	case <-c.exited:
	case <-c.turns:
		t.Fatal("the host connected")
	case <-time.After(testkit.Patience):
		t.Fatalf("the host still waits after %v", testkit.Patience)
	}
	if c.exitError == nil {
		t.Error("the host exited with success")
	}
	testkit.Contains(t, testkit.Read(t, c.output), "heavy", "timed out")
}

// Codex ends the first guard after 30 s. The one that it starts next waits for the same server.
func slowStartConnectsAtSecondTry(t *testing.T, s *sandbox) {
	s.addHeavyServer(t, "mcp-guard", "--lazy", "--", serverPath, "--refuse-discover")
	first := s.converse(t)
	if _, offered := first.findTool("heavy", "square"); !offered {
		t.Errorf("the host offers only %v", first.turn.tools)
	}
	first.end(t)
	s.connectFromMemory(t)
}

// Codex does not wait for a server that is not required, and here it exits long before the server is ready.
// This server speaks the stateless revision.
func slowStartOutlastsHost(t *testing.T, s *sandbox) {
	s.addHeavyServer(t, "mcp-guard", "--lazy", "--", serverPath)
	s.perServer = []string{codexApproves}
	first := s.converse(t)
	if _, offered := first.findTool("heavy", "square"); offered {
		t.Error("the host waited for the server")
	}
	testkit.Until(t, "the server's start", func() bool { return len(s.starts(t)) > 0 })
	first.end(t)
	s.perServer = append(s.perServer, codexRequires)
	s.connectFromMemory(t)
}

// connectFromMemory follows the one start that made the memory. The server must not start again until it is called.
func (s *sandbox) connectFromMemory(t *testing.T) {
	s.awaitNoKeeper(t)
	c := s.converse(t)
	if starts := s.starts(t); len(starts) != 1 {
		t.Errorf("before the first call, the servers were %v, want one", starts)
	}
	square(t, c, "heavy", 7)
	c.end(t)
	s.awaitNoKeeper(t)
	for _, pid := range s.starts(t) {
		testkit.Gone(t, pid)
	}
}

// The name ends in .log, as a change to any other file in the command would outdate the memory.
func (s *sandbox) startsFile() string { return filepath.Join(s.home, "starts.log") }

func (s *sandbox) addHeavyServer(t *testing.T, command ...string) {
	t.Helper()
	testkit.Touch(t, s.startsFile())
	s.addServer(t, "heavy", append(command, "--start-time=40s", "--starts="+s.startsFile())...)
}

// starts returns the process ids that the server "heavy" has had.
func (s *sandbox) starts(t *testing.T) []string {
	t.Helper()
	return strings.Fields(testkit.Read(t, s.startsFile()))
}
