package frame

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestParseDescribesAMessageAsAWalkOfItsMembersDoes(t *testing.T) {
	keys := []string{"id", "method", "method", `m\u0065thod`, "params", "params", "result", "error", "other"}
	values := []string{
		`7`, `-1.5e3`, `"a"`, `""`, `"a\/b"`, `null`, `true`, `NaN`, `{}`, `[1]`,
		`{"id":1,"method":"inner","params":{"a":[]}}`, `[{"jsonrpc":"2.0","method":"inner","params":[]}]`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	requests := 0
	for range 40_000 {
		members := []string{`"jsonrpc":"2.0"`}
		for range random.IntN(6) {
			members = append(members, `"`+keys[random.IntN(len(keys))]+`": `+values[random.IntN(len(values))])
		}
		line := []byte("{" + strings.Join(members, " ,") + "}")
		got, isFrame := Parse(nil, line)
		if !isFrame {
			continue
		}
		if want := describe(line); !reflect.DeepEqual(got, []Message{want}) {
			t.Fatalf("%s: got %+v, want %+v", line, got, want)
		}
		if got[0].Role == Request && got[0].Params != nil {
			requests++
		}
	}
	if requests < 100 {
		t.Errorf("only %d of the lines were requests with params", requests)
	}
}
