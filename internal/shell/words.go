package shell

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// symbol comes before an expansion whose value is not known, which keeps "$X" apart from '$X'.
const symbol = "\x01"

const home = symbol + "${HOME}"

func plain(text string) string { return strings.ReplaceAll(text, symbol, "") }

// A variable is one assignment. A scope only appends them, so a copy of it is a subshell.
type variable struct {
	name, value string
	exported    bool
}

// A scope is the state of one shell.
type scope struct {
	dir, previous string
	variables     []variable
}

func (s scope) fork() *scope {
	s.variables = slices.Clip(s.variables)
	return &s
}

func (s *scope) get(name string) variable {
	for _, v := range slices.Backward(s.variables) {
		if v.name == name {
			return v
		}
	}
	return variable{name: name, value: symbol + "${" + name + "}"}
}

func (s *scope) set(name, value string, export bool) {
	s.variables = append(s.variables, variable{name, value, export || s.get(name).exported})
}

// environment returns the exported variables that can change what a command does.
func (s *scope) environment() map[string]string {
	env := map[string]string{}
	for _, v := range s.variables {
		if v.exported && !slices.Contains(displayVariables, v.name) {
			env[v.name] = v.value
		}
	}
	return env
}

// fields expands a word. Only a variable that stands alone and unquoted is split.
func (w *walker) fields(word *syntax.Word, at place) []string {
	value := w.expand(word, at)
	_, isVariable := word.Parts[0].(*syntax.ParamExp)
	if (isVariable && len(word.Parts) == 1 || w.source.at(word) == `"$@"`) && !strings.Contains(value, symbol) {
		return strings.Fields(value)
	}
	return []string{value}
}

func (w *walker) expand(word *syntax.Word, at place) string {
	if word == nil {
		return ""
	}
	value := w.parts(word.Parts, "", at)
	if written := w.source.at(word); written == "~" || strings.HasPrefix(written, "~/") {
		return home + value[1:]
	}
	for _, dir := range here {
		value = strings.TrimPrefix(value, symbol+dir+"/")
	}
	return value
}

// parts expands the parts of a word, in which a backslash escapes those characters, or with "" any.
func (w *walker) parts(parts []syntax.WordPart, escapable string, at place) string {
	var b strings.Builder
	for _, part := range parts {
		var value string
		switch part := part.(type) {
		case *syntax.Lit:
			value = dropBackslashes(part.Value, escapable)
		case *syntax.SglQuoted:
			if value = part.Value; part.Dollar {
				value = unescape(value)
			}
		case *syntax.DblQuoted:
			value = w.parts(part.Parts, "$`\\\"", at)
		case *syntax.CmdSubst:
			value = w.list(part.Stmts, at.aside()).out.String()
		case *syntax.ProcSubst:
			value = symbol + "<(" + w.list(part.Stmts, at.aside()).out.String() + ")"
		default:
			written := w.source.at(part)
			if param, ok := part.(*syntax.ParamExp); ok && param.Param != nil && strings.Trim(written, "${}") == param.Param.Value {
				value = at.get(param.Param.Value).value
			} else {
				value = symbol + written + w.inside(part, at)
			}
		}
		if !w.spend(len(value)) {
			return symbol
		}
		b.WriteString(value)
	}
	return b.String()
}

// inside walks the words in a construct that is not evaluated, and returns the values that it may depend on.
func (w *walker) inside(construct syntax.Node, at place) (values string) {
	syntax.Walk(construct, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			if node.Param != nil {
				values += at.get(node.Param.Value).value
			}
		case *syntax.Stmt:
			w.statement(node, at.aside())
			return false
		}
		return w.spend(len(values))
	})
	return values
}

func dropBackslashes(text, escapable string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// unescape reads the escapes that $'…', printf and JavaScript share.
func unescape(text string) string {
	var b strings.Builder
	for text != "" {
		r, _, rest, err := strconv.UnquoteChar(text, 0)
		if err != nil && len(text) > 1 { // a character that stands for itself
			b.WriteByte(text[1])
			text = text[2:]
			continue
		} else if err != nil {
			break
		}
		b.WriteRune(r)
		text = rest
	}
	return b.String()
}

// quote is our own, and not the parser's, because IDs must outlast its versions.
func quote(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@,+%", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}
