package rawjson

import (
	"slices"
	"testing"
)

const sample = `{ "a" : 1.0e+2, "s":"}\\\"\\", "\u0062": {"c": [1, {"c": 2}], "d": null} , "a": "last" }`

func TestEditsKeepTheRest(t *testing.T) {
	v := []byte(sample)
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{Get(v, "a"), `"last"`},
		{Get(v, "b", "c"), `[1, {"c": 2}]`},
		{Get(v, "b", "c", "c"), ``},
		{Text(Get(v, "s")), `}\"\`},
		{Array(slices.Collect(Elements(Get(v, "b", "c")))), `[1,{"c": 2}]`},
		{Set(Get(v, "b"), []byte("7"), "d", "e"), `{"c": [1, {"c": 2}], "d": {"e":7}}`},
		{Set([]byte("{ }"), []byte("7"), "<"), `{ "<":7}`},
		{Append([]byte("[1 ]"), []byte("2")), `[1 ,2]`},
		{Delete(v, "a"), `{"s":"}\\\"\\", "\u0062": {"c": [1, {"c": 2}], "d": null}}`},
		{Compact([]byte("{\n \"a b\": [ 1,\t2 ]\r\n}")), `{"a b":[1,2]}`},
	} {
		if string(c.got) != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestCutInputYieldsOnlyItsOwnBytes(t *testing.T) {
	for end := range len(sample) {
		if got := Get([]byte(sample[:end]), "b", "c"); len(got) > len(`[1, {"c": 2}]`) {
			t.Errorf("cut at %d: got %s", end, got)
		}
	}
}
