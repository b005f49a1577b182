//go:build hosts && linux

package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

// A conversation is one launch of a host, in which the test plays the model.
// Between calls, the host waits for the model's next message.
type conversation struct {
	turn      turn
	turns     <-chan turn
	calls     int
	output    string // This file has what the host printed.
	exited    chan struct{}
	exitError error // It is set before exited is closed.
}

// converse launches the host, and waits for its first prompt.
func (s *sandbox) converse(t *testing.T) *conversation {
	t.Helper()
	c := s.launch(t)
	c.awaitTurn(t)
	return c
}

func (s *sandbox) launch(t *testing.T) *conversation {
	t.Helper()
	arguments := slices.Clone(s.run)
	for _, name := range s.servers {
		arguments = append(arguments, forServer(name, s.perServer)...)
	}
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	command := s.command(t.Context(), s.program, arguments...)
	command.Stdout, command.Stderr = output, output
	must(t, command.Start())

	c := &conversation{turns: s.model.turns, output: output.Name(), exited: make(chan struct{})}
	go func() {
		c.exitError = command.Wait()
		close(c.exited)
	}()
	t.Cleanup(func() {
		<-c.exited
		if t.Failed() {
			t.Logf("the host's output:\n%s", testkit.Read(t, c.output))
		}
	})
	return c
}

func (c *conversation) awaitTurn(t *testing.T) {
	t.Helper()
	c.turn = turn{}
	select {
	case c.turn = <-c.turns:
	case <-c.exited:
		t.Fatalf("the host ended while the model waited for it: %v", c.exitError)
	case <-time.After(testkit.Patience):
		t.Fatalf("the host sent the model nothing for %v", testkit.Patience)
	}
}

// findTool looks among the tools that the host offers now. Each host joins
// the names of server and tool in its own way, as in mcp__lab__square or lab-square.
func (c *conversation) findTool(server, tool string) (toolName, bool) {
	pattern := regexp.MustCompile("^(mcp_+)?" + regexp.QuoteMeta(server) + "[-_]*" + regexp.QuoteMeta(tool) + "$")
	for _, offered := range c.turn.tools {
		if pattern.MatchString(offered.namespace + offered.name) {
			return offered, true
		}
	}
	return toolName{}, false
}

// call has the model call a tool, and returns what the model then receives.
func (c *conversation) call(t *testing.T, server, tool string, arguments object) result {
	t.Helper()
	c.needTurn(t)
	name, offered := c.findTool(server, tool)
	if !offered {
		t.Fatalf("the host does not offer %s of %s, but only %v", tool, server, c.turn.tools)
	}
	c.calls++
	c.turn.reply <- &toolCall{toolName: name, id: fmt.Sprintf("call_%d", c.calls), arguments: arguments}
	c.awaitTurn(t)
	t.Logf("%s of %s with %s gave %.1000q, image: %v", tool, server, encode(arguments), c.turn.latest.text, c.turn.latest.image)
	return c.turn.latest
}

// end has the model say its last message, and waits until the host has exited with success.
func (c *conversation) end(t *testing.T) {
	t.Helper()
	c.needTurn(t)
	c.turn.reply <- nil
	select {
	case <-c.exited:
		must(t, c.exitError)
	case <-time.After(testkit.Patience):
		t.Fatalf("the host still runs %v after the model's last message", testkit.Patience)
	}
}

func (c *conversation) needTurn(t *testing.T) {
	t.Helper()
	if c.turn.reply == nil {
		t.Fatal("the conversation broke off in an earlier case")
	}
}
