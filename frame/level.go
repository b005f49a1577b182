package frame

const (
	// maxDepth is the nesting that a frame may have. The stack holds twice as much.
	maxDepth = 1 << 17
	// proofWindow is how long a value is held without a sign that it is a frame.
	proofWindow = 1 << 20
	// longestKey is the length of "jsonrpc" with every letter escaped.
	longestKey = 2 + 6*len("jsonrpc")
)

// A level is an open object or array. Any level may turn out to be a frame, as
// noise can leave brackets open before one.
type level struct {
	start        int
	idFrom, idTo int
	marks        marks
}

type marks uint16

const (
	isObject marks = 1 << iota
	hasVersion
	hasMethod
	hasResult
	hasError
	nullError
	proven     // showed a member of a frame within proofWindow
	spoiled    // an array with an element that is no message
	holdsFrame // a frame was found among its items
	reported   // was announced as torn or oversized
)

func (l *level) has(m marks) bool { return l.marks&m != 0 }

func (l *level) set(m marks, on bool) {
	l.marks &^= m
	if on {
		l.marks |= m
	}
}

// isFrame judges a level that has closed.
func (l *level) isFrame() bool {
	if !l.has(proven) || l.has(spoiled) {
		return false
	}
	return !l.has(isObject) || l.has(hasVersion) && l.has(hasMethod|hasResult|hasError)
}

// isResponse judges a level by what it has shown so far.
func (l *level) isResponse() bool { return l.has(hasResult|hasError) && !l.has(hasMethod) }

// viable reports whether a level that is still open at pos can become a frame.
func (l *level) viable(pos, limit int) bool {
	size := pos - l.start
	return !l.has(spoiled) && size <= limit && (l.has(proven) || size <= proofWindow)
}

func (l *level) shift(n int) {
	l.start -= n
	l.idFrom -= n
	l.idTo -= n
}

// A member is a key that matters to a frame.
type member uint8

const (
	otherMember member = iota
	idMember
	methodMember
	// Those from here on prove a level. Log records often have an id and a method.
	versionMember
	paramsMember
	resultMember
	errorMember
)

func memberNamed(key []byte) member {
	switch string(key) {
	case "id":
		return idMember
	case "method":
		return methodMember
	case "jsonrpc":
		return versionMember
	case "params":
		return paramsMember
	case "result":
		return resultMember
	case "error":
		return errorMember
	}
	return otherMember
}

// noteKey records the key that ends at p.pos.
func (p *parser) noteKey(buf []byte) {
	if p.member = memberNamed(p.text(buf)); p.member < versionMember {
		return
	}
	top := len(p.stack) - 1
	if p.pos-p.stack[top].start <= proofWindow {
		p.stack[top].marks |= proven
	}
	if top > 0 && !p.stack[top-1].has(isObject) && p.pos-p.stack[top-1].start <= proofWindow {
		p.stack[top-1].marks |= proven
	}
}

// noteValueStart records what the first byte of a value tells its container.
func (p *parser) noteValueStart(c byte) {
	top := &p.stack[len(p.stack)-1]
	switch p.member {
	case otherMember:
		if !top.has(isObject) && c != '{' {
			top.marks |= spoiled
		}
	case idMember:
		top.idFrom, top.idTo = 0, 0
	case methodMember:
		top.set(hasMethod, c == '"')
	case versionMember:
		top.set(hasVersion, false)
	case resultMember:
		top.marks |= hasResult
	case errorMember:
		top.marks |= hasError
		top.set(nullError, c == 'n')
	}
}

// noteScalar records the string, number or literal that ends at p.pos.
func (p *parser) noteScalar(buf []byte) {
	top := &p.stack[len(p.stack)-1]
	switch p.member {
	case idMember:
		top.idFrom, top.idTo = p.token, p.pos
	case versionMember:
		top.set(hasVersion, string(p.text(buf)) == "2.0")
	}
	p.member, p.state = otherMember, afterValue
}
