package keeper

import (
	"bytes"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/mcpguard/mcp-guard/internal/blocking"
)

// A Stderr is that of a keeper's client, whichever that is. While there is none, what it gets is dropped.
type Stderr struct{ file atomic.Pointer[os.File] }

func (s *Stderr) Write(p []byte) (int, error) {
	if file := s.file.Load(); file != nil {
		return blocking.Writer(file).Write(p)
	}
	return len(p), nil
}

// A resumed stream gives what a front has read from the client, and then the rest.
type resumed struct {
	io.Reader
	syscall.Conn // of the stream, by which a guard that has stopped reading sees its end
}

func withOpening(opening []byte, rest io.Reader) io.Reader {
	if len(opening) == 0 {
		return rest
	}
	return resumed{io.MultiReader(bytes.NewReader(opening), blocking.Reader(rest)), rest.(syscall.Conn)}
}
