package wire

import (
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
)

const maxToolName = 64

// NoArguments is the schema of a tool that has none.
var NoArguments = []byte(`{"type":"object","properties":{}}`)

// ChoiceModes are the names that OpenAI's wires have for the modes.
var ChoiceModes = []string{llm.ChoiceAuto: "auto", llm.ChoiceNone: "none", llm.ChoiceRequired: "required"}

func (p *Prompt) fitTools() {
	// Of the forms of tool_choice, only "this one" is known to every wire. The others become a shorter list.
	only := p.Choice.Only
	narrow := !p.Verbatim && len(only) > 0 && (len(only) > 1 || p.Choice.Mode != llm.ChoiceRequired)
	p.Choice.Only = nil

	tools := make([]llm.Tool, 0, len(p.Tools))
	for _, tool := range p.Tools {
		switch {
		case tool.Form == llm.Hosted && !p.Verbatim:
			p.LeaveOut("tool " + tool.Name)
		case !narrow || slices.Contains(only, tool.Name):
			tools = append(tools, p.fitTool(tool))
			if !narrow && slices.Contains(only, tool.Name) {
				p.Choice.Only = append(p.Choice.Only, p.targetName(tool.Name))
			}
		}
	}
	if p.Tools = tools; len(tools) == 0 {
		p.Choice = llm.Choice{}
	}
}

func (p *Prompt) fitTool(tool llm.Tool) llm.Tool {
	name, schema := p.targetName(tool.Name), tool.Schema
	if name != tool.Name {
		if p.Renamed == nil {
			p.Renamed = map[string]string{}
		}
		p.Renamed[name] = tool.Name
	}
	s := stripper{prompt: p}
	if p.has(quirk.NoRareKeywords) {
		if parsed, err := rawjson.Parse(schema); err == nil {
			if s.copy(parsed); s.stripped {
				schema = s.B
			}
		}
	}
	if p.Verbatim && tool.Source.Exists() && name == tool.Name && !s.stripped {
		return tool
	}
	fitted := llm.Tool{Name: name, Description: tool.Description, Schema: schema, Strict: tool.Strict}
	if schema == nil {
		fitted.Schema = NoArguments
	} else if tool.LooseRoot && (p.rules().PlainRoots || p.has(quirk.PlainRoots)) {
		p.plainRoot(&fitted)
	}
	if tool.Grammar {
		p.LeaveOut("the grammar of " + tool.Name + ", which is only described")
	}
	fitted.Extra = p.detach(&tool.Source, toolPart)
	return fitted
}

// targetName shortens a tool's name, or respells it, in the same way on every turn.
func (p *Prompt) targetName(name string) string {
	if p.Verbatim && !p.rules().RenameTools || p.has(quirk.NoTools) || isPlain(name, maxToolName) {
		return name
	}
	const suffix = 8
	stem := []byte(name[:min(len(name), maxToolName-suffix-1)])
	for i, c := range stem {
		if !isPlainByte(c) {
			stem[i] = '_'
		}
	}
	return string(stem) + "_" + digest(name, suffix)
}
