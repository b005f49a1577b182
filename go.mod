module github.com/mcpguard/mcp-guard

go 1.26.0

require (
	github.com/creack/pty v1.1.24
	github.com/sourcegraph/jsonrpc2 v0.2.5
	github.com/urfave/cli/v2 v2.27.7
	golang.org/x/sys v0.50.0
	golang.org/x/term v0.48.0
)

require (
	github.com/cpuguy83/go-md2man/v2 v2.0.7 // indirect
	github.com/russross/blackfriday/v2 v2.1.0 // indirect
	github.com/xrash/smetrics v0.0.0-20240521201337-686a1a2994c1 // indirect
)
