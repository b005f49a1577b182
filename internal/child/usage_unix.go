//go:build unix

package child

import "github.com/mcpguard/mcp-guard/internal/child/processes"

// Usage looks at the living processes of the tree, detached ones too.
func (p *Process) Usage() (usage Usage) {
	family := processes.Family(p.tree.leaders...)
	for _, member := range family {
		usage.PIDs = append(usage.PIDs, member.PID)
	}
	usage.CPU = processes.CPU(family)
	return usage
}
