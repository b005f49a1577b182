//go:build unix

package child

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// After Finish, a descendant that keeps the stream open is read for so long and so much.
const (
	lingerTime  = 100 * time.Millisecond
	lingerBytes = 8 << 20
)

// An Output reads what a process writes, without waiting for an EOF that a
// descendant could hold back for ever.
type Output struct {
	file     *os.File
	finished atomic.Bool
	waited   time.Duration
	lingered int
}

// NewOutput reads file, which must be non-blocking.
func NewOutput(file *os.File) *Output { return &Output{file: file} }

// Finish tells that the process has exited: reads end once its output is taken.
func (o *Output) Finish() {
	o.finished.Store(true)
	_ = o.file.SetReadDeadline(time.Now())
}

// Read reports every end as io.EOF; that of a terminal is EIO.
func (o *Output) Read(p []byte) (n int, err error) {
	if !o.finished.Load() {
		n, err = o.file.Read(p)
	}
	if n == 0 && (err == nil || errors.Is(err, os.ErrDeadlineExceeded)) {
		n = o.readRest(p)
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

// readRest polls the descriptor itself: an expired deadline fails a read even with data waiting.
func (o *Output) readRest(p []byte) int {
	for o.lingered < lingerBytes {
		n, err := 0, error(nil)
		control(o.file, func(fd int) { n, err = unix.Read(fd, p) })
		if n > 0 {
			o.lingered += n
			return n
		}
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) || o.waited >= lingerTime {
			break
		}
		o.waited += 2 * time.Millisecond
		time.Sleep(2 * time.Millisecond)
	}
	return 0
}

// Close closes the file.
func (o *Output) Close() error { return o.file.Close() }
