//go:build unix

package child

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The guard and a supervisor process share a socket, which is the supervisor's stdin. The guard
// sends the server's streams, the plan, and then orders of two bytes. The supervisor sends reports.
// Plan and reports are lists, with one quoted string on each line and an empty line at the end.

// supervisorFlag is the only argument of a supervisor. Change its number with the format
// above: on macOS the program's path may lead to another release, which must refuse it.
const supervisorFlag = "--mcp-guard-supervisor-2"

// An order tells a supervisor what to do. The methods of [Process] describe each.
type order struct {
	verb   byte
	signal syscall.Signal
}

const (
	orderStop = iota
	orderStopWith
	orderKill
	orderSignal
	orderInterrupt
	orderFollow
)

// The first word of a report says what follows it.
const (
	reportStarted = "started" // the server's pid
	reportExited  = "exited"  // its wait status
	reportEnded   = "ended"   // the fate, pid and name of each process that was ended or left running
)

func writeList(w io.Writer, words ...string) error {
	var text []byte
	for _, word := range words {
		text = append(strconv.AppendQuoteToASCII(text, word), '\n')
	}
	_, err := w.Write(append(text, '\n'))
	return err
}

// readList returns nil at the end of the input.
func readList(r *bufio.Reader) (words []string) {
	for {
		line, err := r.ReadString('\n')
		if err != nil {
			return nil
		}
		if line == "\n" {
			return words
		}
		word, _ := strconv.Unquote(strings.TrimSuffix(line, "\n"))
		words = append(words, word)
	}
}

func (p plan) encode() []string {
	head := []string{p.path, p.dir, p.killAfter.String(), strconv.FormatBool(p.endDetached), strconv.Itoa(len(p.args)), p.signalGrace.String()}
	return append(append(head, p.args...), p.env...)
}

func decodePlan(words []string) (p plan, ok bool) {
	const head = 6
	if len(words) < head {
		return p, false
	}
	p = plan{path: words[0], dir: words[1], endDetached: words[3] == "true"}
	p.killAfter, _ = time.ParseDuration(words[2])
	p.signalGrace, _ = time.ParseDuration(words[5])
	count, _ := strconv.Atoi(words[4])
	p.args, p.env = words[head:head+count], words[head+count:]
	return p, true
}

const fateDetached, fateEnded = "detached", "ended"

func (o outcome) encode() []string {
	words := []string{reportEnded}
	for _, p := range o.detached {
		words = append(words, fateDetached, strconv.Itoa(p.PID), p.Name)
	}
	for _, p := range o.ended {
		words = append(words, fateEnded, strconv.Itoa(p.PID), p.Name)
	}
	return words
}

func decodeOutcome(words []string) (o outcome) {
	for i := 1; i+2 < len(words); i += 3 {
		pid, _ := strconv.Atoi(words[i+1])
		if words[i] == fateDetached {
			o.detached = append(o.detached, Member{pid, words[i+2]})
		} else {
			o.ended = append(o.ended, Member{pid, words[i+2]})
		}
	}
	return o
}
