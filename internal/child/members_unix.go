//go:build unix

package child

import (
	"os"
	"syscall"
	"time"
)

// A processInfo is one entry of the system's list of processes.
type processInfo struct {
	pid, parent, session int
	name                 string
	ignored              uint32 // a bit for each signal
	age                  time.Duration
	busy                 bool // running, or waiting for a disk
}

func (p processInfo) ignores(signal syscall.Signal) bool { return p.ignored>>(signal-1)&1 != 0 }

// mayYetDetach reports whether the process has only just started. After "nohup job &"
// the shell can exit before nohup has had its turn to run.
func (p processInfo) mayYetDetach() bool {
	return p.age < 200*time.Millisecond || p.busy && p.age < time.Second
}

// members returns the living processes of the tree: those to end, and those to leave running.
// A negative pid stands for the server's group, on a system that cannot list processes.
func (s *supervisor) members() (attached []processInfo, detached Detached) {
	if s.childless {
		return nil, nil
	}
	all := listProcesses()
	if all == nil {
		return s.unlistedMembers(), nil
	}
	children, inTree := map[int][]processInfo{}, map[int]bool{}
	for _, p := range all {
		children[p.parent] = append(children[p.parent], p)
		inTree[p.pid] = p.pid != os.Getpid() && (s.sessions[p.session] || s.lastSeen[p.pid] || s.separate && p.parent == os.Getpid())
	}
	seen := map[int]bool{}
	var visit func(p processInfo, parentDetached bool)
	visit = func(p processInfo, parentDetached bool) {
		if seen[p.pid] {
			return
		}
		seen[p.pid] = true
		isDetached := parentDetached || !s.sessions[p.session] || p.ignores(syscall.SIGHUP) && !s.inheritsNoHangup
		isDetached = isDetached && !s.endDetached && !s.servers[p.pid] && !s.signalled[p.pid]
		if isDetached {
			detached = append(detached, Member{p.pid, p.name})
		} else {
			attached = append(attached, p)
		}
		for _, child := range children[p.pid] {
			visit(child, isDetached)
		}
	}
	for _, p := range all {
		if inTree[p.pid] && !inTree[p.parent] {
			visit(p, false)
		}
	}
	if s.stopSignal != 0 && !s.subreaper {
		s.lastSeen = seen
	}
	return attached, detached
}

func (s *supervisor) unlistedMembers() (members []processInfo) {
	for pid := range s.servers {
		members = append(members, processInfo{pid: pid, age: time.Hour})
	}
	// The group includes a supervisor in a process of its own, which survives all but SIGKILL.
	if len(members) == 0 && syscall.Kill(-s.group, 0) == nil {
		members = append(members, processInfo{pid: -s.group, age: time.Hour})
	}
	return members
}

// followSuccessors takes the orphans that hold the server's stdin for the server.
func (s *supervisor) followSuccessors() {
	if !s.separate {
		return
	}
	for _, p := range listProcesses() {
		if p.parent == os.Getpid() && holdsPipe(p.pid, s.stdinInode) {
			s.servers[p.pid], s.sessions[p.pid], s.sessions[p.session] = true, true, true
		}
	}
}
