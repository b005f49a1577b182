module github.com/mcpguard/mcp-guard

go 1.26.0
