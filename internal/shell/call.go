package shell

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call walks a simple command, and notes where it is written.
func (w *walker) call(statement *syntax.Stmt, call *syntax.CallExpr, at place) ending {
	var words []string
	var written []*syntax.Word // where each came from
	for _, word := range call.Args {
		for _, field := range w.fields(word, at) {
			words, written = append(words, field), append(written, word)
		}
	}
	if len(words) > 0 && len(call.Assigns) > 0 {
		at.scope = at.fork()
	}
	w.assign(call.Assigns, len(words) > 0, at)
	if len(words) == 0 || !w.spend(len(words)) {
		return ending{}
	}
	first := len(w.commands)
	end, verb, isText := w.run(words, at)
	w.source.note(statement, w.commands[first:])
	// Wrappers are taken from the front, so the words that are left line up at the end.
	for i, word := range written[len(written)-len(isText):] {
		if isText[i] {
			w.source.hide(word, verb)
		}
	}
	for _, r := range statement.Redirs {
		if verb != "" && (r.Op == syntax.WordHdoc || r.Op == syntax.RdrIn) {
			w.source.hide(r.Word, verb)
		}
	}
	return end
}

// run follows the words to the program that they start. It also says which of the last words are text to which verb.
func (w *walker) run(words []string, at place) (end ending, verb string, isText []bool) {
	words = unwrap(words, &at)
	name, arguments := words[0], words[1:]
	for _, f := range slices.Backward(w.functions) {
		if f.Name != nil && f.Name.Value == name {
			return w.invoke(f, arguments, at), "", nil
		}
	}
	switch {
	case name == "eval":
		return w.script(plain(strings.Join(arguments, " ")), at), name, slices.Repeat([]bool{true}, len(arguments))
	case slices.Contains(shells, name):
		sources := len(w.sources)
		if end, ok := w.subshell(arguments, at); ok { // a text that it runs is a source of its own
			return end, name, slices.Repeat([]bool{len(w.sources) > sources}, len(arguments))
		}
	case name == "cd" || name == "pushd" || name == "popd":
		defer at.move(name, arguments)
	}
	end = w.add(words, at)
	c := w.commands[len(w.commands)-1]
	return end, c.verb, c.isText
}

// unwrap takes off what only starts another program, and gives that program its usual name.
func unwrap(words []string, at *place) []string {
	for {
		words[0] = programName(words[0])
		wrapper, ok := wrappers[words[0]]
		if !ok {
			return words
		}
		inner, rest := at.fork(), words[1:]
		for ; len(rest) > 0; rest = rest[1:] {
			word := rest[0]
			if name, value, ok := strings.Cut(word, "="); ok && syntax.ValidName(name) && len(inner.variables) < maxCommands {
				inner.set(name, value, true)
			} else if among(wrapper.instead, word) {
				return words
			} else if among(wrapper.valued, word) && len(rest) > 1 {
				if rest = rest[1:]; word == wrapper.chdir {
					inner.dir = enter(inner.dir, rest[0])
				}
			} else if !strings.HasPrefix(word, "-") {
				break
			}
		}
		if len(rest) <= wrapper.operands {
			return words
		}
		words, at.scope = rest[wrapper.operands:], inner
	}
}

func programName(word string) string {
	if word == "" || strings.Contains(word, "://") {
		return word
	}
	if word = path.Clean(word); slices.Contains(systemFolders, path.Dir(word)) {
		word = path.Base(word)
	}
	return cmp.Or(aliases[word], word)
}

// subshell walks what a shell is told to run: a text, a file or its input.
func (w *walker) subshell(arguments []string, at place) (end ending, ok bool) {
	var inline, fromInput bool
	for len(arguments) > 0 && strings.IndexAny(arguments[0], "-+") == 0 {
		option := arguments[0]
		if arguments = arguments[1:]; strings.HasPrefix(option, "--") {
			continue
		}
		if strings.Contains(option, "n") { // it only checks the syntax
			return w.add(slices.Concat([]string{"test"}, arguments), at), true
		}
		inline, fromInput = inline || strings.Contains(option, "c"), fromInput || strings.Contains(option, "s")
		if strings.HasSuffix(option, "o") && len(arguments) > 0 {
			arguments = arguments[1:]
		}
	}
	at.scope = at.fork()
	switch in := at.in; {
	case inline && len(arguments) > 0:
		w.pass(arguments[min(2, len(arguments)):], at)
		return w.script(plain(arguments[0]), at), true
	case len(arguments) > 0 && !fromInput:
		words := unwrap(arguments, &at)
		return w.add(words, at), true
	case in.kind == fileStream:
		at.in = stream{}
		return w.add(slices.Concat([]string{programName(in.text)}, arguments), at), true
	case in.kind == textStream:
		at.in = stream{}
		w.pass(arguments, at)
		return w.script(plain(in.text), at), true
	}
	return ending{}, false
}

func (w *walker) invoke(f *function, arguments []string, at place) ending {
	outer := w.source
	f.called, w.source = true, f.source
	w.pass(arguments, at)
	end := w.statement(f.Body, at)
	w.source = outer
	return end
}

// pass sets $1, $2 and $@.
func (w *walker) pass(arguments []string, at place) {
	for i, argument := range arguments[:min(len(arguments), 9)] {
		at.set(strconv.Itoa(i+1), argument, false)
	}
	at.set("@", strings.Join(arguments, " "), false)
	w.spend(stepWork * (1 + len(arguments)))
}

func (s *scope) move(verb string, arguments []string) {
	to := home
	if len(arguments) > 0 {
		to = arguments[len(arguments)-1]
	}
	switch {
	case verb == "popd" || to == "-":
		s.dir, s.previous = s.previous, s.dir
	case !slices.Contains(here, plain(to)):
		s.dir, s.previous = enter(s.dir, to), s.dir
	}
}

// add notes one run of a program.
func (w *walker) add(words []string, at place) ending {
	c := &command{dir: at.dir, env: at.environment(), in: at.in, needs: at.needs, repeats: at.repeats, blurred: at.repeats}
	c.words = c.takeOptions(words)
	c.classify(at.to)
	w.nounset = w.nounset || words[0] == "set" && slices.ContainsFunc(words[1:], func(word string) bool { return strings.Contains(word, "u") })
	if c.mayFail(w.nounset) {
		w.blur(w.blamable)
	}
	w.commands = append(w.commands, c)
	end := ending{proves: []*command{c}}
	spelling := c.spelling("")
	if c.dir != at.reader {
		spelling = c.id(Folders{})
	}
	if w.spend(len(spelling)); at.to == "" {
		end.out = c.output(symbol + "$(" + spelling + ")")
	}
	return end
}

// takeOptions returns the words without the leading options that only choose a directory or a pager.
func (c *command) takeOptions(words []string) []string {
	chdir, rest := chdirOptions[words[0]], words[1:]
	for chdir != "" && len(rest) > 1 {
		if dir, ok := strings.CutPrefix(rest[0], chdir+"="); ok {
			c.dir, rest = enter(c.dir, dir), rest[1:]
		} else if rest[0] == chdir {
			c.dir, rest = enter(c.dir, rest[1]), rest[2:]
		} else if rest[0] == "--no-pager" {
			rest = rest[1:]
		} else {
			break
		}
	}
	return slices.Concat(words[:1], rest)
}

// classify decides whether the command can change something, and which of its words are mere text.
func (c *command) classify(to string) {
	c.isText = make([]bool, len(c.words))
	if verb, ok := readers.find(c.words); ok && !startsMore(c.words) {
		c.verb = c.words[verb]
		for i := verb + 1; i < len(c.words); i++ {
			c.isText[i] = c.verb != "tee"
		}
		// To save another command's output is only to redirect it.
		if verb == 0 && c.in.kind != outputStream {
			c.to = to
			c.changes = to != "" || editors.has(c.words)
		}
		return
	}
	c.changes = !settings.has(c.words) && !rehearses(c.words) && !fetches(c.words)
	if verb, ok := messengers.find(c.words); ok {
		c.verb = c.words[verb]
		for i := verb + 1; i < len(c.words); i++ {
			option, _, _ := strings.Cut(c.words[i], "=")
			c.isText[i] = among(messageOptions, c.words[i-1]) || option != c.words[i] && among(messageOptions, option) ||
				strings.HasPrefix(option, "-m") && len(option) > 2
		}
	}
}

// output returns what the command prints: the text itself where the script spells it out, else that symbol.
func (c *command) output(unknown string) stream {
	switch name, arguments := c.words[0], c.words[1:]; {
	case name == "echo" && len(arguments) > 0 && among("-e -n", arguments[0]):
		return spelt(textStream, unescape(strings.Join(arguments[1:], " "))+"\n")
	case name == "echo":
		return spelt(textStream, strings.Join(arguments, " ")+"\n")
	case name == "printf" && len(arguments) == 1:
		return spelt(textStream, unescape(arguments[0]))
	case name == "printf" && len(arguments) > 1 && among(`%s %s\n`, arguments[0]):
		return spelt(textStream, strings.Join(arguments[1:], unescape(arguments[0][2:])))
	case name == "tee" || name == "cat" && len(arguments) == 0:
		return c.in
	case name == "cat" && len(arguments) == 1:
		return spelt(fileStream, arguments[0])
	case settings.has(c.words) || name == "yes":
		return stream{}
	case name == "printf":
		return stream{outputStream, unknown, strings.Join(arguments, " ")}
	case c.verb != "": // a filter passes on what it is given
		return stream{outputStream, unknown, c.in.shown}
	}
	return stream{kind: outputStream, text: unknown}
}
