// Package output keeps what a server prints, and turns it into text that is fit to
// quote. A [Record] is the one place where that output is masked and remembered.
// [Plain] removes what only a terminal understands.
package output

// SharedNote follows the title of output that may not be one call's alone.
const SharedNote = " (other calls were running too, so some may be theirs)"

// A Mask hides the secrets in one stream, as those of package secret do.
type Mask interface {
	Mask([]byte) []byte
	Flush() []byte
}

// A Record has the end of the servers' stdout noise and stderr, with their secrets masked.
type Record struct {
	Digest
	masks         [2]Mask
	findsWarnings bool
}

// NewRecord returns an empty record. Looking for warnings takes time, so Summary has them only with findsWarnings.
func NewRecord(stdout, stderr Mask, findsWarnings bool) *Record {
	return &Record{masks: [2]Mask{stdout, stderr}, findsWarnings: findsWarnings}
}

// Take adds the output of one of the two streams, and returns it as it may be shown. That is valid until the next call.
func (r *Record) Take(stream int, raw []byte) (masked []byte) {
	return r.keep(stream, r.masks[stream].Mask(raw))
}

// Finish is Take for the end of a stream, which may have held back the start of a secret.
func (r *Record) Finish(stream int) (masked []byte) { return r.keep(stream, r.masks[stream].Flush()) }

func (r *Record) keep(stream int, masked []byte) []byte {
	if r.findsWarnings {
		r.AddFrom(stream, masked)
	} else {
		r.Add(masked)
	}
	return masked
}

// Quote formats some text under a title, to follow a sentence. No text needs no title.
func Quote(title, text string) string {
	if text == "" {
		return ""
	}
	return "\n" + title + ":\n" + text
}
