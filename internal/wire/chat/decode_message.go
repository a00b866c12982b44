package chat

import (
	"cmp"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

func decodeMessages(list rawjson.Value) []llm.Message {
	messages := wire.List(list, func(item rawjson.Value) llm.Message { return rawjson.Once(item, decodeMessage) })
	if len(messages) == 0 {
		list.Fail("must not be empty")
	}
	return messages
}

func decodeMessage(v rawjson.Value) llm.Message {
	message := llm.Message{Source: v}
	switch role := v.Need("role"); {
	case role.Is("user"):
		message.Blocks = decodeContent(v.Need("content"))
	case role.Is("assistant"):
		message = decodeAssistant(v)
	case role.Is("tool"):
		id, content := v.Need("tool_call_id").Str(), decodeContent(v.Get("content"))
		marked := slices.ContainsFunc(content, isMarked)
		message.Blocks = []llm.Block{{Kind: llm.BlockResult, ID: id, Content: content, Mark: marked}}
	case role.Is("system"), role.Is("developer"):
		message.Role, message.Blocks = llm.System, decodeContent(v.Need("content"))
	case role.Is("function"):
		role.Fail(`"function" is not supported: send a "tool" message`)
	default:
		role.Fail(`must be "system", "developer", "user", "assistant" or "tool"`)
	}
	if n := len(message.Blocks); n > 0 && v.Get("cache_control").Exists() {
		message.Blocks[n-1].Mark = true
	}
	return message
}

func isMarked(block llm.Block) bool { return block.Mark }

func decodeAssistant(v rawjson.Value) llm.Message {
	message := llm.Message{Role: llm.Assistant, Blocks: decodeContent(v.Get("content")), Source: v}
	if text := reasoning(v); text != nil {
		message.Blocks = slices.Insert(message.Blocks, 0, llm.Block{Kind: llm.BlockReasoning, Text: text})
	}
	message.Blocks = append(message.Blocks, decodeContent(v.Get("refusal"))...)
	for call := range v.Get("tool_calls").Items() {
		message.Blocks = append(message.Blocks, decodeCall(call))
	}
	if legacy := v.Get("function_call"); legacy.Exists() {
		legacy.Fail("is not supported: send tool_calls")
	}
	return message
}

func decodeCall(v rawjson.Value) llm.Block {
	spec := specOf(v)
	if !spec.Exists() {
		v.Get("type").Fail(`must be "function" or "custom"`)
	}
	block := llm.Block{
		Kind:      llm.BlockCall,
		ID:        v.Get("id").Str(),
		Name:      spec.Need("name").Str(),
		Signature: signature(v),
		Source:    v,
	}
	if v.Get("type").Is("custom") {
		block.Arguments = wire.FreeformArguments(spec.Get("input").Text())
		return block
	}
	arguments, intact := spec.Get("arguments"), false
	block.Arguments, intact = wire.PastArguments(arguments)
	block.Mended = !intact || arguments.Kind() != rawjson.KindString
	return block
}

func decodeContent(content rawjson.Value) []llm.Block {
	if string(content.Raw()) == `""` {
		return nil
	}
	return wire.Content(content, func(part rawjson.Value) llm.Block {
		block := decodePart(part)
		block.Source, block.Mark = part, part.Get("cache_control").Exists()
		return block
	}, "must be a string or an array")
}

func decodePart(v rawjson.Value) llm.Block {
	kind := v.Need("type")
	switch {
	case kind.Is("text"):
		return llm.Block{Text: v.Need("text").Text()}
	case kind.Is("refusal"):
		return llm.Block{Text: v.Need("refusal").Text()}
	case kind.Is("image_url"):
		url, detail := v.Need("image_url"), ""
		if url.Kind() != rawjson.KindString {
			url, detail = url.Need("url"), wire.Detail(url.Get("detail"))
		}
		media := wire.MediaAt(url.Text())
		media.Detail = detail
		return llm.Block{Kind: llm.BlockImage, Media: media}
	case kind.Is("input_audio"):
		return llm.Block{Kind: llm.BlockAudio, Media: wire.Audio(v.Need("input_audio"))}
	case kind.Is("file"):
		return decodeFile(v.Need("file"))
	}
	return llm.Block{Kind: llm.BlockOpaque, Name: kind.Str()}
}

func decodeFile(file rawjson.Value) llm.Block {
	const pdf = "application/pdf"
	data := file.Get("file_data").Text()
	media := wire.MediaAt(data)
	if media.Data == nil && !slices.Contains(data, ':') { // bare base64, not a URL
		media = &llm.Media{Data: data}
	}
	media.Name, media.Type = file.Get("filename").Str(), cmp.Or(media.Type, pdf)
	switch {
	case len(data) == 0: // a file_id, which only its provider can read
	case media.Type == pdf:
		return llm.Block{Kind: llm.BlockPDF, Media: media}
	case strings.HasPrefix(media.Type, "image/"):
		return llm.Block{Kind: llm.BlockImage, Media: media}
	}
	return llm.Block{Kind: llm.BlockOpaque, Name: "file"}
}
