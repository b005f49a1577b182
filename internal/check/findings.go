package check

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mcpguard/mcp-guard/frame"
	"github.com/mcpguard/mcp-guard/internal/noise"
)

const (
	sampleSize  = 240
	sampleLines = 4
	shutdown    = "shutdown"
)

// A Finding is one kind of trouble in one phase.
type Finding struct {
	Kind    string `json:"kind"`
	Phase   string `json:"phase"`
	Count   int    `json:"count"`  // of lines for noise, otherwise of occurrences
	Sample  string `json:"sample"` // with control characters spelled out
	Summary string `json:"summary"`
	Clients string `json:"clients"` // what the official clients do with it
	Guard   string `json:"guard"`   // what the guard does about it
	Fix     string `json:"fix"`     // how to mend the server
	fatal   bool
}

// hint puts advice for this very case in place of the general one.
func (f *Finding) hint(advice string) {
	if advice != "" {
		f.Fix = advice
	}
}

// findings collects findings phase by phase.
type findings struct {
	all []*Finding
	phaseState
}

type phaseState struct {
	phase string
	// All noise of a phase makes one finding, which is known when the phase ends.
	noise      []byte // the first of it
	noiseLines int
	midLine    bool
	glued      bool
	// Where a phase has fewer line ends than frames, outside noise, a frame had none.
	frames, lineEnds int
}

func (fs *findings) enter(phase string) {
	if fs.midLine {
		fs.noiseLines++
	}
	unended := fs.frames - fs.lineEnds
	switch {
	case fs.noiseLines > 0:
		k := plainNoise
		if fs.glued || unended > 0 {
			k = gluedNoise
		} else if fs.phase == shutdown {
			k = bufferedNoise
		}
		fs.add(k, string(fs.noise)).Count = fs.noiseLines
	case unended > 0:
		fs.add(noNewline, "a frame with no newline after it").Count = unended
	}
	fs.phaseState = phaseState{phase: phase}
}

func (fs *findings) add(k kind, text string) *Finding {
	i := slices.IndexFunc(fs.all, func(f *Finding) bool { return f.Kind == k.name && f.Phase == fs.phase })
	if i < 0 {
		short := noise.First(text, sampleSize)
		if k.fatal {
			short = text
		} else if lines := strings.SplitAfterN(short, "\n", sampleLines+1); len(lines) > sampleLines {
			short = strings.Join(lines[:sampleLines], "")
		}
		i, fs.all = len(fs.all), append(fs.all, &Finding{
			Kind: k.name, Phase: fs.phase, Sample: sample(short),
			Summary: k.summary, Clients: k.clients, Guard: k.guard, Fix: k.fix, fatal: k.fatal,
		})
	}
	fs.all[i].Count++
	return fs.all[i]
}

func (fs *findings) addNoise(data []byte) {
	fs.noise = append(fs.noise, data[:min(len(data), 2*sampleSize-len(fs.noise))]...)
	lines := bytes.Count(data, []byte("\n"))
	fs.noiseLines, fs.lineEnds, fs.midLine = fs.noiseLines+lines, fs.lineEnds-lines, data[len(data)-1] != '\n'
}

func (fs *findings) addFrame(event *frame.Event) {
	fs.glued = fs.glued || event.Glued
	if event.Repairs&frame.Headers == 0 {
		fs.frames++
	}
}

// list ends the last phase, and returns the findings with the fatal one last.
func (fs *findings) list() ([]*Finding, Verdict) {
	fs.enter("")
	list, verdict := append([]*Finding{}, fs.all...), Clean
	if len(list) > 0 {
		verdict = Findings
	}
	if i := slices.IndexFunc(list, func(f *Finding) bool { return f.fatal }); i >= 0 {
		fatal := list[i]
		list, verdict = append(slices.Delete(list, i, i+1), fatal), Failed
	}
	return list, verdict
}

// sample keeps the line breaks of a text, and spells out all else that could drive a terminal.
func sample(text string) string {
	trimmed := strings.Trim(text, "\n")
	if strings.TrimSpace(trimmed) == "" {
		return noise.Escape(text)
	}
	lines := strings.Split(trimmed, "\n")
	for i, line := range lines {
		lines[i] = noise.Escape(line)
	}
	return strings.Join(lines, "\n")
}
