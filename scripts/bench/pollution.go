package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"time"
)

const (
	trials   = 100
	hangTime = 3 * time.Second
)

var sizes = map[int]string{73: "small", 200_000: "200 kB", 1_000_000: "1 MB", 3_000_000: "3 MB"}

// pollution counts what becomes of a real server's results under each kind of pollution and each defence.
func (b *bench) pollution() {
	heading("Pollution", "Result", "Scanning (`--no-isolate`)", "Isolation", "`--no-isolate --pty`")
	for _, p := range []struct {
		name, setUp, tool string
		size              int
	}{
		{"A tool leaves a line unfinished", "small", "unfinished_line", 73},
		{"A child prints 1,000 lines a second", "start_lines", "medium", 200_000},
		{"", "start_lines", "large", 3_000_000},
		{"A child prints 1,000 dots a second", "start_dots", "medium", 200_000},
		{"", "start_dots", "megabyte", 1_000_000},
		{"", "start_dots", "large", 3_000_000},
		{"A child prints 10 dots a second", "start_rare_dots", "large", 3_000_000},
		{"Native code reads stdin", "small", "read_stdin", 73},
		{"A forked pool", "small", "fork_pool", 73},
	} {
		cells := []string{p.name, sizes[p.size]}
		for _, flags := range [][]string{{"--no-isolate"}, nil, {"--no-isolate", "--pty"}} {
			cells = append(cells, tally(connect(b.guarded(flags, b.realServer()...)), p.setUp, p.tool, p.size))
		}
		row(cells...)
	}
}

func tally(c *client, setUp, tool string, size int) string {
	defer c.close()
	defer func() { _ = c.cmd.Process.Signal(syscall.SIGTERM) }()
	c.calls(toolParams(setUp), 1, 1)
	counts := map[string]int{}
	for range trials {
		c.send(1, "tools/call", toolParams(tool))
		_ = c.stdout.SetReadDeadline(time.Now().Add(hangTime))
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			counts["hung"]++
			break
		}
		var response response
		switch must(0, json.Unmarshal(line, &response)); {
		case response.Result == nil:
			counts["refused"]++
		case len(response.Result.Content) == 1 && response.Result.Content[0].Text == strings.Repeat("x", size):
			counts["intact"]++
		default:
			counts["**altered**"]++
		}
	}
	var parts []string
	for _, outcome := range []string{"intact", "refused", "**altered**", "hung"} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", outcome))
		}
	}
	return strings.Join(parts, ", ")
}
