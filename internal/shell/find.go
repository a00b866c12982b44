package shell

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// A Match is a command that a rule names.
type Match struct {
	Command
	Before []string // the part of its script's Work that comes before it

	script *Script
	runs   []*command // the script may have it more than once
}

// Find returns the commands that a user's pattern names, each once. A nil pattern names the script as a whole.
//
// The pattern sees each command by itself, unquoted and unwrapped, and also the script as it is written. In neither
// does it see what is mere text, unless it names the command that takes that text.
func (s *Script) Find(pattern *regexp.Regexp) []Match {
	if pattern == nil {
		return []Match{s.whole()}
	}
	names := namer(pattern)
	named := map[*command]bool{}
	for _, c := range s.commands {
		named[c] = c.fits(pattern, names(c.verb))
	}
	for _, source := range s.sources {
		for _, found := range pattern.FindAllIndex(source.without(names), maxCommands) {
			source.name(span{found[0], found[1]}, named)
		}
	}
	// Beside a command that changes something, one that only looks is not what the pattern is about.
	changes := slices.ContainsFunc(s.commands, func(c *command) bool { return named[c] && c.changes })
	return s.matches(func(c *command) bool { return named[c] && (c.changes || !changes) })
}

// namer returns a function that reports whether the pattern has a word in it.
func namer(pattern *regexp.Regexp) func(word string) bool {
	text := strings.NewReplacer(`\b`, " ", `\s`, " ", `\A`, " ", "<<", " << ").Replace(pattern.String())
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' && r != '<' })
	return func(word string) bool { return slices.Contains(words, word) }
}

func (c *command) fits(pattern *regexp.Regexp, withText bool) bool {
	if settings.has(c.words) && !c.unparsed {
		return false // where it is written, it counts for the command that follows
	}
	var seen []string
	for i, word := range c.words {
		if c.unparsed || withText || !c.isText[i] {
			seen = append(seen, word)
		}
	}
	for len(seen) > 3 && seen[0] == "git" && seen[1] == "-c" {
		seen = append(seen[:1], seen[3:]...)
	}
	line := plain(strings.Join(seen, " "))
	if c.to != "" {
		line += " > " + c.to
	}
	return pattern.MatchString(line) || c.dir != "" && c.changes && pathFits(pattern, plain(c.dir), line) ||
		c.in.shown != "" && (withText || c.verb == "") && pattern.MatchString(line+" "+plain(c.in.shown))
}

// pathFits reports whether a pattern names a program by its path, as scripts/release does after `cd scripts`.
func pathFits(pattern *regexp.Regexp, dir, line string) bool {
	found := pattern.FindStringIndex(dir + "/" + line)
	return found != nil && found[0] < len(dir) && found[1] > len(dir)+1 && strings.Contains(pattern.String(), "/")
}

// Alone reports whether the script does nothing else than run the command, and show what comes of it.
func (m Match) Alone() bool {
	return !slices.ContainsFunc(m.script.commands, func(c *command) bool { return !slices.Contains(m.runs, c) && c.acts() })
}

func (s *Script) matches(named func(*command) bool) (matches []Match) {
	var before []string
	for _, c := range s.commands {
		id := c.id(s.folders)
		if i := slices.IndexFunc(matches, func(m Match) bool { return m.ID == id }); i >= 0 {
			matches[i].runs = append(matches[i].runs, c)
		} else if named(c) {
			matches = append(matches, Match{c.public(s.folders), slices.Clip(before), s, []*command{c}})
		}
		if c.isWork() {
			before = append(before, id)
		}
	}
	return matches
}

// whole returns the script as one command: those that change something, or if none does, all of them.
func (s *Script) whole() Match {
	commands := changing(s.commands)
	if len(commands) == 0 {
		commands = s.commands
	}
	if len(commands) == 1 {
		return Match{commands[0].public(s.folders), nil, s, commands}
	}
	var ids, lines []string
	for _, c := range commands {
		ids, lines = append(ids, c.id(s.folders)), append(lines, c.line())
	}
	id := strings.Join(ids, "; ")
	return Match{Command{id, strings.Join(lines, "; "), id, Dir{".", s.folders.first}}, nil, s, commands[len(commands)-1:]}
}

func changing(commands []*command) []*command {
	return slices.DeleteFunc(slices.Clone(commands), func(c *command) bool { return !c.changes })
}

// A source is a script as it is written. One that it hands to another shell is a source too.
type source struct {
	text     string
	steps    []step
	passages []passage
}

type span struct{ start, end int }

// A step is a simple command in a source, and what it runs.
type step struct {
	span
	commands []*command
}

// A passage is mere text, to the command that has that verb.
type passage struct {
	span
	verb string
}

func (s *source) span(node syntax.Node) span {
	end := min(int(node.End().Offset()), len(s.text))
	return span{min(int(node.Pos().Offset()), end), end}
}

func (s *source) at(node syntax.Node) string {
	at := s.span(node)
	return s.text[at.start:at.end]
}

func (s *source) hide(node syntax.Node, verb string) {
	s.passages = append(s.passages, passage{s.span(node), verb})
}

func (s *source) note(statement *syntax.Stmt, commands []*command) {
	at := s.span(statement.Cmd)
	for _, r := range statement.Redirs { // the body of a here-document may lie beyond other commands
		at = span{min(at.start, s.span(r).start), max(at.end, s.span(r.Word).end)}
	}
	if len(commands) > 0 {
		s.steps = append(s.steps, step{at, slices.Clone(commands)})
	}
}

// without returns the text with the passages blanked, but for those whose verb is named.
func (s *source) without(names func(verb string) bool) []byte {
	text := []byte(s.text)
	for _, p := range s.passages {
		if !names(p.verb) {
			copy(text[p.start:], bytes.Repeat([]byte{0}, p.end-p.start))
		}
	}
	return text
}

// name picks the command that a pattern means when it fits there: the last that it touches and that changes something.
// If it touches only a setting, such as a cd or a variable, it means the next such command.
func (s *source) name(found span, named map[*command]bool) {
	var touched, later []*command
	for _, step := range s.steps {
		if step.start >= found.end {
			later = append(later, step.commands...)
		} else if step.end > found.start {
			touched = append(touched, step.commands...)
		}
	}
	if slices.ContainsFunc(touched, func(c *command) bool { return named[c] && c.changes }) {
		return
	}
	if changes := changing(touched); len(changes) > 0 {
		named[changes[len(changes)-1]] = true
	} else if i := slices.IndexFunc(touched, func(c *command) bool { return !settings.has(c.words) }); i >= 0 {
		named[touched[i]] = true
	} else if changes := changing(later); len(changes) > 0 {
		named[changes[0]] = true
	}
}
