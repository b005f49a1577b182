package output

import (
	"strings"
	"testing"
)

func TestCauseOfEachLanguagesCrash(t *testing.T) {
	for output, want := range map[string]string{
		"Traceback (most recent call last):\n  File \"errors.py\", line 1\n    raise ImportError(x)\nImportError: no libblas\n\n":                     "ImportError: no libblas",
		"At line 9 of file a.f90\nFortran runtime error: End of file\n\nError termination. Backtrace:\n#0  0x7f in fail_\n#1  0x7e in main":           "Fortran runtime error: End of file [...] #1  0x7e in main",
		"  throw err;\n\nError: Cannot find module 'x'\n    at onError (node:internal)\n\nNode.js v20.1.0":                                            "Error: Cannot find module 'x' [...] Node.js v20.1.0",
		"panic: index out of range\n\ngoroutine 1 [running]:\npanic({0x1})\n\t/go/src/runtime/panic.go:7\nmain.main()\n\t/a/main.go:4\nexit status 2": "panic: index out of range [...] exit status 2",
		" cycle 1\nSTOP 3\n":      "STOP 3",
		" \n":                     "",
		strings.Repeat("é", 1000): strings.Repeat("é", 108) + "..." + strings.Repeat("é", 55),
	} {
		if got := Cause(output); got != want {
			t.Errorf("the cause in %.40q is %q, want %q", output, got, want)
		}
	}
}
