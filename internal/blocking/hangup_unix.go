//go:build unix

package blocking

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// HasHungUp reports whether the writer of a pipe or a socket has closed it, though data may still be unread.
func HasHungUp(stream io.Reader) bool { return isPeerGone(stream, unix.POLLIN, halfClosed) }

// LacksReader reports whether the reader of a pipe or a socket has closed it, without a write to find that out.
func LacksReader(stream io.Writer) bool { return isPeerGone(stream, unix.POLLOUT, 0) }

func isPeerGone(stream any, direction, furtherSigns int16) (closed bool) {
	conn, ok := stream.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		watched := []unix.PollFd{{Fd: int32(fd), Events: direction | furtherSigns}}
		_, _ = unix.Poll(watched, 0)
		closed = watched[0].Revents&(unix.POLLHUP|unix.POLLERR|furtherSigns) != 0
	})
	return closed
}
