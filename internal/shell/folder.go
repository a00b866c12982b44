package shell

import (
	"bytes"
	"cmp"
	"path"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// Folders is where an agent says that it works.
type Folders struct {
	first  string
	latest string // Claude Code's shell stays where a cd has left it
}

const claudeLabel = "Primary working directory: "

// Folder returns the working folders that the agent states in a request.
func Folder(req *llm.Request) (f Folders) {
	labels := []string{"<cwd>", claudeLabel, "Working directory: "}
	f.first = folderIn(req.System, labels...)
	for i := 0; f.first == "" && i < len(req.Messages) && req.Messages[i].Role != llm.Assistant; i++ {
		f.first = folderIn(req.Messages[i].Blocks, labels...)
	}
	for i := len(req.Messages) - 1; f.first != "" && f.latest == "" && i >= 0; i-- {
		if req.Messages[i].Role != llm.Assistant {
			f.latest = folderIn(req.Messages[i].Blocks, claudeLabel)
		}
	}
	return f
}

func folderIn(blocks []llm.Block, labels ...string) string {
	for i := range blocks {
		for _, label := range labels {
			if _, rest, ok := bytes.Cut(blocks[i].Text, []byte(label+"/")); ok {
				line, _, _ := strings.Cut(rawjson.String(rest).Decode(), "\n")
				line, _, _ = strings.Cut(line, "</cwd>")
				line, _, _ = strings.Cut(line, " (was /")
				return path.Clean("/" + line)
			}
		}
	}
	return ""
}

// In returns the script as run there, so that all paths to one place are the same. Nil stays nil.
func (s *Script) In(folders Folders) *Script {
	if s == nil {
		return nil
	}
	placed := *s
	placed.folders = folders
	return &placed
}

// enter returns where a script's `cd to` leads. A model that repeats the cd which brought it here means here.
func (f Folders) enter(to string) string {
	if dir := enter(f.first, to); dir == f.latest {
		return dir
	}
	return enter(cmp.Or(f.latest, f.first), to)
}

// enter returns where `cd to` leads from dir.
func enter(dir, to string) string {
	if begins(to, "/", symbol) {
		return path.Clean(to)
	}
	return path.Clean(path.Join(dir, to))
}

// within returns a path as seen from dir, if it lies there. Any other word stays as it is.
func within(dir, word string) string {
	if !path.IsAbs(dir) {
		return word
	}
	if word == dir {
		return "."
	}
	return cmp.Or(strings.TrimPrefix(word, dir+"/"), word)
}
