package pyruntime

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/mcpguard/mcp-guard/internal/noise"
)

// outputBuffer is how much of a stream stays in memory before it goes to a file.
const outputBuffer = 64 << 10

// keptAtEachEnd is what a stream keeps of its start and of its end if no limit ends the script.
const keptAtEachEnd = defaultMaxOutput / 2

// A capturedStream holds one stream of one call. One goroutine at a time may use it:
// first Write, then finish, then what reads it, and last close.
type capturedStream struct {
	name    string // stdout or stderr
	space   *workspace
	printed int // the size of all that was written
	size    int // of the stream, without a middle that was cut
	text    excerpter

	// The stream is what the file has, and then memory. If the file fails, memory
	// takes up to defaultMaxOutput, and only text sees what comes after that.
	file   *os.File
	inFile int
	memory []byte
	err    error  // why the file cannot be written
	path   string // set once a result refers to the file

	// With cutsMiddle, what comes after the first keptAtEachEnd bytes waits in end until the stream is finished.
	cutsMiddle bool
	end        []byte
	dropped    int // the bytes between the two
}

func newCapturedStream(name string, space *workspace) *capturedStream {
	return &capturedStream{name: name, space: space}
}

// Write never fails, as a script must not be stopped by the guard's disk.
func (o *capturedStream) Write(data []byte) (int, error) {
	o.printed += len(data)
	o.text.add(data)
	start := data
	if o.cutsMiddle {
		start = data[:min(len(data), keptAtEachEnd-o.size)]
		o.end = append(o.end, data[len(start):]...)
	}
	o.store(start)
	if len(o.end) > 2*keptAtEachEnd {
		o.dropMiddle()
	}
	return len(data), nil
}

func (o *capturedStream) dropMiddle() {
	excess := max(0, len(o.end)-keptAtEachEnd)
	o.end, o.dropped = slices.Delete(o.end, 0, excess), o.dropped+excess
}

func (o *capturedStream) store(data []byte) {
	o.size += len(data)
	o.memory = append(o.memory, data[:min(len(data), defaultMaxOutput-len(o.memory))]...)
	if len(o.memory) > outputBuffer {
		o.spill()
	}
}

func (o *capturedStream) spill() {
	if o.file == nil && o.err == nil {
		o.file, o.err = o.space.create("." + o.name + "-*.txt")
	}
	if o.err == nil {
		var n int
		n, o.err = o.file.Write(o.memory)
		o.inFile, o.memory = o.inFile+n, o.memory[:copy(o.memory, o.memory[n:])]
	}
}

// finish ends the stream. If the guard cut it short, half a character at its end is dropped.
func (o *capturedStream) finish(cutShort bool) {
	o.dropMiddle()
	if o.dropped > 0 {
		o.store(fmt.Appendf(nil, "\n[... %d bytes were dropped here ...]\n", o.dropped))
	}
	o.store(o.end)
	o.end = nil
	if cutShort {
		whole := noise.Whole(o.text.pending)
		o.size -= len(o.text.pending) - len(whole)
		o.text.pending = whole
	}
	o.text.finish()
}

// read returns up to size bytes from an offset.
func (o *capturedStream) read(offset, size int) []byte {
	data := make([]byte, min(size, o.size-offset))
	fromFile := io.NewSectionReader(o.file, int64(offset), int64(max(0, o.inFile-offset)))
	n, _ := io.ReadFull(io.MultiReader(fromFile, bytes.NewReader(o.memory[min(len(o.memory), max(0, offset-o.inFile)):])), data)
	return data[:n]
}

// whole returns all of the stream, or nil if it has more than limit bytes or some were lost.
func (o *capturedStream) whole(limit int) []byte {
	if o.size > limit || o.dropped > 0 {
		return nil
	}
	data := o.read(0, o.size)
	if len(data) < o.size {
		return nil
	}
	return data
}

// keep makes the file complete and lasting, and returns words that lead to it.
func (o *capturedStream) keep() string {
	o.spill()
	if o.err == nil {
		o.path = o.file.Name()
	}
	if o.err == nil && o.dropped > 0 {
		return fmt.Sprintf("its first and last %s are in %s", sizeText(keptAtEachEnd), o.path)
	}
	return whereSaved(o.path, o.err)
}

// close removes the file unless a result refers to it.
func (o *capturedStream) close() {
	if o.file != nil {
		_ = o.file.Close()
		if o.path == "" {
			_ = os.Remove(o.file.Name())
		}
	}
}

// plain returns the stream as plain text of at most room bytes.
func (o *capturedStream) plain(room int) string {
	if o.text.size <= room {
		return string(o.text.head)
	}
	return o.cut(string(o.text.head), string(o.text.tail), room)
}

// field returns the stream for structuredContent, within room bytes on the wire.
func (o *capturedStream) field(room int) string {
	if o.text.notUTF8 {
		return fmt.Sprintf("[%d bytes that are not UTF-8; %s ]", o.printed, o.keep())
	}
	data := o.whole(room)
	if data != nil && wireSize(data) <= room {
		return string(data)
	}
	tail := o.read(max(0, o.size-cutField), cutField)
	if len(tail) < min(o.size, cutField) {
		tail = o.text.tail
	}
	return o.cut(string(o.read(0, cutField)), string(tail), cutField)
}

// cut joins the start and the end of the stream, and puts the warnings that they lack between them.
func (o *capturedStream) cut(head, tail string, room int) string {
	gap := fmt.Sprintf("\n[... cut: %s has %d bytes; %s ...]\n", o.name, o.printed, o.keep())
	room = max(0, room-len(gap))
	// The choice of warnings depends on what is shown, so their room is set aside first.
	forWarnings := min(maxWarningText, room/4)
	half := (room - forWarnings) / 2
	warnings := o.text.warningsMissingFrom(noise.First(head, half), noise.Last(tail, half), forWarnings)
	half = (room - len(warnings)) / 2
	return noise.First(head, half) + gap + warnings + noise.Last(tail, half)
}
