package ollama

import (
	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

func (e *encoder) messages() {
	e.Key("messages").Array()
	e.message(llm.System, e.prompt.System)
	called := map[string]string{} // the tool of each call: templates know a result by that, and not by its id
	for _, message := range e.prompt.Messages {
		blocks := message.Blocks
		for ; len(blocks) > 0 && blocks[0].Kind == llm.BlockResult; blocks = blocks[1:] {
			result := &blocks[0]
			e.Object().Key("role").Str("tool").Key("tool_name").Str(called[result.ID]).Key("tool_call_id").Str(result.ID)
			e.Key("content").Text(wire.ResultText(result)...).EndObject()
		}
		e.message(message.Role, blocks)
		for i := range blocks {
			if blocks[i].Kind == llm.BlockCall {
				called[blocks[i].ID] = blocks[i].Name
			}
		}
	}
	e.EndArray()
}

func (e *encoder) message(role llm.Role, blocks []llm.Block) {
	if len(blocks) == 0 {
		return
	}
	var text, calls []llm.Block
	var thinking, media []rawjson.String
	for _, block := range blocks {
		switch {
		case block.Kind == llm.BlockText:
			text = append(text, block)
		case block.Kind == llm.BlockCall:
			calls = append(calls, block)
		case block.Kind == llm.BlockReasoning:
			thinking = append(thinking, block.Text)
		case block.Kind != llm.BlockImage && block.Kind != llm.BlockAudio:
			text = append(text, e.prompt.Placeholder(block.Kind.String()))
		case block.Media.Data == nil:
			text = append(text, e.prompt.Placeholder(block.Kind.String()+" given by URL"))
		default:
			media = append(media, block.Media.Data)
		}
	}
	e.Object().Key("role").Str(role.String()).Key("content").Text(wire.JoinText(text)...)
	if thinking != nil {
		e.Key("thinking").Text(thinking...)
	}
	if media != nil {
		e.Key("images").Array() // sound goes here too
		for _, data := range media {
			e.Text(data)
		}
		e.EndArray()
	}
	e.calls(calls)
	e.EndObject()
}

func (e *encoder) calls(calls []llm.Block) {
	if calls == nil {
		return
	}
	e.Key("tool_calls").Array()
	for i, call := range calls {
		e.Object().Key("id").Str(call.ID).Key("function").Object().Key("index").Int(i).Key("name").Str(call.Name)
		e.Member("arguments", call.Arguments).EndObject().EndObject()
	}
	e.EndArray()
}
