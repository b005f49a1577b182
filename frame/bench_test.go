package frame

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkScanner reports MB/s for each kind of input at two sizes. Time is
// linear where both sizes give about the same rate.
func BenchmarkScanner(b *testing.B) {
	const head, tail = `{"jsonrpc":"2.0","id":7,"result":{"text":"`, "\"}}\n"
	for _, c := range []struct{ name, before, unit, after string }{
		{"small frames", "", head + strings.Repeat("x", 104) + tail, ""},
		{"base64", head, "QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVo0", tail},
		{"escapes", head, `step \"12\"\t-75.98 \u00c5\n`, tail},
		{"numbers", head + `","v":[`, "-1.2345678e-3,", "0]}}\n"},
		{"table", "", "    12   -7.5983D+01   converged\n", ""},
		{"dots", "", ".", ""},
		{"bars", "", "\r 40%|####      | 4/10 [00:01<00:02]", ""},
		{"binary", "", "\x00\xff\x1b[\x80{\"", ""},
		{"JSON logs", "", `{"level":30,"sent":` + note + "}\n", ""},
		{"open brackets", "", "[", ""},
		{"open objects", "", `{"a":`, ""},
		{"open strings", "", `{"a":"`, ""},
		{"false starts", "", `{"jsonrpc":"2.0","result":[`, ""},
		{"torn responses", "", `{"result":"a` + "\n" + `b","id":7}` + "\n", ""},
		{"stray braces", `{"result":"a` + "\n", "}", ""},
		{"headers", "", "Content-Length: 5\r\n", ""},
	} {
		for _, size := range []int{4e6, 40e6} {
			b.Run(fmt.Sprintf("%s/%dMB", c.name, size/1e6), func(b *testing.B) {
				input := c.before + strings.Repeat(c.unit, size/len(c.unit)) + c.after
				b.SetBytes(int64(len(input)))
				for b.Loop() {
					s := NewScanner(&cutReader{data: input, sizes: []int{1 << 16}}, 256<<20)
					for err := error(nil); err == nil; {
						_, err = s.Scan()
					}
				}
			})
		}
	}
}

func TestCleanFramesAllocateNothing(t *testing.T) {
	s := NewScanner(&cutReader{data: strings.Repeat(ok+"\n"+note+"\n", 5000), sizes: []int{1000}}, 1<<20)
	if allocations := testing.AllocsPerRun(300, func() { _, _ = s.Scan() }); allocations != 0 {
		t.Errorf("%v allocations for each read", allocations)
	}
}
