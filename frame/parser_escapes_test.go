package frame

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLongEscapedTextIsJudgedAsEncodingJSONDoes(t *testing.T) {
	sound := []string{`\n`, `\"`, `\\`, `\/`, `\u00c5`, `\uABCD`, `\ud55c`, "a", "u", "é", "some words", strings.Repeat("x", 70)}
	odd := []string{`\ud800`, `\uDC00`, `\x`, `\u12g4`, `\u123g`, `\u1g34`, `\ug`, `\U0041`, `"`, "\t", "\x1f", `\`, "\\\n"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		parts := make([]string, 1+random.IntN(200))
		for i := range parts {
			parts[i] = sound[random.IntN(len(sound))]
		}
		oddPart := odd[random.IntN(len(odd))]
		parts[random.IntN(len(parts))] = oddPart
		text := []byte(`["` + strings.Join(parts, "") + `"]`)

		var p parser
		p.begin(0)
		reason := p.run(text[:random.IntN(len(text))])
		if reason == needInput {
			reason = p.run(text)
		}
		if isValid := reason == closed && p.pos == len(text); isValid != json.Valid(text) {
			t.Fatalf("%q: got valid = %v, unlike encoding/json", text, isValid)
		}
		if hasSurrogate := oddPart == odd[0] || oddPart == odd[1]; hasSurrogate && !p.mayNeedRepair {
			t.Fatalf("%q: the surrogate went unnoticed", text)
		}
	}
}
