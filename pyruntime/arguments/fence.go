package arguments

import (
	"cmp"
	"strings"
)

// withoutFence returns the code in source that is one Markdown code fence, which is never valid Python. Other source is unchanged.
func withoutFence(source string) string {
	text := strings.TrimSpace(source)
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return source
	}
	lines := strings.Split(text, "\n")
	language := strings.TrimLeft(lines[0], text[:1])
	fence, last := strings.TrimSuffix(lines[0], language), strings.TrimSpace(lines[len(lines)-1])
	if len(lines) < 2 || !strings.HasPrefix(last, fence) || strings.Trim(last, text[:1]) != "" {
		return source
	}
	before, _, _ := strings.Cut(source, fence)
	indent, code := before[strings.LastIndexByte(before, '\n')+1:], lines[1:len(lines)-1]
	for i, line := range code {
		code[i] = strings.TrimPrefix(line, indent)
	}
	return cmp.Or(strings.Join(code, "\n"), "\n") // Empty source would ask for scriptPath.
}
