//go:build unix

package child

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func command(args []string) (*exec.Cmd, error) { return lookUp(args) }

// A tree is a process group, named by its leader.
type tree int

func startTree(cmd *exec.Cmd) (tree, error) {
	cmd.SysProcAttr = groupAttributes()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return tree(cmd.Process.Pid), nil
}

// watch ends the tree once ending is closed, or if the guard dies before that is done.
func (t tree) watch(ending <-chan struct{}, patience time.Duration) {
	defer t.startWatchdog()()
	<-ending
	groups := append(strayGroups(int(t)), int(t))
	groups = signalGroups(groups, syscall.SIGTERM)
	groups = signalGroups(groups, syscall.SIGCONT) // a stopped process acts on no SIGTERM
	groups = awaitGroups(groups, patience)
	awaitGroups(signalGroups(groups, syscall.SIGKILL), 100*time.Millisecond)
}

// signalGroups returns the groups that still have members.
func signalGroups(groups []int, signal syscall.Signal) []int {
	return slices.DeleteFunc(groups, func(group int) bool { return syscall.Kill(-group, signal) != nil })
}

// awaitGroups polls, as only a parent is told of an exit.
func awaitGroups(groups []int, patience time.Duration) []int {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; len(groups) > 0 && time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		time.Sleep(pause)
		if groups = signalGroups(groups, 0); len(groups) > 0 && onlyZombies(groups) {
			break
		}
	}
	return groups
}

// The pipe on its stdin closes when the guard dies, however that happens.
const watchdogScript = `trap '' HUP INT TERM; read x; kill -TERM "-$1" || exit; sleep 1; kill -KILL "-$1"`

// startWatchdog uses a shell because it takes a tenth of a Go process's memory.
// On a system without one, the tree outlives a guard that is killed.
func (t tree) startWatchdog() (dismiss func()) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "mcp-guard-watchdog", strconv.Itoa(int(t)))
	watchdog.Dir, watchdog.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a signal to the guard's group
	if _, err := watchdog.StdinPipe(); err != nil || watchdog.Start() != nil {
		return func() {}
	}
	return func() {
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}
}

func exitOf(state *os.ProcessState) Exit {
	if state == nil {
		return Exit{Status: 1}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal := status.Signal()
		return Exit{Status: 128 + int(signal), Signal: fmt.Sprintf("%s (%v)", unix.SignalName(signal), signal)}
	}
	return Exit{Status: state.ExitCode()}
}
