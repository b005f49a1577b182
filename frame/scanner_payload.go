package frame

import "bytes"

// quotedSize is how much of each line of a lost response is emitted as Noise.
const quotedSize = 1 << 10

// A payload is the text of a response that is lost. It may be huge and explains nothing,
// so only its start is shown. Other writers' lines may break it up, and each of the
// parts is treated alike, up to a line that ends in a brace.
type payload struct {
	open     bool
	start    int // an offset into the buffer
	lost     int // the offset at which the last response was found to be lost
	lineSize int // how much of the current line has been emitted
}

// beginPayload takes the news that the response at a level will not be emitted.
func (s *Scanner) beginPayload(l *level) {
	if !s.payload.open {
		s.payload = payload{open: true, start: l.start}
	}
	s.payload.lost = max(s.payload.lost, s.pos)
}

// emitPayload emits the noise up to end, or up to the end of the payload.
func (s *Scanner) emitPayload(end int) {
	for p := &s.payload; p.open && s.emitted < end; {
		line, _, ended := bytes.Cut(s.buf[s.emitted:end], []byte("\n"))
		lineEnd := s.emitted + len(line)
		if room := quotedSize - p.lineSize; len(line) <= room {
			s.emitUpTo(Noise, lineEnd)
		} else if room >= 0 {
			// The cut is between words, as half a secret could not be masked.
			s.emitUpTo(Noise, s.emitted+bytes.LastIndexAny(line[:room], ` ",`)+1)
			s.events = append(s.events, Event{Kind: Noise, Evidence: s.noiseEvidence&CutOff | Abridged, Data: []byte("[...]")})
		}
		s.emitUpTo(Payload, lineEnd)
		p.lineSize += len(line)
		if ended {
			s.emitUpTo(Noise, lineEnd+1)
			p.lineSize = 0
			p.open = lineEnd < p.lost || !bytes.HasSuffix(bytes.TrimRight(s.buf[max(0, lineEnd-lookahead):lineEnd], "\r]"), []byte("}"))
		}
	}
}
