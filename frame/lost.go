package frame

import (
	"bytes"
	"regexp"
	"sync"
)

// A tornHead remembers a response that broke off before showing both its id and
// its version. They may follow at the end of a later line of noise.
type tornHead struct {
	waiting    bool
	hasVersion bool
	event      Event
}

var tornTail = sync.OnceValue(func() *regexp.Regexp {
	const version = `(, ?"jsonrpc": ?"2\.0")?`
	return regexp.MustCompile(version + `(?:, ?"id": ?(-?\d+|"(?:[^"\\]|\\.)*"))?` + version + `}$`)
})

// idOf returns a level's id if it has one that is still in the buffer.
func (s *Scanner) idOf(l *level) []byte {
	if l.idFrom < 0 || l.idFrom == l.idTo {
		return nil
	}
	return validID(s.buf[l.idFrom:l.idTo:l.idTo])
}

// isGlued reports whether the open level at depth may follow noise on its line.
func (s *Scanner) isGlued(depth int) bool { return s.glued || depth > 0 }

// report announces the loss of a response, once, if its id can be read.
func (s *Scanner) report(kind Kind, l *level, glued bool) {
	if id := s.idOf(l); id != nil && !l.has(reported) {
		l.marks |= reported
		s.events = append(s.events, Event{Kind: kind, ID: id, Glued: glued})
	}
}

// reportOversized announces a complete frame that is too large. A batch has elements.
func (s *Scanner) reportOversized(frame *level, elements []span) {
	glued := s.isGlued(len(s.stack))
	if frame.isResponse() {
		s.report(Oversized, frame, glued)
	}
	if !frame.has(isObject) {
		for i := range elements {
			if elements[i].isResponse() {
				s.report(Oversized, &elements[i].level, glued)
			}
		}
	}
	if !frame.has(reported) {
		s.events = append(s.events, Event{Kind: Oversized, Glued: glued})
	}
}

// expireNested stops holding nested frames that lie further back than the limit.
func (s *Scanner) expireNested() {
	for len(s.nested) > 0 && s.pos-s.nested[0].start > s.limit {
		if frame := &s.nested[0]; frame.isResponse() && !s.stack[0].has(isObject|spoiled) {
			s.report(Oversized, &frame.level, s.glued)
		}
		s.nested = s.nested[1:]
	}
}

// reportTorn announces that the open level at depth will never close.
func (s *Scanner) reportTorn(depth int) {
	switch l := &s.stack[depth]; {
	case !l.isResponse():
	case s.pos-l.start > s.limit:
		s.reportUnfinished(Oversized, depth)
	default:
		s.reportUnfinished(Torn, depth)
	}
}

func (s *Scanner) reportUnfinished(kind Kind, depth int) {
	l := &s.stack[depth]
	id := s.idOf(l)
	if id != nil && l.has(hasVersion) {
		s.report(kind, l, s.isGlued(depth))
	} else if !l.has(reported) && !s.torn.waiting {
		// Not glued: a log that cuts a response short has no tail.
		s.torn = tornHead{waiting: true, hasVersion: l.has(hasVersion), event: Event{Kind: kind, ID: bytes.Clone(id)}}
	}
}

// findTornTail looks for the end of a torn response before the newline at s.pos.
func (s *Scanner) findTornTail() {
	if !s.torn.waiting {
		return
	}
	start := max(0, s.pos-history)
	tail := bytes.TrimRight(s.buf[start:s.pos], " \t\r")
	// A brace that closed a complete value, such as a log record, is not the one.
	if !bytes.HasSuffix(tail, []byte("}")) || start+len(tail) == s.valueEnd {
		return
	}
	tail = tail[bytes.LastIndexByte(tail, '\n')+1:]
	match := tornTail().FindSubmatch(tail)
	event := s.torn.event
	if event.ID == nil {
		event.ID = match[2]
	}
	if event.ID != nil && (s.torn.hasVersion || match[1] != nil || match[3] != nil) {
		s.events = append(s.events, event)
		s.torn = tornHead{}
	}
}
