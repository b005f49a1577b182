package main

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// firstRelease is the commit of the first release, which shows what the features since then cost.
const firstRelease = "5d01166"

// buildFirstRelease returns the program's path, or "" in a checkout without that history.
func buildFirstRelease() string {
	archive, err := exec.Command("git", "archive", firstRelease).Output()
	if err != nil {
		log.Printf("the first release is left out, as git cannot read commit %s: %v", firstRelease, err)
		return ""
	}
	source := must(os.MkdirTemp("", "bench-first"))
	defer func() { _ = os.RemoveAll(source) }()
	unpack := exec.Command("tar", "-x", "-C", source)
	unpack.Stdin, unpack.Stderr = bytes.NewReader(archive), os.Stderr
	must(unpack.Output())
	path := must(filepath.Abs("bin/bench-first-release"))
	compile(source, "./cmd/mcp-guard", path, "CGO_ENABLED=0")
	return path
}
