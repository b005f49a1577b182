// Command relay runs its arguments and only copies bytes both ways: the least that any proxy can cost.
package main

import (
	"io"
	"log"
	"os"
	"os/exec"
)

func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	// Given anything but a file, exec makes a pipe and copies through it.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = struct{ io.Reader }{os.Stdin}, struct{ io.Writer }{os.Stdout}, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
