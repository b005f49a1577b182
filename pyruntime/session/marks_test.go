package session

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestRecordsAreFoundHoweverTheStreamIsCut(t *testing.T) {
	const mark = "\xffTOKEN"
	lookalikes := []string{"text\n", "\xff", "\xffTOKE!", "-TOKENE000", mark + "Exyz", mark + "E-01", "\xff\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var stream, want, got strings.Builder
		for range random.IntN(8) {
			piece := lookalikes[random.IntN(len(lookalikes))]
			if random.IntN(2) == 0 {
				fmt.Fprintf(&stream, "%sR%03d%s", mark, len(piece), piece)
				fmt.Fprintf(&want, "<R %s>", piece)
			} else {
				stream.WriteString(piece)
				want.WriteString(piece)
			}
		}
		splitter := recordSplitter{
			mark:     []byte(mark),
			onOutput: func(data []byte) { got.Write(data) },
			onRecord: func(kind byte, data []byte) { fmt.Fprintf(&got, "<%c %s>", kind, data) },
		}
		for rest := []byte(stream.String()); len(rest) > 0; {
			n := 1 + random.IntN(min(len(rest), 20))
			_, _ = splitter.Write(rest[:n])
			rest = rest[n:]
		}
		splitter.finish()
		if got.String() != want.String() {
			t.Fatalf("%q gave %q, want %q", stream.String(), got.String(), want.String())
		}
	}
}
