package frame

import "io"

// A Kind is the kind of an [Event].
type Kind uint8

// The kinds of event. The bytes of a torn or oversized frame are noise too.
const (
	Noise     Kind = iota // Data is noise
	Frame                 // Data is a frame, without a line end
	Repaired              // the last frame's line end needed Repairs
	Torn                  // the response to ID stopped being JSON
	Oversized             // a frame passed a limit; ID is set if it is a response's and could be read
)

// An Event is something that a [Scanner] found.
type Event struct {
	Kind     Kind
	Glued    bool // noise stood before it on its line
	Followed bool // more follows it on its line, as far as that has been read
	Repairs  Repair
	Data     []byte
	ID       []byte
	Messages []Message // the messages in a frame
}

const (
	smallBuffer = 64 << 10
	largeBuffer = 4 << 20 // a buffer past this size is given up after use
	minimumRead = 16 << 10
	// history is how much stays behind the held bytes, for looking back at a
	// key, a line end or the end of a torn response.
	history = 512
)

// A Scanner splits a stream into frames and noise.
type Scanner struct {
	source io.Reader
	limit  int
	buf    []byte
	mark   int // the first byte that is in no event yet
	atEOF  bool

	parser
	mode        mode
	glued       bool   // the current line has had noise
	lead        int    // where the preamble of the outermost value began
	leadRepairs Repair // what dropping that preamble amounts to
	nested      []span // frames inside the open value
	torn        tornHead

	events   []Event
	messages []Message
}

type mode uint8

const (
	atLineStart mode = iota
	inText
	inValue
	afterNested
	afterFrame
)

// NewScanner returns a Scanner that reads source and finds frames of at most limit bytes.
func NewScanner(source io.Reader, limit int) *Scanner {
	return &Scanner{source: source, limit: limit}
}

// Scan reads once and returns the events that the read completed, which may be
// none. They are valid until the next call. An error from the source, io.EOF
// included, comes with the events for all that was still held.
func (s *Scanner) Scan() ([]Event, error) {
	clear(s.events)
	clear(s.messages)
	s.events, s.messages = s.events[:0], s.messages[:0]
	s.makeRoom()
	n, err := s.source.Read(s.buf[len(s.buf):cap(s.buf)])
	s.buf, s.atEOF = s.buf[:len(s.buf)+n], err != nil
	for s.step() {
	}
	s.emitNoise(s.firstHeld())
	return s.events, err
}

// step moves on from the current mode, or reports false when that takes more input.
func (s *Scanner) step() bool {
	switch s.mode {
	case atLineStart:
		return s.scanLineStart()
	case inText:
		return s.scanText()
	case inValue:
		return s.scanValue()
	case afterNested:
		return s.scanAfterNested()
	default:
		return s.scanAfterFrame()
	}
}

// firstHeld returns the first byte that can still become part of a frame.
func (s *Scanner) firstHeld() int {
	if s.mode != inValue && s.mode != afterNested {
		return s.pos
	}
	held := s.pos
	if s.buf[held-1] == '"' {
		held--
	}
	held = s.trailingBrackets(held)
	s.expireNested()
	for ; s.viable < len(s.stack); s.viable++ {
		l := &s.stack[s.viable]
		if l.viable(s.pos, s.limit) {
			held = min(held, l.start)
			break
		}
		if s.pos-l.start > s.limit && l.isResponse() {
			s.report(Oversized, l, s.isGlued(s.viable) || !l.has(hasVersion))
		}
	}
	if s.viable == 0 {
		held = s.lead
	}
	if len(s.nested) > 0 {
		held = min(held, s.nested[0].start)
	}
	return held
}

// makeRoom drops the bytes that are done with, and fits the buffer to the rest.
func (s *Scanner) makeRoom() {
	done := max(0, s.mark-history)
	kept, size := s.buf[done:], cap(s.buf)
	little := len(kept) < smallBuffer/2
	switch {
	case size == 0, size > largeBuffer && little:
		size = smallBuffer
	case size-len(s.buf) >= minimumRead && (!little || len(s.stack) > 0):
		return
	case len(kept) > size/2:
		// Fourfold: the outgrown buffers then add up to less than a third of the new one.
		size *= 4
	}
	if size != cap(s.buf) {
		s.buf = make([]byte, 0, size)
	}
	s.buf = append(s.buf[:0], kept...)
	s.mark -= done
	s.lead -= done
	s.shift(done)
	for i := range s.nested {
		s.nested[i].shift(done)
		s.nested[i].end -= done
	}
}
