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

func TestCauseIsNpmsRealError(t *testing.T) {
	const log = "npm error A complete log of this run can be found in: /a/debug-0.log\n"
	const script = "npm error code 1\nnpm error path /a\nnpm error command failed\nnpm error command sh -c node x.js\n"
	for _, c := range []struct{ output, want string }{
		{"npm warn exec The following package was not found and will be installed: x\nnpm error code E404\nnpm error 404 Not Found - GET /x\n" +
			"npm error 404\nnpm error 404 Note that you can also install from a\n" + log, "npm error E404: 404 Not Found - GET /x"},
		{"npm ERR! code ENOENT\nnpm ERR! syscall open\nnpm ERR! path /package.json\nnpm ERR! errno -2\nnpm ERR! enoent Could not read package.json\n\n" +
			"npm ERR! A complete log of this run can be found in:\nnpm ERR!     /a/debug-0.log", "npm error ENOENT: enoent Could not read package.json"},
		{"npm error could not determine executable to run\n" + log, "npm error could not determine executable to run"},
		{"Error: no zod\n    at a.js\nNode.js v20\nnpm error Lifecycle script `start` failed with error:\n" + script, "Error: no zod [...] Node.js v20"},
		{script + "npm error Error: no compiler\nnpm error     at a.js\nnpm error Node.js v20\n" + log, "Error: no compiler [...] Node.js v20"},
		{"npm warn deprecated a@1\nSet LAB_URL first\nnpm notice\nnpm notice New major version of npm available!", "Set LAB_URL first"},
		{"npm warn deprecated a@1", "npm warn deprecated a@1"},
	} {
		if got := Cause(c.output); got != c.want {
			t.Errorf("got the cause %q, want %q", got, c.want)
		}
	}
}
