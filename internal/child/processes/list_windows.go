package processes

import (
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

// mostProcesses is how many processes of a job or a console are listed.
const mostProcesses = 4096

var getConsoleProcessList = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetConsoleProcessList")

// jobList is JOBOBJECT_BASIC_PROCESS_ID_LIST.
type jobList struct {
	_, listed uint32
	pids      [mostProcesses]uintptr
}

// InJob returns the processes of a job object.
func InJob(job windows.Handle) (pids []uint32) {
	// The call takes the address as a number, so the list must not be on a stack, which may move.
	list := &jobList{}
	var pinner runtime.Pinner
	pinner.Pin(list)
	defer pinner.Unpin()
	_ = windows.QueryInformationJobObject(job, windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil)
	for _, pid := range list.pids[:list.listed] {
		pids = append(pids, uint32(pid))
	}
	return pids
}

// OnConsole returns the processes that share the guard's console, if it has one.
func OnConsole() []uint32 {
	pids := make([]uint32, mostProcesses)
	count, _, _ := getConsoleProcessList.Call(uintptr(unsafe.Pointer(&pids[0])), mostProcesses)
	return pids[:min(count, mostProcesses)]
}

// Name returns the name of a process's program, or "".
func Name(pid uint32) string {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return ""
	}
	defer func() { _ = windows.CloseHandle(process) }()
	name := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(name))
	_ = windows.QueryFullProcessImageName(process, 0, &name[0], &size)
	return filepath.Base(windows.UTF16ToString(name))
}
