package processes

import (
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// List returns every living process, or nil if they cannot be listed.
func List() (all []Info) {
	const zombie = 5
	entries, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range entries {
		p := &entries[i].Proc
		session, err := unix.Getsid(int(p.P_pid))
		if err != nil || p.P_stat == zombie || p.P_pid == 0 {
			continue
		}
		all = append(all, Info{
			PID: int(p.P_pid), Parent: int(entries[i].Eproc.Ppid), Session: session, Name: unix.ByteSliceToString(p.P_comm[:]),
			ignored: p.P_sigignore, Age: time.Since(time.Unix(p.P_starttime.Unix())),
		})
	}
	return all
}

// HoldsPipe reports false, as this system does not tell.
func HoldsPipe(int, uint64) bool { return false }

// CPU returns the processor time of some processes. The system's list does not have it.
func CPU(some []Info) (sum time.Duration) {
	args := []string{"-S", "-o", "time="}
	for _, p := range some {
		args = append(args, "-p", strconv.Itoa(p.PID))
	}
	times, _ := exec.Command("/bin/ps", args...).Output()
	for minutesAndSeconds := range strings.FieldsSeq(string(times)) {
		used, _ := time.ParseDuration(strings.Replace(minutesAndSeconds, ":", "m", 1) + "s")
		sum += used
	}
	return sum
}
