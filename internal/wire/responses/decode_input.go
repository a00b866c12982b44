package responses

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

var roles = map[string]llm.Role{
	"user": llm.User, "assistant": llm.Assistant, "system": llm.System, "developer": llm.System,
}

// decodeInput makes a message of each item, and declares the tools that items bring.
func decodeInput(input rawjson.Value, tools *catalog) []llm.Message {
	if input.Kind() == rawjson.KindString {
		return []llm.Message{{Role: llm.User, Blocks: decodeContent(input)}}
	}
	return wire.List(input, func(item rawjson.Value) llm.Message { return decodeItem(item, tools) })
}

func decodeItem(item rawjson.Value, tools *catalog) llm.Message {
	if form, ok := callForm(item); ok {
		return only(llm.Assistant, decodeCall(item, form, tools))
	}
	switch kind := item.Get("type"); string(kind.Text()) {
	case "message", "":
		role, ok := roles[string(item.Need("role").Text())]
		if !ok {
			item.Get("role").Fail("must be user, assistant, system or developer")
		}
		return llm.Message{Role: role, Blocks: decodeContent(item.Get("content")), Source: item}
	case "reasoning":
		block := llm.Block{Kind: llm.BlockReasoning, ID: item.Get("id").Str(), Text: reasoningText(item), Source: item}
		if signature := item.Get("encrypted_content").Text(); len(signature) > 0 {
			block.Signature = signature
		}
		return only(llm.Assistant, block)
	case "function_call_output", "custom_tool_call_output":
		if !item.Get("call_id").Exists() && item.Get("name").Exists() { // a tool's notice, which answers no call
			return only(llm.User, opaque(item, attributed(item.Get("name"), item.Get("output"))))
		}
		return only(llm.User, decodeResult(item, decodeContent(item.Get("output"))))
	case "shell_call_output", "local_shell_call_output", "apply_patch_call_output", "computer_call_output":
		if tools.hosted[item.Get("call_id").Str()] {
			return only(llm.Assistant, opaque(item, nil))
		}
		return only(llm.User, decodeBuiltinResult(item))
	case "tool_search_output":
		found := cmp.Or(strings.Join(tools.declare(item.Get("tools"), true), ", "), "none")
		if item.Get("execution").Is("server") {
			return only(llm.Assistant, opaque(item, nil))
		}
		return only(llm.User, decodeResult(item, []llm.Block{llm.TextBlock("Tools found and ready to call: " + found)}))
	case "additional_tools":
		tools.declare(item.Need("tools"), true)
		return only(llm.System, opaque(item, rawjson.String{})) // other wires get them with the rest of the tools
	case "agent_message":
		return only(llm.User, opaque(item, attributed(item.Get("author"), item.Get("content"))))
	case "item_reference":
		kind.Fail("item_reference is not supported: send the item itself, as clients do with store set to false")
	}
	if bytes.HasSuffix(item.Get("type").Text(), []byte("_call")) {
		if inContainer(item) {
			tools.hosted[item.Get("call_id").Str()] = true
		}
		return only(llm.Assistant, opaque(item, nil))
	}
	return only(llm.User, opaque(item, nil))
}

// only returns the message for an item that is one block.
func only(role llm.Role, block llm.Block) llm.Message {
	return llm.Message{Role: role, Blocks: []llm.Block{block}, Source: block.Source}
}

func opaque(v rawjson.Value, words rawjson.String) llm.Block {
	return llm.Block{Kind: llm.BlockOpaque, Name: v.Get("type").Str(), Text: words, Source: v}
}

// attributed puts in words what someone other than the user said. It returns nil if that has no text.
func attributed(author, content rawjson.Value) rawjson.String {
	text := joinParts(content, paragraphBreak)
	if len(text) == 0 {
		return nil
	}
	return slices.Concat(rawjson.Escape("Message from "+author.Str()+":\n"), text)
}

func decodeCall(item rawjson.Value, form llm.ToolForm, tools *catalog) llm.Block {
	block := llm.Block{Kind: llm.BlockCall, ID: callID(item), Source: item}
	var name string
	if form == llm.Function || form == llm.Freeform {
		name = item.Need("name").Str()
	}
	block.Name = tools.name(newKey(item.Get("namespace").Str(), name, form))
	if form == llm.Freeform {
		block.Arguments = wire.FreeformArguments(item.Get("input").Text())
		return block
	}
	if isBuiltin(form) {
		block.Arguments = builtins[form].arguments(item)
		return block
	}
	arguments := item.Get("arguments")
	var intact bool
	block.Arguments, intact = wire.PastArguments(arguments)
	block.Mended = !intact || form == llm.Function && arguments.Kind() != rawjson.KindString
	return block
}

func decodeResult(item rawjson.Value, content []llm.Block) llm.Block {
	return llm.Block{Kind: llm.BlockResult, ID: item.Need("call_id").Str(), Content: content, Source: item}
}

func decodeContent(content rawjson.Value) []llm.Block {
	return wire.Content(content, decodePart, "must be a string or an array of parts")
}

func decodePart(part rawjson.Value) llm.Block {
	block := llm.Block{Source: part}
	switch string(part.Need("type").Text()) {
	case "input_text", "output_text", "text":
		block.Text = part.Need("text").Text()
		return block
	case "refusal":
		block.Text = part.Get("refusal").Text()
		return block
	case "input_image":
		block.Kind, block.Media = llm.BlockImage, mediaIn(part, "image_url")
		if block.Media != nil {
			block.Media.Detail = wire.Detail(part.Get("detail"))
		}
	case "input_audio":
		block.Kind, block.Media = llm.BlockAudio, decodeAudio(part)
	case "input_file":
		block.Kind, block.Media = llm.BlockPDF, decodePDF(part)
	}
	if block.Media == nil {
		return opaque(part, nil)
	}
	return block
}

// mediaIn reads the URL in a member of a part. It returns nil for a file that only its provider holds.
func mediaIn(part rawjson.Value, member string) *llm.Media {
	if part.Get("file_id").Exists() && !part.Get(member).Exists() {
		return nil
	}
	return wire.MediaAt(part.Need(member).Text())
}

func decodeAudio(part rawjson.Value) *llm.Media {
	if audio := part.Get("input_audio"); audio.Exists() {
		return wire.Audio(audio)
	}
	return mediaIn(part, "audio_url") // as Codex sends it
}

// decodePDF returns nil for a file of another kind, which only this wire carries.
func decodePDF(part rawjson.Value) *llm.Media {
	const pdf, pdfInBase64 = "application/pdf", "JVBER"
	member := "file_data"
	if part.Get("file_url").Exists() {
		member = "file_url"
	}
	media := mediaIn(part, member)
	if media == nil {
		return nil
	}
	if member == "file_data" && media.Data == nil { // bare base64
		media.Data, media.URL = media.URL, nil
	}
	if media.Data != nil && media.Type != pdf && !bytes.HasPrefix(media.Data, []byte(pdfInBase64)) {
		return nil
	}
	media.Type, media.Name = pdf, part.Get("filename").Str()
	return media
}
