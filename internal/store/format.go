package store

import (
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// This file is the stored form of messages and tools. Every later release reads it, so it spells out its own names and
// only ever gains members. Text is copied as the client escaped it.

var (
	roleNames = []string{llm.User: "user", llm.Assistant: "assistant", llm.System: "system"}
	formNames = []string{llm.Function: "function", llm.Freeform: "freeform", llm.Search: "search", llm.Hosted: "hosted"}
	kindNames = []string{
		llm.BlockText: "text", llm.BlockImage: "image", llm.BlockAudio: "audio", llm.BlockPDF: "pdf",
		llm.BlockReasoning: "reasoning", llm.BlockCall: "call", llm.BlockResult: "result", llm.BlockOpaque: "opaque",
	}
)

func writeMessage(w *rawjson.Writer, message llm.Message) *rawjson.Writer {
	w.Object().Key("role").Str(roleNames[message.Role])
	writeBlocks(w, "blocks", message.Blocks)
	return w.EndObject()
}

func writeBlocks(w *rawjson.Writer, name string, blocks []llm.Block) {
	if len(blocks) == 0 {
		return
	}
	w.Key(name).Array()
	for i := range blocks {
		block := &blocks[i]
		w.Object().Key("kind").Str(kindNames[block.Kind])
		writeString(w, "id", block.ID)
		writeString(w, "name", block.Name)
		writeText(w, "text", block.Text)
		writeText(w, "signature", block.Signature)
		writeFlag(w, "error", block.IsError)
		w.Member("arguments", block.Arguments)
		writeBlocks(w, "content", block.Content)
		if media := block.Media; media != nil {
			w.Key("media").Object()
			writeString(w, "type", media.Type)
			writeString(w, "name", media.Name)
			writeText(w, "data", media.Data)
			writeText(w, "url", media.URL)
			w.EndObject()
		}
		if block.Kind == llm.BlockOpaque {
			w.Member("source", block.Source.Raw())
		}
		w.EndObject()
	}
	w.EndArray()
}

func writeTools(w *rawjson.Writer, tools []llm.Tool) *rawjson.Writer {
	w.Array()
	for i := range tools {
		tool := &tools[i]
		w.Object().Key("name").Str(tool.Name).Key("form").Str(formNames[tool.Form])
		writeString(w, "namespace", tool.Namespace)
		writeText(w, "description", tool.Description)
		writeFlag(w, "strict", tool.Strict)
		w.Member("schema", tool.Schema)
		if tool.Form != llm.Function {
			w.Member("source", tool.Source.Raw())
		}
		w.EndObject()
	}
	return w.EndArray()
}

func writeString(w *rawjson.Writer, name, value string) {
	if value != "" {
		w.Key(name).Str(value)
	}
}

func writeText(w *rawjson.Writer, name string, value rawjson.String) {
	if len(value) > 0 {
		w.Key(name).Text(value)
	}
}

func writeFlag(w *rawjson.Writer, name string, value bool) {
	if value {
		w.Key(name).Bool(true)
	}
}

// read parses a stored body and gives it to a reader, whose mistakes it reports.
func read(body []byte, reader func(rawjson.Value)) error {
	const wrapping = 6 // the most levels around a client's value: row, message, blocks, block, content and block
	root, err := rawjson.ParseWrapped(body, wrapping)
	if err == nil {
		reader(root)
		err = root.Err()
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

func unreadable(cause error) error {
	return plainError("a stored checkpoint cannot be read: " + cause.Error())
}

func readMessage(v rawjson.Value) llm.Message {
	return llm.Message{Role: llm.Role(index(roleNames, v.Need("role"))), Blocks: readBlocks(v.Get("blocks"))}
}

func readBlocks(list rawjson.Value) (blocks []llm.Block) {
	for v := range list.Items() {
		block := llm.Block{
			Kind: llm.BlockKind(index(kindNames, v.Need("kind"))), ID: v.Get("id").Str(), Name: v.Get("name").Str(),
			Text: v.Get("text").Text(), Signature: v.Get("signature").Text(), IsError: v.Get("error").Bool(),
			Arguments: v.Get("arguments").Raw(), Content: readBlocks(v.Get("content")), Source: v.Get("source"),
		}
		if media := v.Get("media"); media.Exists() {
			block.Media = &llm.Media{
				Type: media.Get("type").Str(), Name: media.Get("name").Str(),
				Data: media.Get("data").Text(), URL: media.Get("url").Text(),
			}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func readTools(list rawjson.Value) (tools []llm.Tool) {
	for v := range list.Items() {
		tools = append(tools, llm.Tool{
			Name: v.Get("name").Str(), Form: llm.ToolForm(index(formNames, v.Need("form"))),
			Namespace: v.Get("namespace").Str(), Description: v.Get("description").Text(), Strict: v.Get("strict").Bool(),
			Schema: v.Get("schema").Raw(), Source: v.Get("source"),
		})
	}
	return tools
}

func index(names []string, v rawjson.Value) int {
	i := slices.IndexFunc(names, v.Is)
	if i < 0 {
		v.Fail("is unknown")
	}
	return max(0, i)
}
