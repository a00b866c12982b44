package responses

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

func (e *encoder) input() {
	e.Key("input").Array()
	for i := range e.prompt.Messages {
		message := &e.prompt.Messages[i]
		if kind := message.Source.Get("type"); message.Source.Exists() && (kind.Is("message") || !kind.Exists()) {
			e.Raw(message.Source.Raw())
		} else {
			e.blocks(message)
		}
	}
	e.EndArray()
}

// blocks writes an item for each block that is one, and a message for each run of the others.
func (e *encoder) blocks(message *llm.Message) {
	blocks := message.Blocks
	var parts, moved []*llm.Block
	for i := range blocks {
		block := &blocks[i]
		if !e.isItem(block) {
			parts = append(parts, block)
			continue
		}
		e.message(message, parts)
		parts = parts[:0]
		switch block.Kind {
		case llm.BlockCall:
			e.call(block)
		case llm.BlockResult:
			moved = append(moved, e.result(block)...)
		case llm.BlockReasoning:
			e.reasoningItem(block)
		default:
			e.copyItem(block.Source)
		}
	}
	e.message(message, append(moved, parts...))
}

// isItem reports whether a block stands in the input by itself. An unknown one does if it did in the client's.
func (e *encoder) isItem(block *llm.Block) bool {
	if block.Kind != llm.BlockOpaque {
		return block.Kind == llm.BlockCall || block.Kind == llm.BlockResult || block.Kind == llm.BlockReasoning
	}
	if input := e.prompt.Source.Get("input"); e.items == nil && input.Kind() == rawjson.KindArray {
		e.items = map[rawjson.Value]bool{}
		for item := range input.Items() {
			e.items[item] = true
		}
	}
	return e.items[block.Source]
}

func (e *encoder) copyItem(item rawjson.Value) {
	if kind := item.Get("type"); kind.Is("additional_tools") || kind.Is(forms[llm.Search].output) {
		e.group("", item)
	} else {
		e.Raw(item.Raw())
	}
}

func (e *encoder) call(block *llm.Block) {
	var tool *llm.Tool
	form, own := callForm(block.Source)
	if !own && e.prompt.Verbatim {
		tool = e.prompt.Tool(block.Name)
		form = formOf(tool)
	}
	if isBuiltin(form) && !e.answeredAsWritten(block.ID) { // such a result has parts that tsugi would have to make up
		tool, form, own = nil, llm.Function, false
	}
	if own {
		e.Raw(block.Source.Raw())
	} else {
		writeCall(e.Object(), tool, llm.Call{ID: block.ID, Name: block.Name, Arguments: block.Arguments})
		e.Raw(block.Extra).EndObject()
	}
	if form != llm.Function {
		e.called[block.ID] = form
	}
}

// answeredAsWritten reports whether a call's result goes out in the client's own words.
func (e *encoder) answeredAsWritten(id string) bool {
	if e.intact == nil {
		e.intact = map[string]bool{}
		for block := range e.prompt.Blocks {
			if block.Kind == llm.BlockResult {
				e.intact[block.ID] = block.Source.Exists()
			}
		}
	}
	return e.intact[id]
}

// result writes a result in the form of its call. It returns the media that must follow in a message instead.
func (e *encoder) result(block *llm.Block) (moved []*llm.Block) {
	form := e.called[block.ID]
	if isBuiltin(form) || block.Source.Get("type").Is(forms[form].output) {
		e.copyItem(block.Source)
		return nil
	}
	e.Object().Key("type").Str(forms[form].output).Key("call_id").Str(block.ID)
	switch {
	case form == llm.Search:
		e.Key("execution").Str("client").Key("status").Str("completed").Key("tools").Array().EndArray()
	case slices.ContainsFunc(block.Content, isNotText) && !e.prompt.Target.Quirks.Has(quirk.FunctionsOnly):
		if e.Key("output").Array(); block.IsError {
			e.part(llm.User, &llm.Block{Text: wire.ErrorPrefix})
		}
		for i := range block.Content {
			e.part(llm.User, &block.Content[i])
		}
		e.EndArray()
	default:
		e.Key("output").Text(wire.ResultText(block)...)
		for i := range block.Content {
			if isNotText(block.Content[i]) {
				moved = append(moved, &block.Content[i])
			}
		}
	}
	e.Raw(block.Extra).EndObject()
	return moved
}

func isNotText(block llm.Block) bool { return block.Kind != llm.BlockText }

func (e *encoder) reasoningItem(block *llm.Block) {
	if block.Source.Exists() {
		e.Raw(block.Source.Raw())
		return
	}
	e.Object().Key("type").Str("reasoning")
	if len(block.Signature) == 0 { // and so no id, which the backend would try to look up
		e.Key("summary").Array().EndArray().Key("content").Array()
		e.Object().Key("type").Str("reasoning_text").Key("text").Text(block.Text).EndObject()
		e.EndArray().EndObject()
		return
	}
	if block.ID != "" {
		e.Key("id").Str(block.ID)
	}
	e.Key("summary").Array()
	if len(block.Text) > 0 {
		e.Object().Key("type").Str("summary_text").Key("text").Text(block.Text).EndObject()
	}
	e.EndArray().Key("encrypted_content").Text(block.Signature).EndObject()
}

func (e *encoder) message(message *llm.Message, parts []*llm.Block) {
	start, role := len(e.B), message.Role
	e.Object().Key("type").Str("message").Key("role").Str(role.String()).Key("content").Array()
	empty := len(e.B)
	for _, part := range parts {
		e.part(role, part)
	}
	if len(e.B) == empty {
		e.B = e.B[:start]
		return
	}
	e.EndArray().Raw(message.Extra).EndObject()
}

func (e *encoder) part(role llm.Role, block *llm.Block) {
	switch media := block.Media; {
	case block.Source.Exists():
		e.Raw(block.Source.Raw())
	case block.Kind == llm.BlockText && role == llm.Assistant:
		e.Object().Key("type").Str("output_text").Key("text").Text(block.Text)
		e.Key("annotations").Array().EndArray().EndObject()
	case block.Kind == llm.BlockText:
		e.Object().Key("type").Str("input_text").Key("text").Text(block.Text).EndObject()
	case media == nil || role == llm.Assistant:
		e.prompt.LeaveOut(cmp.Or(block.Name, block.Kind.String()) + " from the " + role.String())
	case block.Kind == llm.BlockImage:
		e.Object().Key("type").Str("input_image").Key("image_url").Text(wire.MediaURL(media)...)
		e.Key("detail").Str(cmp.Or(media.Detail, "auto")).EndObject()
	case block.Kind == llm.BlockAudio && media.Data == nil:
		e.Object().Key("type").Str("input_audio").Key("audio_url").Text(media.URL).EndObject()
	case block.Kind == llm.BlockAudio:
		wire.WriteAudio(e.Object().Key("type").Str("input_audio").Key("input_audio"), media).EndObject()
	case media.Data == nil:
		e.Object().Key("type").Str("input_file").Key("file_url").Text(media.URL).EndObject()
	default:
		e.Object().Key("type").Str("input_file").Key("filename").Str(cmp.Or(media.Name, "document.pdf"))
		e.Key("file_data").Text(wire.MediaURL(media)...).EndObject()
	}
}
