package output

import (
	"regexp"
	"strings"
)

// withoutNpmsRemarks leaves of the lines of a failed npm or npx those that tell why. If npm failed by itself, that is
// one line, as it gives the reason first and advice after it. If a script failed, it is what the script printed.
func withoutNpmsRemarks(lines []string) []string {
	var (
		npmLine = regexp.MustCompile(`^npm (error|ERR!|warn|WARN|notice)(?: +(.*))?$`)
		detail  = regexp.MustCompile(`^(code|errno|syscall|path|dest|signal|workspace|location|command|Lifecycle script|A complete log)\b|^\S*$`)
	)
	var kept []string
	var code, reason string
	var ranScript bool
	for _, line := range lines {
		parts := npmLine.FindStringSubmatch(strings.TrimSpace(line))
		switch {
		case parts == nil:
			kept = append(kept, line)
		case parts[1] != "error" && parts[1] != "ERR!":
		case detail.MatchString(parts[2]):
			ranScript = ranScript || parts[2] == "command failed"
			if code == "" && strings.HasPrefix(parts[2], "code ") {
				code = strings.TrimPrefix(parts[2], "code") + ":"
			}
		default:
			if kept = append(kept, parts[2]); reason == "" {
				reason = "npm error" + code + " " + parts[2]
			}
		}
	}
	switch {
	case reason != "" && !ranScript:
		return []string{reason}
	case len(kept) == 0:
		return lines
	}
	return kept
}
