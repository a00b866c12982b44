package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Past these bounds a script counts as one that does not parse.
const (
	maxScript   = 256 << 10
	maxCommands = 500
	maxWork     = 16 * maxScript // in bytes written
	stepWork    = 256            // what a statement or a word counts as
)

// A walker follows a script as a shell would, into every branch, and notes its commands.
type walker struct {
	*Script
	source    *source
	functions []*function
	work      int
	nounset   bool
	blamable  int // a command that fails is no sign that those from here on did
}

type function struct {
	*syntax.FuncDecl
	source *source
	called bool
}

// A place is what a statement inherits from those around it.
type place struct {
	*scope
	in      stream
	to      string // the file that takes its output
	reader  string // the directory of the command that takes its output
	needs   []*command
	repeats bool
}

// aside returns the place of a subshell whose output the script takes.
func (p place) aside() place {
	p.scope, p.to, p.reader = p.fork(), "", p.dir
	return p
}

// An ending is what a statement leaves.
type ending struct {
	out    stream
	proves []*command // they succeeded if it did
}

func (w *walker) spend(work int) bool {
	w.work += work
	return w.work <= maxWork && len(w.commands) <= maxCommands
}

func (s *Script) read(list []invocation, env []variable) {
	w := &walker{Script: s}
	var end ending
	for _, call := range list {
		at := place{scope: &scope{dir: call.dir, variables: slices.Clip(env)}}
		commands, sources := len(s.commands), len(s.sources)
		if !call.foreign {
			end = w.script(call.text, at)
		}
		if call.foreign || !w.spend(0) {
			s.commands, s.sources = s.commands[:commands], s.sources[:sources]
			end = w.unparsed(call.text, at)
		}
		if len(s.commands) == 0 && strings.TrimSpace(call.text) != "" { // it has only comments and variables
			end = w.add([]string{":"}, at)
		}
	}
	for _, c := range end.proves {
		c.proven = true
	}
}

// script walks a text that a shell is given to run.
func (w *walker) script(text string, at place) ending {
	if !w.spend(len(text)) {
		return ending{}
	}
	if len(text) > maxScript {
		return w.unparsed(text, at)
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return w.unparsed(text, at)
	}
	outer, known := w.source, len(w.functions)
	w.source = &source{text: text}
	w.sources = append(w.sources, w.source)
	for node := range syntax.Preorder(file) {
		if comment, ok := node.(*syntax.Comment); ok {
			w.source.hide(comment, "#")
		}
	}
	end := w.list(file.Stmts, at)
	for _, f := range w.functions[known:] {
		if !f.called { // a trap or another program may call it
			w.invoke(f, nil, at.aside())
		}
	}
	w.source = outer
	return end
}

// unparsed notes a text as one command, of which a pattern sees all.
func (w *walker) unparsed(text string, at place) ending {
	words := strings.Fields(text)
	if len(words) == 0 {
		return ending{}
	}
	c := &command{words: words, dir: at.dir, changes: true, unparsed: true, blurred: strings.ContainsAny(text, ";&|\n")}
	w.blur(w.blamable)
	w.sources = append(w.sources, &source{text: text, steps: []step{{span{0, len(text)}, []*command{c}}}})
	w.commands = append(w.commands, c)
	return ending{}
}

// blur notes that a failure of the script says nothing of the commands from that one on.
func (w *walker) blur(from int) {
	for _, c := range w.commands[from:] {
		c.blurred = true
	}
}

func (w *walker) list(statements []*syntax.Stmt, at place) (end ending) {
	for _, statement := range statements {
		next := w.statement(statement, at)
		end = ending{end.out.then(next.out), next.proves}
		if !w.spend(len(end.out.text)) {
			return ending{}
		}
	}
	return end
}

func (w *walker) statement(statement *syntax.Stmt, at place) (end ending) {
	if statement == nil || !w.spend(stepWork) {
		return ending{}
	}
	first := len(w.commands)
	for _, redirect := range statement.Redirs {
		w.redirect(redirect, &at)
	}
	if statement.Background {
		at.scope = at.fork()
	}
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		end = w.call(statement, call, at)
	} else if statement.Cmd != nil {
		end = w.compound(statement.Cmd, at)
	} else if at.to != "" { // it empties the file
		end = w.add([]string{":"}, at)
	} else { // $(<file)
		end.out = at.in
	}
	if statement.Negated || statement.Background {
		w.blur(first)
		end.proves = nil
	}
	return end
}

func (w *walker) redirect(r *syntax.Redirect, at *place) {
	switch target := w.expand(r.Word, *at); r.Op {
	case syntax.RdrIn:
		if at.in = spelt(fileStream, target); target == "/dev/null" {
			at.in = stream{}
		}
	case syntax.WordHdoc:
		at.in = spelt(textStream, target)
	case syntax.Hdoc, syntax.DashHdoc:
		at.in = stream{}
		if r.Hdoc == nil {
			return
		}
		body := r.Hdoc.Lit()
		if w.source.at(r.Word) == target { // the delimiter is not quoted
			body = w.parts(r.Hdoc.Parts, "$`\\", *at)
		}
		at.in = spelt(textStream, body)
		w.source.hide(r.Hdoc, "<<") // a command that reads it as more than text shows it
	case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll:
		if (r.N == nil || r.N.Value == "1") && !strings.HasPrefix(target, "/dev/") {
			at.to = target
		}
	}
}

func (w *walker) compound(node syntax.Command, at place) ending {
	switch node := node.(type) {
	case *syntax.BinaryCmd:
		return w.binary(node, at)
	case *syntax.Block:
		return w.list(node.Stmts, at)
	case *syntax.Subshell:
		at.scope = at.fork()
		return w.list(node.Stmts, at)
	case *syntax.TimeClause:
		return w.statement(node.Stmt, at)
	case *syntax.FuncDecl:
		w.functions = append(w.functions, &function{FuncDecl: node, source: w.source})
	case *syntax.DeclClause:
		w.assign(node.Args, node.Variant.Value == "export", at)
	case *syntax.IfClause:
		var out stream
		for ; node != nil; node = node.Else {
			out = out.then(w.list(slices.Concat(node.Cond, node.Then), at).out)
		}
		return ending{out: out}
	case *syntax.WhileClause:
		at.repeats = true
		return ending{out: w.list(slices.Concat(node.Cond, node.Do), at).out}
	case *syntax.ForClause:
		return w.loop(node, at)
	default: // a case, a test or arithmetic
		w.inside(node, at)
		w.blur(w.blamable)
	}
	return ending{}
}

func (w *walker) binary(node *syntax.BinaryCmd, at place) ending {
	switch node.Op {
	case syntax.AndStmt:
		left := w.statement(node.X, at)
		at.needs = slices.Concat(at.needs, left.proves)
		right := w.statement(node.Y, at)
		w.spend(len(left.out.text))
		return ending{left.out.then(right.out), slices.Concat(left.proves, right.proves)}
	case syntax.OrStmt:
		left := w.statement(node.X, at)
		outer := w.blamable
		w.blamable = len(w.commands) // the right runs only if the left has failed
		at.scope = at.fork()
		w.statement(node.Y, at)
		w.blamable = outer
		return ending{out: left.out}
	default:
		at.in = w.statement(node.X, at.aside()).out
		at.scope = at.fork()
		return w.statement(node.Y, at)
	}
}

// loop walks the body once for each value, so that `for e in a b` runs the commands that a and b would.
func (w *walker) loop(node *syntax.ForClause, at place) (end ending) {
	each, ok := node.Loop.(*syntax.WordIter)
	if !ok || len(each.Items) == 0 {
		at.repeats = true
		return ending{out: w.list(node.Do, at).out}
	}
	for _, item := range each.Items {
		for _, value := range w.fields(item, at) {
			if !w.spend(stepWork + len(end.out.text)) {
				return ending{}
			}
			at.set(each.Name.Value, value, false)
			at.repeats = at.repeats || strings.ContainsAny(value, symbol+"*?{")
			end.out = end.out.then(w.list(node.Do, at).out)
		}
	}
	return end
}

func (w *walker) assign(assignments []*syntax.Assign, export bool, at place) {
	for _, a := range assignments {
		if a.Name == nil || !w.spend(stepWork) {
			continue
		}
		value := w.expand(a.Value, at)
		if a.Array != nil {
			value = symbol + w.source.at(a.Array) + w.inside(a.Array, at)
		}
		if a.Naked || a.Append {
			value = at.get(a.Name.Value).value + value
		}
		if w.spend(len(value)); a.Value != nil && !export && !at.get(a.Name.Value).exported {
			w.source.hide(a.Value, a.Name.Value) // it is seen where it is used
		}
		at.set(a.Name.Value, value, export)
	}
}
