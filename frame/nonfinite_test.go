package frame

import "testing"

func TestNonFiniteNumbersBecomeStrings(t *testing.T) {
	for in, want := range map[string]string{
		`[NaN,-1,Infinity,-Infinity,"NaN"]`: `["NaN",-1,"Infinity","-Infinity","NaN"]`,
		`{"a\"NaN":-1e-5}`:                  `{"a\"NaN":-1e-5}`,
	} {
		if got := QuoteNonFinite([]byte(in)); string(got) != want {
			t.Errorf("%s became %s, want %s", in, got, want)
		}
	}
}
