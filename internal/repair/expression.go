package repair

import "errors"

// expression reads call syntax. An undeclared name counts after an opener, or with named arguments among other calls.
func (r *reader) expression(b *block, announced bool) bool {
	return r.try(func() bool {
		start := r.pos
		printed := r.has(printCall) && !r.conv.declares("print") && r.eat(printCall)
		written := r.name()
		if written == "" || !r.eat("(") {
			return false
		}
		r.space()
		c := parsedCall{name: r.conv.resolve(written), loose: !r.sees(r.opensNamedArguments)}
		if !announced && !r.conv.declares(c.name) && (len(b.calls) == 0 || c.loose || r.has(")")) {
			return false
		}
		c.arguments, c.err = r.argumentList()
		if c.err == nil && printed && !r.try(func() bool { r.space(); return r.eat(")") }) {
			c.err = r.unexpected(")")
		}
		if c.err != nil {
			r.skipBody(start)
		}
		c.name = r.conv.resolveAs(written, b.marked)
		b.add(c)
		return true
	})
}

func (r *reader) opensNamedArguments() bool {
	if r.done() || r.has("{") || r.has(")") || r.has("**{") {
		return true
	}
	r.eatAny(`"`, `'`)
	key := r.word("-$")
	r.eatAny(`"`, `'`)
	r.space()
	return key != "" && r.eatAny("=", ":")
}

// argumentList reads what follows the opening parenthesis: named arguments, or one object of them.
func (r *reader) argumentList() ([]byte, error) {
	l := literal{cursor: &r.cursor}
	if r.eat("**"); !r.has("{") {
		err := l.members(")", "=:")
		return l.out, err
	}
	if err := l.value(); err != nil {
		return nil, err
	}
	if r.run(whitespace + ","); !r.eat(")") {
		return nil, r.unexpected(")")
	}
	return l.out, nil
}

var errNotACall = errors.New("its list holds something that is not a call")

// expressions reads a list in call syntax, whose items may each be in quotes.
func (r *reader) expressions(b *block, announced bool) bool {
	start := r.pos
	if !r.sees(func() bool { return r.opensExpressions(announced) }) {
		return false
	}
	l := literal{cursor: &r.cursor}
	var item func() error
	item = func() error {
		if r.eat("[") {
			return l.sequence("[]", "]", item)
		}
		text, found, err := r.quoted()
		if !found || err != nil {
			return r.listed(b)
		}
		for inner := (reader{cursor{src: text}, r.conv}); err == nil && !inner.done(); inner.run(whitespace + ",;") {
			err = inner.listed(b)
		}
		return err
	}
	if err := item(); err != nil {
		r.skipBody(start)
		b.add(parsedCall{err: err})
	}
	return true
}

func (r *reader) opensExpressions(announced bool) bool {
	r.eatAny("[[", "[")
	r.space()
	r.eatAny(`"`, `'`)
	if !announced && !r.mayStartBlock() {
		return false
	}
	name := r.conv.resolve(r.name())
	return r.eat("(") && (announced || r.conv.declares(name))
}

func (r *reader) listed(b *block) error {
	if !r.expression(b, true) {
		return errNotACall
	}
	return nil
}
