package rawjson

import "bytes"

// An agent sends its whole conversation with every turn. A Parser that still has the turn before reads only the rest.

// Shared returns how many bytes at the start of src the Parser has read already.
func (p *Parser) Shared(src []byte) (n int) {
	if len(p.nodes) == 0 {
		return 0
	}
	limit := min(len(src), len(p.src))
	for _, step := range [...]int{16 << 10, 128, 1} {
		for n+step <= limit && bytes.Equal(src[n:n+step], p.src[n:n+step]) {
			n += step
		}
	}
	return n
}

// Continue is Parse for a source of which Shared has returned n, above 0. It copies the rest over the Parser's own
// source, which must have room for it, and does not refer to src. The values that end within those n bytes stay valid.
func (p *Parser) Continue(src []byte, n int) (Value, error) {
	if p.notes == nil {
		p.notes = map[uint32][]any{}
	}
	for at := range p.notes {
		if int(p.nodes[at].end) >= n {
			delete(p.notes, at)
		}
	}
	p.src, p.kept = append(p.src[:n], src[n:]...), n
	return p.parse()
}

// Source returns the bytes that the Parser's values refer to.
func (p *Parser) Source() []byte { return p.src }

// Held returns about how much memory the Parser has taken. That does not shrink when a shorter source continues it.
func (p *Parser) Held() int {
	const perNode = 24 // the node, and its share of the table of notes
	return cap(p.src) + cap(p.nodes)*perNode
}

// skipKept passes over the next value if it is unchanged. Equal bytes give equal nodes, so its own are still in place.
func (p *Parser) skipKept() (end int, ok bool) {
	at := len(p.nodes)
	old := p.nodes[:at+1][at]
	if ok = int(old.end) < p.kept; ok { // a number is not known to have ended until the byte after it
		p.nodes = p.nodes[:old.next]
	}
	return int(old.end), ok
}

// Once returns read(v), and keeps the result for as long as Continue leaves v unchanged. A value has one result of
// each type, which must depend on v alone and never be changed.
func Once[T any](v Value, read func(Value) T) T {
	if v.doc == nil || v.doc.notes == nil {
		return read(v)
	}
	notes := v.doc.notes[v.at]
	for _, note := range notes {
		if result, ok := note.(T); ok {
			return result
		}
	}
	result := read(v)
	if v.doc.err == nil { // a mistake must be found again
		v.doc.notes[v.at] = append(notes, result)
	}
	return result
}
