//go:build unix && !linux

package child

import (
	"os"
	"syscall"
)

func serverAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

var ownProgram = os.Executable

func becomeSubreaper() bool { return false }

// GrowPipe does nothing on this system.
func GrowPipe(*os.File) {}

// countUnread is the ioctl FIONREAD of macOS and the BSDs.
const countUnread = 0x4004667f

func readNonBlocking(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }

func keepBoundaries(*os.File) bool { return false }
