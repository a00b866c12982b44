package anthropic

import (
	"cmp"
	"slices"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// redacted starts the signature that stands for a redacted_thinking block, so that it crosses wires as any other does.
const redacted = "redacted:"

func decodeRequest(body rawjson.Value) (*llm.Request, error) {
	req, err := decodeCount(body)
	if err != nil {
		return nil, err
	}
	if limit := body.Need("max_tokens"); string(limit.Raw()) == "0" {
		req.MaxTokens, req.Warming = 1, true
	} else {
		req.MaxTokens = wire.Limit(limit)
	}
	return req, wire.Invalid(body)
}

// decodeCount reads a request to count tokens, which has no max_tokens.
func decodeCount(body rawjson.Value) (*llm.Request, error) {
	req := &llm.Request{
		Wire:     wireName,
		Source:   body,
		Model:    body.Need("model").Str(),
		Stream:   body.Get("stream").Bool(),
		System:   decodeContent(body.Get("system")),
		Messages: decodeMessages(body.Need("messages")),
		Tools:    decodeTools(body.Get("tools")),
		Sampling: llm.Sampling{
			Temperature: wire.Number(body.Get("temperature")),
			TopP:        wire.Number(body.Get("top_p")),
			TopK:        wire.Number(body.Get("top_k")),
		},
		Session: decodeSession(body.Get("metadata").Get("user_id")),
		Unread: wire.Unread("", body, "model", "stream", "system", "messages", "tools", "tool_choice", "max_tokens",
			"temperature", "top_p", "top_k", "stop_sequences", "thinking", "output_config", "output_format"),
	}
	req.Unread = slices.Concat(req.Unread, wire.Unread("output_config.", body.Get("output_config"), "effort", "format"),
		wire.Unread("thinking.", body.Get("thinking"), "type", "budget_tokens"))
	if req.Model == "" {
		body.Get("model").Fail("must not be empty")
	}
	if temperature := body.Get("temperature"); temperature.Float() < 0 {
		temperature.Fail("must not be negative")
	}
	req.Stop = wire.List(body.Get("stop_sequences"), rawjson.Value.Str)
	if format := cmp.Or(body.Get("output_config").Get("format"), body.Get("output_format")); format.Exists() {
		req.Format = &llm.Format{Name: "reply", Schema: wire.Object(format.Need("schema"))}
	}
	decodeChoice(req, body.Get("tool_choice"))
	decodeEffort(req, body)
	req.Surcharges = llm.Surcharges{Fast: wire.Fast(body), LongCache: hasLongCache(req)}
	return req, wire.Invalid(body)
}

// hasLongCache looks only at the first mark after the tools, since those for an hour must come before any others.
func hasLongCache(req *llm.Request) bool {
	isLong := func(part rawjson.Value) bool {
		mark := part.Get("cache_control")
		return mark.Kind() == rawjson.KindObject && mark.Get("ttl").Is("1h")
	}
	for block := range req.Blocks {
		if block.Mark {
			return isLong(block.Source)
		}
	}
	return isLong(req.Source)
}

func decodeMessages(list rawjson.Value) []llm.Message {
	messages := wire.List(list, func(item rawjson.Value) llm.Message { return rawjson.Once(item, decodeMessage) })
	if !slices.ContainsFunc(messages, hasContent) {
		list.Fail("must hold at least one message with content")
	}
	return messages
}

func decodeMessage(item rawjson.Value) llm.Message {
	message := llm.Message{Source: item}
	switch role := item.Need("role"); {
	case role.Is("user"):
	case role.Is("assistant"):
		message.Role = llm.Assistant
	case role.Is("system"):
		message.Role = llm.System
	default:
		role.Fail("must be user, assistant or system")
	}
	message.Blocks = decodeContent(item.Need("content"))
	if message.Role != llm.Assistant && message.Has(llm.BlockCall) {
		item.Get("content").Fail("only an assistant message can hold a tool_use block")
	}
	if message.Role != llm.User && message.Has(llm.BlockResult) {
		item.Get("content").Fail("only a user message can hold a tool_result block")
	}
	return message
}

func hasContent(message llm.Message) bool {
	return slices.ContainsFunc(message.Blocks, func(b llm.Block) bool { return b.Kind != llm.BlockText || len(b.Text) > 0 })
}

func decodeContent(content rawjson.Value) []llm.Block {
	return wire.Content(content, func(item rawjson.Value) llm.Block {
		block := decodeBlock(item)
		block.Source, block.Mark = item, item.Get("cache_control").Exists()
		return block
	}, "must be a string or an array of blocks")
}

func decodeBlock(v rawjson.Value) llm.Block {
	switch kind := v.Need("type").Text(); string(kind) {
	case "text":
		return llm.Block{Text: v.Need("text").Text()}
	case "image":
		return decodeMedia(llm.BlockImage, v)
	case "document":
		return decodeMedia(llm.BlockPDF, v)
	case "thinking":
		return llm.Block{Kind: llm.BlockReasoning, Text: v.Get("thinking").Text(), Signature: v.Get("signature").Text()}
	case "redacted_thinking":
		return llm.Block{Kind: llm.BlockReasoning, Signature: append([]byte(redacted), v.Need("data").Text()...)}
	case "tool_use":
		input := v.Get("input")
		arguments, _ := wire.PastArguments(input)
		return llm.Block{
			Kind: llm.BlockCall, ID: v.Need("id").Str(), Name: v.Need("name").Str(), Arguments: arguments,
			Mended: input.Kind() != rawjson.KindObject,
		}
	case "tool_result":
		return llm.Block{
			Kind: llm.BlockResult, ID: v.Need("tool_use_id").Str(), IsError: v.Get("is_error").Bool(),
			Content: decodeContent(v.Get("content")),
		}
	case "tool_reference":
		words := slices.Concat(rawjson.String("This tool can now be called: "), v.Get("tool_name").Text())
		return llm.Block{Kind: llm.BlockOpaque, Name: "tool_reference", Text: words}
	case "search_result":
		return textFallback("search_result", v.Get("content"))
	default:
		return llm.Block{Kind: llm.BlockOpaque, Name: kind.Decode()}
	}
}

func decodeMedia(kind llm.BlockKind, v rawjson.Value) llm.Block {
	switch source := v.Need("source"); string(source.Need("type").Text()) {
	case "base64":
		media := &llm.Media{Type: source.Need("media_type").Str(), Data: source.Need("data").Text(), Name: v.Get("title").Str()}
		return llm.Block{Kind: kind, Media: media}
	case "url":
		return llm.Block{Kind: kind, Media: &llm.Media{URL: source.Need("url").Text()}}
	case "text":
		return textFallback("document", source.Need("data"))
	case "content":
		return textFallback("document", source.Need("content"))
	default:
		return llm.Block{Kind: llm.BlockOpaque, Name: v.Get("type").Str()}
	}
}

// textFallback returns a block that other wires are given as its text.
func textFallback(name string, content rawjson.Value) llm.Block {
	return llm.Block{Kind: llm.BlockOpaque, Name: name, Text: slices.Concat(wire.JoinText(decodeContent(content))...)}
}

func decodeTools(list rawjson.Value) []llm.Tool {
	tools, named := make([]llm.Tool, 0, list.Len()), map[string]bool{}
	for item := range list.Items() {
		tool := llm.Tool{Source: item, Strict: item.Get("strict").Bool(), Deferred: item.Get("defer_loading").Bool()}
		switch kind := item.Get("type"); {
		case kind.Is("function"):
			kind.Fail("is OpenAI's; here a tool has name and input_schema")
		case kind.Exists() && !kind.Is("custom"):
			tool.Form, tool.Name = llm.Hosted, cmp.Or(item.Get("name").Str(), kind.Str())
			describeTyped(&tool, kind.Str())
		default:
			tool.Name, tool.Description = item.Need("name").Str(), item.Get("description").Text()
			tool.Schema, tool.LooseRoot = wire.ToolSchema(item.Get("input_schema"))
		}
		if tool.Name == "" {
			item.Fail("must have a name")
		} else if tool.Form == llm.Function && named[tool.Name] {
			item.Fail("repeats the name of another tool")
		}
		named[tool.Name] = true
		tools = append(tools, tool)
	}
	return tools
}

func decodeChoice(req *llm.Request, choice rawjson.Value) {
	if !choice.Exists() {
		return
	}
	req.Choice.Serial = choice.Get("disable_parallel_tool_use").Bool()
	kind := choice.Need("type")
	switch mode := slices.Index(choiceTypes, kind.Str()); {
	case mode >= 0:
		req.Choice.Mode = llm.ChoiceMode(mode)
	case kind.Is("tool"):
		name := choice.Need("name")
		req.Choice.Mode, req.Choice.Only = llm.ChoiceRequired, []string{name.Str()}
		if req.Tool(name.Str()) == nil {
			name.Fail("is not one of the tools")
		}
	default:
		kind.Fail("must be auto, any, tool or none")
	}
}

func decodeEffort(req *llm.Request, body rawjson.Value) {
	req.Effort = llm.ParseEffort(body.Get("output_config").Get("effort").Str())
	switch thinking := body.Get("thinking"); thinking.Get("type").Str() {
	case llm.ThinkingDisabled, llm.ThinkingBetweenTools:
		req.Effort = llm.EffortNone
	case llm.ThinkingAdaptive:
		if req.Effort == llm.EffortUnset {
			req.Effort, req.EffortImplied = llm.EffortHigh, true // this wire's default, where another's may be none
		}
	case llm.ThinkingBudgeted:
		req.ThinkingBudget = thinking.Get("budget_tokens").Int()
		req.Effort = cmp.Or(req.Effort, llm.EffortOf(req.ThinkingBudget))
	}
}

// decodeSession finds the conversation's id in metadata.user_id, where Claude Code writes a JSON object.
func decodeSession(userID rawjson.Value) string {
	if !userID.Exists() {
		return ""
	}
	fields, _ := rawjson.Parse(userID.Text().Bytes()) // other clients write a plain name there
	return fields.Get("session_id").Str()
}
