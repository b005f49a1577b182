//go:build unix

package blocking

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// HasHungUp reports whether the writer of a pipe or a socket has closed it, though data may still be unread.
func HasHungUp(stream io.Reader) (closed bool) {
	conn, ok := stream.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN | halfClosed}}
		_, _ = unix.Poll(watched, 0)
		closed = watched[0].Revents&(unix.POLLHUP|unix.POLLERR|halfClosed) != 0
	})
	return closed
}
