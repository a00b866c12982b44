package effect

import (
	"fmt"
	"maps"
	"slices"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/run"
	"tsugi/internal/schema"
	"tsugi/internal/shell"
)

// identify names an effect by its tool and arguments, however they are spelt. Stores keep the result, so it must not
// change between releases.
func identify(rule *config.Effect, tool string, arguments rawjson.Value) string {
	return digest(tool, identifying(rule, arguments))
}

// identifying returns the arguments that tell a rule's effects apart.
func identifying(rule *config.Effect, arguments rawjson.Value) map[string]rawjson.Value {
	named := arguments.Map()
	if rule.KeyArgument != "" {
		delete(named, rule.KeyArgument)
	}
	if selects(rule, arguments) {
		maps.DeleteFunc(named, func(name string, _ rawjson.Value) bool { return !slices.Contains(rule.Identity, name) })
	}
	return named
}

// selects reports whether a rule's `identity` applies. A call that has none of those arguments would otherwise be the same
// effect as every other such call.
func selects(rule *config.Effect, arguments rawjson.Value) bool {
	return slices.ContainsFunc(rule.Identity, func(name string) bool { return name != rule.KeyArgument && arguments.Get(name).Exists() })
}

// incidental are the arguments of agents' shells that say how a command is run or shown, or that its ID has taken in.
var incidental = []string{
	"command", "cmd", "input", "workdir", "working_directory", "env", "type", "user", "shell", "login", "tty", "description",
	"timeout", "timeout_ms", "yield_time_ms", "max_output_tokens", "run_in_background", "dangerouslyDisableSandbox",
	"sandbox_permissions", "additional_permissions", "with_escalated_permissions", "justification", "prefix_rule",
}

// identifyCommand names an effect of the shell, alike under every agent and in every directory. A program's own shell may declare more that
// tells commands apart, such as a host.
func (m *match) identifyCommand(tool *llm.Tool) string {
	named := identifying(m.rule, m.arguments)
	byCommand := slices.ContainsFunc(m.rule.Identity, shell.IsCommandArgument)
	if !byCommand && selects(m.rule, m.arguments) {
		return digest(m.tool, named)
	}
	maps.DeleteFunc(named, func(name string, _ rawjson.Value) bool {
		return slices.Contains(incidental, name) || byCommand && !slices.Contains(m.rule.Identity, name) ||
			tool != nil && !schema.Load(tool.Schema).Expects(name)
	})
	return digest("$ "+m.command.Spelling, named)
}

// RulesID names all that decides identities. An effect from under other rules cannot be looked up by its identity.
func (r Request) RulesID() string {
	var parts []string
	for _, rule := range r.Rules {
		parts = append(parts, fmt.Sprintf("%q %q %q %q %q", rule.Tools, rule.Builtin, rule.When, rule.Identity, rule.KeyArgument))
	}
	return shortDigest(parts...)
}

// rulesFor is RulesID for the rules of one tool.
func (r Request) rulesFor(tool string) string {
	r.Rules = slices.DeleteFunc(slices.Clone(r.Rules), func(rule *config.Effect) bool { return !covers(rule, tool) })
	return r.RulesID()
}

// reindex notes the effects whose identities the edits of the rules have left as they were.
func (l *Ledger) reindex(req Request) {
	all, byTool := req.RulesID(), map[string]string{}
	for _, e := range l.Effects {
		if byTool[e.Tool] == "" {
			byTool[e.Tool] = req.rulesFor(e.Tool)
		}
		if e.Rules == byTool[e.Tool] && !e.Ended {
			e.Indexed = all
		}
	}
}

func (e *Effect) is(m *match) bool {
	return e.Identity == m.identity && (e.Fields == nil || e.Dir.Same(m.dir()))
}

// among returns the match that is this effect, or nil.
func (e *Effect) among(req Request, found []*match) *match {
	i := slices.IndexFunc(found, e.is)
	if i < 0 && found != nil && e.Rules != req.rulesFor(e.Tool) {
		i = slices.IndexFunc(found, func(m *match) bool { return e.wouldBe(req, m) })
	}
	if i < 0 {
		return nil
	}
	return found[i]
}

// wouldBe reports whether an effect from under other rules is a match's under these.
func (e *Effect) wouldBe(req Request, m *match) bool {
	if e.Fields == nil { // a store of format 1 has its arguments at best, and took the shell for any other tool
		byCommand := &config.Effect{Identity: []string{"command", "cmd"}}
		return e.Identity == identify(m.rule, m.tool, m.arguments) || m.script != nil && e.Identity == identify(byCommand, m.tool, m.arguments) ||
			slices.ContainsFunc(req.find(llm.Call{Name: e.Tool, Arguments: []byte(e.Arguments)}), func(was *match) bool {
				return was.identity == m.identity && was.command.ID == m.command.ID
			})
	}
	was, is := e.Fields, m.fields(e.ID)
	names := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is)))
	if selects(m.rule, m.arguments) && m.script == nil {
		names = []string{fieldName("")}
		for _, name := range m.rule.Identity {
			names = append(names, fieldName(name))
		}
	}
	return !slices.ContainsFunc(names, func(name string) bool { return was[name] != is[name] && was[name] != anyKey && is[name] != anyKey })
}

// anyKey stands for the value of a key, which tells no calls apart.
const anyKey = "key"

// fields returns a hash of the tool and of each argument, by a hash of its name. For the shell that is its whole script.
func (m *match) fields(salt string) map[string]string {
	if m.script != nil {
		return map[string]string{fieldName(""): shortDigest(salt, m.script.Find(nil)[0].ID)}
	}
	fields := map[string]string{fieldName(""): shortDigest(salt, m.tool)}
	for name, value := range m.arguments.Map() {
		if value.Exists() {
			fields[fieldName(name)] = digest(salt, map[string]rawjson.Value{name: value})[:12]
		}
	}
	if m.rule.KeyArgument != "" {
		fields[fieldName(m.rule.KeyArgument)] = anyKey
	}
	return fields
}

func fieldName(argument string) string { return run.Digest(argument)[:6] }

func shortDigest(parts ...string) string { return run.Digest(parts...)[:12] }

func digest(of string, named map[string]rawjson.Value) string {
	var w rawjson.Writer
	writeMembers(&w, named)
	return run.Digest(of, string(w.B))
}

// writeMembers leaves out nulls: one model omits an optional argument where another writes null.
func writeMembers(w *rawjson.Writer, named map[string]rawjson.Value) {
	w.Object()
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if value := named[name]; value.Exists() {
			writeCanonical(w.Name(rawjson.Escape(name)), value)
		}
	}
	w.EndObject()
}

func writeCanonical(w *rawjson.Writer, value rawjson.Value) {
	switch value.Kind() {
	case rawjson.KindObject:
		writeMembers(w, value.Map())
	case rawjson.KindArray:
		w.Array()
		for item := range value.Items() {
			writeCanonical(w, item)
		}
		w.EndArray()
	case rawjson.KindString:
		w.Str(value.Str())
	case rawjson.KindNumber:
		w.Raw([]byte(value.CanonicalNumber()))
	default:
		w.Compact(value)
	}
}
