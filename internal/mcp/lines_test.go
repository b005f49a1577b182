package mcp

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// describe reads all of input, in one piece and bytewise, and sums up each line.
func describe(t *testing.T, input string, limit int) []string {
	t.Helper()
	var ways [][]string
	for _, source := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
		var got []string
		reader := NewLineReader(source, limit)
		for err := error(nil); err == nil; {
			var lines []Line
			lines, err = reader.Read()
			for _, line := range lines {
				switch {
				case line.TooLong && len(line.Messages) > 0:
					got = append(got, fmt.Sprintf("refused %s in role %d", line.Messages[0].ID, line.Messages[0].Role))
				case !line.TooLong:
					got = append(got, fmt.Sprintf("%d %v %s", len(line.Messages), line.HasHeader, line.Raw))
				}
			}
		}
		ways = append(ways, got)
	}
	if !slices.Equal(ways[0], ways[1]) {
		t.Fatalf("the reads changed the lines:\n%q\n%q", ways[0], ways[1])
	}
	return ways[0]
}

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func TestHeadersFrameAMessage(t *testing.T) {
	framed := string(Header(len(ping))) + ping
	typed := "content-type: application/json\ncontent-length:40\n\n" + ping
	for input, want := range map[string][]string{
		framed + framed + ping + "\n":        {"1 true " + framed, "1 true " + framed, "1 false " + ping + "\n"},
		typed + "\r\n":                       {"1 true " + typed, "0 false \r\n"},
		"Content-Length: 40\n" + ping + "\n": {"0 false Content-Length: 40\n", "1 false " + ping + "\n"},
		"Content-Length: x\n\n":              {"0 false Content-Length: x\n", "0 false \n"},
		"cheers\n" + ping:                    {"0 false cheers\n", "1 false " + ping},
		"Content-Length: 99\n\n" + ping:      {"0 false Content-Length: 99\n", "0 false \n", "1 false " + ping},
	} {
		if got := describe(t, input, 1000); !slices.Equal(got, want) {
			t.Errorf("%q:\n got %q\nwant %q", input, got, want)
		}
	}
}

func TestLongLineIsDiscardedAndItsIDFound(t *testing.T) {
	params := `{"id":9,"x":"` + strings.Repeat("x", 5000) + `","id":8}`
	for line, want := range map[string][]string{
		`{"jsonrpc":"2.0","id":7,"method":"m","params":` + params + `}`:         {"refused 7 in role 0"},
		`{"method":"m","params":` + params + `, "jsonrpc": "2.0", "id": "a\""}`: {`refused "a\"" in role 0`},
		`{"result":` + params + `,"jsonrpc":"2.0","id":7}`:                      {"refused 7 in role 2"},
		`{"jsonrpc":"2.0","method":"m","params":` + params + `}`:                nil,
		strings.Repeat("\x00", 5000):                                            nil,
	} {
		if got := describe(t, line+"\n"+ping+"\n", 2000); !slices.Equal(got, append(want, "1 false "+ping+"\n")) {
			t.Errorf("%.60q: got %q, want %q and the ping", line, got, want)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessLineIsRefusedAtTheLimitAndTakesNoMoreMemory(t *testing.T) {
	const limit = 10 << 20
	reader, refusals := NewLineReader(zeros{}, limit), 0
	for range 2000 {
		lines, _ := reader.Read()
		refusals += len(lines)
		if cap(reader.buf) > limit+smallBuffer {
			t.Fatalf("the buffer has %d bytes", cap(reader.buf))
		}
	}
	if refusals != 1 || cap(reader.buf) != smallBuffer {
		t.Errorf("%d refusals, and a buffer of %d bytes", refusals, cap(reader.buf))
	}
}

func TestLargeLinesAreNeverOverwritten(t *testing.T) {
	var want, got []string
	for i, size := range []int{LastingLine, 3 * LastingLine, LastingLine + 1, LastingLine} {
		want = append(want, strings.Repeat(fmt.Sprint(i), size-1)+"\n")
	}
	var kept [][]byte
	reader := NewLineReader(strings.NewReader(strings.Join(want, "")), LongestLine)
	for err := error(nil); err == nil; {
		var lines []Line
		lines, err = reader.Read()
		for _, line := range lines {
			kept = append(kept, line.Raw)
		}
	}
	for _, line := range kept {
		got = append(got, string(line))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the lines that were kept are %.10q, want %.10q", got, want)
	}
}
