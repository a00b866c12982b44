package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/bench"
)

// files maps paths to contents.
type files map[string]string

// A workspace is a task's files, in memory. Nothing that a model writes is executed, or reaches the disk.
type workspace struct {
	task  *task
	files files
}

// toolArguments has the parameters of every tool. All are strings.
type toolArguments map[string]string

// A tool is one that the agent offers. It requires all its parameters.
type tool struct {
	name, description string
	parameters        []string
	run               func(*workspace, toolArguments) (string, error)
}

var tools = []tool{
	{"read_file", "Read a file.", []string{"path"}, (*workspace).read},
	{"write_file", "Create or overwrite a file.", []string{"path", "content"}, (*workspace).write},
	{"edit_file", "Replace old_text with new_text in a file.", []string{"path", "old_text", "new_text"}, (*workspace).edit},
	{"list_files", "List all files.", nil, (*workspace).list},
	{"search", "Find the lines that contain a text, in all files.", []string{"text"}, (*workspace).search},
	{"delete_file", "Delete a file.", []string{"path"}, (*workspace).delete},
	{"run_tests", "Run the tests.", nil, (*workspace).test},
}

func declaredTools() (declared []bench.Function) {
	for _, t := range tools {
		var properties, required []string
		for _, name := range t.parameters {
			properties, required = append(properties, `"`+name+`":{"type":"string"}`), append(required, `"`+name+`"`)
		}
		schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s]}`,
			strings.Join(properties, ","), strings.Join(required, ","))
		declared = append(declared, bench.Function{Name: t.name, Description: t.description, Parameters: jsontext.Value(schema)})
	}
	return declared
}

// call returns a call's result. As a plain agent does, it mends nothing, and tells the model what was wrong.
func (w *workspace) call(call bench.Function) string {
	i := slices.IndexFunc(tools, func(t tool) bool { return t.name == call.Name })
	if i < 0 {
		return fmt.Sprintf("Error: there is no tool %q.", call.Name)
	}
	var given map[string]jsontext.Value
	if json.Unmarshal([]byte(cmp.Or(call.Arguments, "{}")), &given) != nil {
		return "Error: the arguments are not a JSON object."
	}
	arguments := toolArguments{}
	for _, name := range tools[i].parameters {
		var value string
		if given[name].Kind() != '"' || json.Unmarshal(given[name], &value) != nil {
			return fmt.Sprintf("Error: %s needs the string argument %q.", call.Name, name)
		}
		arguments[name] = value
	}
	result, err := tools[i].run(w, arguments)
	if err != nil {
		return fmt.Sprintf("Error: %s.", err)
	}
	return result
}

// path takes a.txt, ./a.txt and /a.txt for one file.
func (a toolArguments) path() string { return path.Clean("/" + a["path"])[1:] }

func (w *workspace) paths() []string { return slices.Sorted(maps.Keys(w.files)) }

func (w *workspace) read(a toolArguments) (string, error) {
	content, ok := w.files[a.path()]
	if !ok {
		return "", fmt.Errorf("there is no file %q", a["path"])
	}
	return content, nil
}

func (w *workspace) write(a toolArguments) (string, error) {
	if a.path() == "" {
		return "", fmt.Errorf("%q is not the name of a file", a["path"])
	}
	w.files[a.path()] = a["content"]
	return "Wrote " + a.path() + ".", nil
}

func (w *workspace) edit(a toolArguments) (string, error) {
	content, err := w.read(a)
	if err != nil {
		return "", err
	}
	if n := strings.Count(content, a["old_text"]); n != 1 {
		return "", fmt.Errorf("old_text must occur once in %s, and occurs %d times; read the file first", a.path(), n)
	}
	w.files[a.path()] = strings.Replace(content, a["old_text"], a["new_text"], 1)
	return "Edited " + a.path() + ".", nil
}

func (w *workspace) list(toolArguments) (string, error) {
	return cmp.Or(strings.Join(w.paths(), "\n"), "There are no files."), nil
}

func (w *workspace) search(a toolArguments) (string, error) {
	var found []string
	for _, name := range w.paths() {
		for line := range strings.Lines(w.files[name]) {
			if strings.Contains(strings.ToLower(line), strings.ToLower(a["text"])) {
				found = append(found, name+": "+strings.TrimSpace(line))
			}
		}
	}
	return cmp.Or(strings.Join(found, "\n"), "No line contains that text."), nil
}

func (w *workspace) delete(a toolArguments) (string, error) {
	if _, err := w.read(a); err != nil {
		return "", err
	}
	delete(w.files, a.path())
	return "Deleted " + a.path() + ".", nil
}

// test passes once the files are as the task wants them.
func (w *workspace) test(toolArguments) (string, error) {
	if w.task.failure != "" && w.wrongFile() != "" {
		return "FAIL: " + w.task.failure, nil
	}
	return "All tests pass.", nil
}
