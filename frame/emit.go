package frame

import (
	"slices"
	"unicode/utf8"
)

func (s *Scanner) emitNoise(end int) {
	if end > s.mark {
		s.events = append(s.events, Event{Kind: Noise, Data: s.buf[s.mark:end:end]})
		s.mark = end
	}
}

func (s *Scanner) emitNested(frame span) {
	s.glued = !s.startsLine(frame.start)
	s.emitFrame(frame, frame.start, 0, s.glued)
}

// emitFrame emits a frame, and before it the noise up to lead.
func (s *Scanner) emitFrame(frame span, lead int, repairs Repair, glued bool) {
	s.emitNoise(lead)
	s.mark = frame.end
	data := s.buf[frame.start:frame.end:frame.end]
	first := len(s.messages)
	bothOutcomes := frame.has(hasResult) && frame.has(hasError)
	switch plain := !s.unusual && !bothOutcomes && frame.has(isObject) && utf8.Valid(data); {
	case plain && frame.isResponse():
		// What the parser noted is enough, so a large result is not walked again.
		failed := frame.has(hasError) && !frame.has(nullError)
		s.messages = append(s.messages, Message{Role: Response, Failed: failed, Raw: data, ID: s.idOf(&frame.level)})
	case plain:
		s.messages = append(s.messages, describe(data))
	default:
		var made Repair
		data, made = repair(data)
		repairs |= made
		s.messages = describeAll(s.messages, data)
	}
	if !glued && frame.isResponse() { // the server has moved on; a notification may be another thread's
		s.torn = tornHead{}
	}
	s.events = append(s.events, Event{
		Kind: Frame, Glued: glued, Followed: s.isFollowed(frame.end), Repairs: repairs,
		Data: data, Messages: slices.Clip(s.messages[first:]),
	})
}

// isFollowed reports whether the line goes on after end with what is no frame.
func (s *Scanner) isFollowed(end int) bool {
	for _, c := range s.buf[end:min(end+lookahead, len(s.buf))] {
		if !isBlank(c) && c != '\r' {
			return c != '\n' && c != '{'
		}
	}
	return false
}
