//go:build hosts && linux

package hosts

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpguard/mcp-guard/internal/testkit"
)

const watchedServer = `from mcp.server.fastmcp import FastMCP
from model import ENERGY

server = FastMCP("lab")

@server.tool()
def energy() -> str:
    return f"energy={ENERGY}"
`

const addedTool = `
@server.tool()
def force() -> str:
    return "force=3"
`

func TestNextCallSeesEdit(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, hostNamed("claude-code"))
	must(t, os.Mkdir(filepath.Join(s.project, "src"), 0o700))
	write := func(name, text string) {
		must(t, os.WriteFile(filepath.Join(s.project, "src", name), []byte(text), 0o600))
	}
	write("server.py", watchedServer+"server.run()\n")
	write("model.py", "ENERGY = 1\n")
	s.addServer(t, "lab", "mcp-guard", "--watch", "src", "--", testkit.Python(t), "src/server.py")

	c := s.converse(t)
	energy := func() string { return c.call(t, "lab", "energy", object{}).text }
	testkit.Contains(t, energy(), "energy=1")
	write("model.py", "ENERGY = 2\n")
	testkit.Contains(t, energy(), "energy=2")
	write("model.py", "ENERGY = 1 / 0\n")
	testkit.Contains(t, energy(), "ZeroDivisionError")
	write("model.py", "ENERGY = 3\n")
	write("server.py", watchedServer+addedTool+"server.run()\n")

	// The host fetches the new list in its own time, and the model sees it only with a prompt.
	testkit.Until(t, "the new tool", func() bool {
		testkit.Contains(t, energy(), "energy=3")
		_, offered := c.findTool("lab", "force")
		return offered
	})
	testkit.Contains(t, c.call(t, "lab", "force", object{}).text, "force=3")
	c.end(t)
}
