package session

import (
	"bytes"
	"encoding/json"

	"github.com/mcpguard/mcp-guard/pyruntime/capture"
	"github.com/mcpguard/mcp-guard/pyruntime/result"
)

// maxDisplayBytes bounds what is kept of one cell's displays. Later ones are only text in stdout.
const maxDisplayBytes = 16 << 20

// displays collects what a cell passes to display().
type displays struct {
	list []result.Display
	size int
	line []byte // the part of the next one that has come
}

// add takes a record's data. Of each whole display it adds the text to stdout, where the model reads it in its place.
func (d *displays) add(data []byte, output *capture.Capture) {
	for part := range bytes.Lines(data) {
		d.line = append(d.line, part...)
		if part[len(part)-1] != '\n' {
			continue
		}
		var shown struct {
			result.Forms
			Text string
		}
		if json.Unmarshal(d.line, &shown) == nil {
			from := output.Stdout.Size()
			output.Add([]byte(shown.Text), output.Stdout)
			if d.size += len(d.line); d.size <= maxDisplayBytes {
				d.list = append(d.list, result.Display{Forms: shown.Forms, From: from, To: output.Stdout.Size()})
			}
		}
		d.line = d.line[:0]
	}
}
