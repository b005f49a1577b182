// Command bench measures what the guard costs and what it prevents, and prints
// tables for docs/performance.md. It runs on Linux, from the checkout's root,
// and marks each target that is missed.
//
// Usage: bench GUARD PYTHON [speed | memory | jobs | replacing | python | sessions | pollution]...
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A bench has the programs under measurement.
type bench struct {
	guard, python, relay, server string
	first                        string // the guard's first release; empty without the history
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: bench GUARD PYTHON [speed | memory | jobs | replacing | python | sessions | pollution]...")
	}
	b := &bench{guard: os.Args[1], python: must(filepath.Abs(os.Args[2])), relay: build("relay"), server: build("server"), first: buildFirstRelease()}
	// Hundreds of guards start here, and their logs would push out the user's own.
	must(0, os.Setenv("XDG_STATE_HOME", must(filepath.Abs("bin/bench-state"))))
	for _, name := range []string{"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"} { // as a client would start them
		_ = os.Unsetenv(name)
	}
	sections := map[string]func(){
		"speed": b.speed, "memory": b.memory, "jobs": b.jobs, "replacing": b.replacing, "python": b.pythonCosts, "sessions": b.sessions, "pollution": b.pollution,
	}
	wanted := os.Args[3:]
	if len(wanted) == 0 {
		wanted = []string{"speed", "memory", "jobs", "replacing", "python", "sessions", "pollution"}
	}
	for _, name := range wanted {
		if sections[name] == nil {
			log.Fatalf("no section %q", name)
		}
		sections[name]()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func build(name string) string { return buildWith(name, "CGO_ENABLED=0") }

func buildWith(name, variable string) string {
	path := filepath.Join("bin", "bench-"+name)
	compile(".", "./scripts/bench/"+name, path, variable)
	return path
}

// compile uses the guard's own build flags.
func compile(folder, pkg, output, variable string) {
	cmd := exec.Command("go", "build", "-tags", "urfave_cli_no_docs", "-trimpath", "-ldflags", "-s -w", "-o", output, pkg)
	cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), variable), os.Stderr
	must(cmd.Output())
}

func (b *bench) guarded(flags []string, command ...string) []string {
	return slices.Concat([]string{b.guard}, flags, []string{"--"}, command)
}

func (b *bench) realServer() []string { return []string{b.python, "scripts/bench/real_server.py"} }

// alternate runs the measures in turn, round after round, and returns the median of each.
func alternate(rounds int, measures ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(measures))
	for round := range rounds {
		for turn := range measures {
			i := (round + turn) % len(measures)
			samples[i] = append(samples[i], measures[i]())
		}
	}
	medians := make([]time.Duration, len(measures))
	for i := range samples {
		slices.Sort(samples[i])
		medians[i] = samples[i][rounds/2]
	}
	return medians
}

// against formats a figure and its target as two cells.
func against(format string, figure, target float64) string {
	cells := fmt.Sprintf(format+" | "+format, figure, target)
	if figure > target {
		return cells + ", missed"
	}
	return cells
}

func heading(columns ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func short(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%.3g µs", float64(d)/1e3)
	}
	if d >= time.Second {
		return fmt.Sprintf("%.3g s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", float64(d)/1e6)
}
