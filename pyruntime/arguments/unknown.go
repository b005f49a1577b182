package arguments

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var knownFields = []string{
	"inlineScript", "scriptPath", "scriptArguments", "pythonExecutable", "workingDirectory", "stdin", "stdinJSON",
	"timeoutSeconds", "resultMode", "arguments", "environment", "passParamsToStdin", "session", "reset",
}

// otherNames has, for a field, what other tools call it, in lower case and without separators.
var otherNames = map[string][]string{
	"inlineScript":     {"code", "script", "source", "pythoncode", "command"},
	"scriptPath":       {"path", "file", "filepath", "filename", "scriptfile"},
	"scriptArguments":  {"args", "argv", "scriptargs"},
	"pythonExecutable": {"python", "interpreter", "executable", "pythonpath"},
	"workingDirectory": {"cwd", "dir", "directory", "workdir", "folder"},
	"stdin":            {"input"},
	"timeoutSeconds":   {"timeout", "timeoutms", "timelimit"},
	"resultMode":       {"mode"},
	"environment":      {"env", "envs", "envvars"},
	"session":          {"kernel", "kernelid"},
	"reset":            {"restart"},
}

// checkUnknown refuses a near miss of a field that changes what runs or where. It names
// the other fields that mean nothing to the tool, since the caller expects an effect of them.
func (f *fields) checkUnknown() {
	const mostNamed = 8
	var refused, ignored []string
	for _, name := range slices.Sorted(maps.Keys(f.values)) {
		if slices.Contains(knownFields, name) || f.get(name) == nil {
			continue
		}
		meant, text := likelyField(name), fmt.Sprintf("%.60q", name)
		if meant != "" {
			text += " (did you mean " + meant + "?)"
		}
		if f.wouldChangeRun(meant) {
			refused = append(refused, text)
		} else {
			ignored = append(ignored, text)
		}
	}
	list := func(names []string) string {
		if len(names) > mostNamed {
			names = append(names[:mostNamed], "and more")
		}
		return strings.Join(names, ", ")
	}
	if len(refused) > 0 {
		f.err = errors.New("nothing ran, as the tool has no such fields: " + list(refused))
	}
	if len(ignored) > 0 {
		f.notes = append(f.notes, "Unknown fields were ignored: "+list(ignored)+".")
	}
}

// wouldChangeRun reports whether the call lacks a field that decides what runs, or where.
func (f *fields) wouldChangeRun(field string) bool {
	isOverruled := field == "scriptPath" && f.get("inlineScript") != nil
	return field != "" && field != "resultMode" && f.get(field) == nil && !isOverruled
}

func likelyField(name string) string {
	name = strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(name))
	// The later of two matches counts, so that stdin_json is not taken for stdin.
	for _, field := range slices.Backward(knownFields) {
		lower := strings.ToLower(field)
		if slices.Contains(otherNames[field], name) || strings.HasPrefix(name, lower[:min(len(lower), 7)]) {
			return field
		}
	}
	return ""
}
