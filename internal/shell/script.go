package shell

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// A Script is what one call of a shell tool runs.
type Script struct {
	commands []*command // in the order in which they run
	sources  []*source
	folders  Folders
	outcome  func(result string, isError bool) outcome
}

// A Command is one run of a program.
type Command struct {
	// ID is the same for every spelling of the command, and differs when it would do something else. Stores keep its
	// hash, so it must not change between releases.
	ID   string
	Line string // for a reader

	// To compare the commands of agents that began in different folders, the ID is also given in its two parts.
	Spelling string
	Dir      Dir
}

// A Dir is where a command runs.
type Dir struct {
	Relative string `json:"relative"`           // to where its agent began
	Absolute string `json:"absolute,omitempty"` // if that is known
}

// Same reports whether two commands run in one place, as far as is known.
func (d Dir) Same(other Dir) bool {
	if d.Absolute != "" && other.Absolute != "" {
		return d.Absolute == other.Absolute
	}
	return d.Relative == other.Relative
}

func (c *command) public(folders Folders) Command {
	dir := folders.enter(c.dir)
	public := Command{c.id(folders), c.line(), c.spelling(dir), Dir{Relative: within(folders.first, dir)}}
	if path.IsAbs(dir) {
		public.Dir.Absolute = dir
	}
	return public
}

// A command is what is known of one run of a program.
type command struct {
	words []string // the program, without what only wraps it, and its arguments
	dir   string
	env   map[string]string
	in    stream
	to    string // where its output goes, if that is all that it does

	changes  bool   // it can change something
	unparsed bool   // it stands for a whole text that could not be read
	verb     string // the word after which some arguments are mere text, such as echo or commit
	isText   []bool // which of the words are

	needs   []*command // it runs only if these succeeded
	proven  bool       // it succeeded if the script did
	blurred bool       // the script may fail though it succeeded
	repeats bool       // it may run several times
}

func (c *command) program() string { return path.Base(c.words[0]) }

func (c *command) line() string {
	if c.unparsed {
		return strings.Join(c.words, " ")
	}
	return plain(quoteAll(c.words))
}

// A stream is what a command reads or prints.
type stream struct {
	kind  streamKind
	text  string
	shown string // the part that the script spells out, which patterns see
}

type streamKind uint8

const (
	noStream     streamKind = iota
	textStream              // the text itself
	fileStream              // the name of a file
	outputStream            // a symbol for what other commands print
)

func spelt(kind streamKind, text string) stream { return stream{kind, text, text} }

// String returns the stream as part of a word. A last line break makes no difference.
func (s stream) String() string {
	if s.kind == fileStream {
		return symbol + "$(<" + quote(s.text) + ")"
	}
	return strings.TrimRight(s.text, "\n")
}

func (s stream) then(next stream) stream {
	switch {
	case s.kind == noStream:
		return next
	case next.kind == noStream:
		return s
	case s.kind == textStream && next.kind == textStream:
		return spelt(textStream, s.text+next.text)
	}
	return stream{outputStream, s.String() + "\n" + next.String(), s.shown + next.shown}
}

// IDs returns the ID of each command.
func (s *Script) IDs() (ids []string) {
	for _, c := range s.commands {
		ids = append(ids, c.id(s.folders))
	}
	return ids
}

// Work returns the IDs of the commands that can make a later effect another one.
func (s *Script) Work() (ids []string) {
	for _, c := range s.commands {
		if c.isWork() {
			ids = append(ids, c.id(s.folders))
		}
	}
	return ids
}

// id spells the command in one way. Its directory is given from where the agent began, which not every request states.
func (c *command) id(folders Folders) string {
	dir := folders.enter(c.dir)
	if inner := within(folders.first, dir); inner != "." {
		return "cd " + quote(inner) + " && " + c.spelling(dir)
	}
	return c.spelling(dir)
}

func (c *command) spelling(dir string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		parts = append(parts, name+"="+quote(c.env[name]))
	}
	words := c.words
	if words[0] == "curl" {
		words = curl.spell(words)
	}
	for _, word := range words {
		if !among(displayOptions[words[0]], word) {
			parts = append(parts, quote(within(dir, word)))
		}
	}
	if input := c.in.String(); input != "" {
		parts = append(parts, "<<<", quote(input))
	}
	if c.to != "" {
		parts = append(parts, ">", quote(within(dir, c.to)))
	}
	return strings.Join(parts, " ")
}
