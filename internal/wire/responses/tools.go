package responses

import (
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// forms names the items that carry a call of each form of tool, and its result.
var forms = [...]struct{ call, output, idPrefix string }{
	llm.Function: {"function_call", "function_call_output", "fc_"},
	llm.Freeform: {"custom_tool_call", "custom_tool_call_output", "ctc_"},
	llm.Search:   {"tool_search_call", "tool_search_output", "tsc_"},
	shell:        {"shell_call", "shell_call_output", "sh_"},
	localShell:   {"local_shell_call", "local_shell_call_output", "lsh_"},
	applyPatch:   {"apply_patch_call", "apply_patch_call_output", "apc_"},
	computer:     {"computer_call", "computer_call_output", "cu_"},
}

// callForm reports whether an item is a call that the client runs, and of which form.
func callForm(item rawjson.Value) (llm.ToolForm, bool) {
	kind := item.Get("type")
	for form := range forms {
		if llm.ToolForm(form) != llm.Hosted && kind.Is(forms[form].call) {
			return llm.ToolForm(form), !item.Get("execution").Is("server") && !inContainer(item)
		}
	}
	return 0, false
}

const (
	searchName       = "tool_search" // this wire gives the tool no name
	defaultNamespace = "functions"   // the one that tools outside any namespace are in
)

// A toolKey is how this wire tells tools apart.
type toolKey struct {
	namespace, name string
	form            llm.ToolForm
}

func newKey(namespace, name string, form llm.ToolForm) toolKey {
	if namespace == defaultNamespace {
		namespace = ""
	}
	if form == llm.Search {
		name = searchName
	} else if isBuiltin(form) {
		name = builtins[form].name
	}
	return toolKey{namespace, name, form}
}

// keyOf identifies a tool by its definition, or by the reference to it in tool_choice.
func keyOf(namespace string, tool rawjson.Value) toolKey {
	switch kind := tool.Need("type").Str(); {
	case kind == "function":
		return newKey(namespace, needName(tool), llm.Function)
	case kind == "custom":
		return newKey(namespace, needName(tool), llm.Freeform)
	case kind == searchName && tool.Get("execution").Is("client"):
		return newKey(namespace, "", llm.Search)
	case kind == "mcp":
		return newKey(kind, tool.Get("server_label").Str(), llm.Hosted)
	default:
		if form, ok := builtinOf(tool); ok {
			return newKey(namespace, "", form)
		}
		return newKey(namespace, kind, llm.Hosted)
	}
}

func needName(v rawjson.Value) string {
	name := v.Need("name")
	if name.Is("") {
		name.Fail("must not be empty")
	}
	return name.Str()
}

// flat joins namespace and name as Claude Code does, so that one pattern in a policy fits an MCP tool of either agent.
func (k toolKey) flat() string {
	if k.namespace == "" {
		return k.name
	}
	return strings.TrimSuffix(k.namespace, "__") + "__" + k.name
}

// A catalog finds the tools that a client of this wire declared.
type catalog struct {
	tools  []llm.Tool
	index  map[toolKey]int
	taken  map[string]bool
	hosted map[string]bool // the ids of past calls that the provider ran
}

// catalogOf returns the tools that a backend is given as the client wrote them.
func catalogOf(prompt *wire.Prompt) *catalog {
	c := &catalog{tools: prompt.Tools, index: map[toolKey]int{}}
	for i := range prompt.Tools {
		if tool := &prompt.Tools[i]; tool.Source.Exists() {
			c.index[keyOf(tool.Namespace, tool.Source)] = i
		}
	}
	return c
}

// name returns the one name by which the rest of tsugi knows a tool, declared or not.
func (c *catalog) name(key toolKey) string {
	if i, ok := c.index[key]; ok {
		return c.tools[i].Name
	}
	return key.flat()
}

// declare adds a list of definitions, and returns their names. Those that came in an item are never deferred.
func (c *catalog) declare(list rawjson.Value, loaded bool) (names []string) {
	for entry := range list.Items() {
		if !entry.Get("type").Is("namespace") {
			names = append(names, c.add("", entry, loaded).Name)
			continue
		}
		namespace, about := needName(entry), entry.Get("description").Text()
		for definition := range entry.Need("tools").Items() {
			tool := c.add(namespace, definition, loaded)
			if len(about) > 0 { // other wires have no place for it, so the first tool says it
				tool.Description = slices.Concat(tool.Description, rawjson.Escape("\n\nAbout "+namespace+": "), about)
				about = nil
			}
			names = append(names, tool.Name)
		}
	}
	return names
}

// add gives a tool a name of its own. One that is declared again keeps its name and its place.
func (c *catalog) add(namespace string, definition rawjson.Value, loaded bool) *llm.Tool {
	if !definition.Exists() {
		definition.Fail("must be an object")
	}
	key := keyOf(namespace, definition)
	i, known := c.index[key]
	if !known {
		name := key.flat()
		for n := len(c.tools); c.taken[name]; n++ {
			name = key.flat() + "_" + strconv.Itoa(n)
		}
		i = len(c.tools)
		c.index[key], c.taken[name], c.tools = i, true, append(c.tools, llm.Tool{Name: name})
	}
	tool := &c.tools[i]
	tool.Namespace, tool.Form, tool.Source = namespace, key.form, definition
	if isBuiltin(key.form) {
		builtins[key.form].describe(tool)
	}
	if key.form >= llm.Hosted {
		return tool
	}
	tool.Description = definition.Get("description").Text()
	tool.Schema, tool.LooseRoot = wire.ToolSchema(definition.Get("parameters"))
	tool.Strict = definition.Get("strict").Bool()
	tool.Deferred = definition.Get("defer_loading").Bool() && !loaded
	if key.form == llm.Freeform {
		wire.DescribeFreeform(tool, definition.Get("format"))
	}
	return tool
}

// freeformInput is the reverse of wire.FreeformArguments. Arguments of any other shape are given as they are, for the
// client to refuse.
func freeformInput(arguments []byte) rawjson.String {
	if v, err := rawjson.Parse(arguments); err == nil && v.Get("input").Kind() == rawjson.KindString {
		return v.Get("input").Text()
	}
	return rawjson.Escape(arguments)
}

// choice reads tool_choice.
func (c *catalog) choice(v rawjson.Value) (choice llm.Choice) {
	mode := v
	if v.Kind() == rawjson.KindObject {
		if !v.Get("type").Is("allowed_tools") {
			return llm.Choice{Mode: llm.ChoiceRequired, Only: []string{c.chosen(v)}}
		}
		choice.Only = wire.List(v.Need("tools"), c.chosen)
		if choice.Only == nil {
			return llm.Choice{Mode: llm.ChoiceNone}
		}
		mode = v.Get("mode")
	}
	if i := slices.IndexFunc(wire.ChoiceModes, mode.Is); i >= 0 {
		choice.Mode = llm.ChoiceMode(i)
	} else if mode.Exists() {
		mode.Fail("must be auto, none or required")
	}
	return choice
}

func (c *catalog) chosen(reference rawjson.Value) string {
	return c.name(keyOf(reference.Get("namespace").Str(), reference))
}

// formOf returns the form in which a tool is called. It is that of a function for any that has no definition to go by.
func formOf(tool *llm.Tool) llm.ToolForm {
	if tool == nil || !tool.Source.Exists() {
		return llm.Function
	}
	if form := keyOf(tool.Namespace, tool.Source).form; form != llm.Hosted {
		return form
	}
	return llm.Function
}

// writeToolName writes the members that name a tool, in a call or in tool_choice.
func writeToolName(w *rawjson.Writer, tool *llm.Tool, name string) {
	if tool == nil || !tool.Source.Get("name").Exists() {
		w.Key("name").Str(name)
		return
	}
	w.Key("name").Raw(tool.Source.Get("name").Raw())
	if tool.Namespace != "" {
		w.Key("namespace").Str(tool.Namespace)
	}
}

// writeCall writes the members of a call's item. The tool is nil if it is not declared.
func writeCall(w *rawjson.Writer, tool *llm.Tool, call llm.Call) {
	form := formOf(tool)
	w.Key("type").Str(forms[form].call).Key("call_id").Str(call.ID)
	switch form {
	case llm.Search:
		w.Key("execution").Str("client").Key("arguments")
		if len(call.Arguments) == 0 {
			w.Object().EndObject()
		}
		w.Raw(call.Arguments)
	case llm.Freeform:
		writeToolName(w, tool, call.Name)
		w.Key("input").Text(freeformInput(call.Arguments))
	case llm.Function:
		writeToolName(w, tool, call.Name)
		w.Key("arguments").Quote(call.Arguments)
	default:
		builtins[form].writeArguments(w, call.Arguments)
	}
}
