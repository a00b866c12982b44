package anthropic

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

const defaultMaxTokens = 32000 // the wire demands a limit, and the others do not

func encodeRequest(dst []byte, p *wire.Prompt) []byte {
	w := &rawjson.Writer{B: dst}
	maxTokens := cmp.Or(p.MaxTokens, min(cmp.Or(p.Target.MaxTokens, defaultMaxTokens), defaultMaxTokens))
	if p.Whole = p.Warming && !p.Target.Quirks.Has(quirk.NoZeroOutput); p.Whole { // it is refused in a stream
		maxTokens = 0
	}
	w.Object().Key("model").Str(p.Target.Model).Key("max_tokens").Int(maxTokens).Key("stream").Bool(!p.Whole)

	effort := planEffort(p, maxTokens)
	if p.Verbatim {
		copySettings(w, p, effort)
	} else {
		encodeSettings(w, p, effort)
	}
	encodeTools(w, p)
	if len(p.System) > 0 {
		if source := p.Source.Get("system"); source.Kind() == rawjson.KindString && !p.System[0].Mark {
			w.Key("system").Raw(source.Raw())
		} else {
			encodeBlocks(w.Key("system"), p, p.System)
		}
	}
	w.Key("messages").Array()
	for _, message := range p.Messages {
		if message.Source.Exists() {
			w.Raw(message.Source.Raw())
			continue
		}
		w.Object().Key("role").Str(message.Role.String())
		encodeBlocks(w.Key("content"), p, message.Blocks).Raw(message.Extra).EndObject()
	}
	return w.EndArray().EndObject().B
}

func copySettings(w *rawjson.Writer, p *wire.Prompt, effort effortPlan) {
	own := []string{"model", "max_tokens", "stream", "system", "messages", "tools", "tool_choice"}
	for _, field := range p.Refused {
		if own = append(own, field); p.Source.Get(field).Exists() {
			p.LeaveOut(field)
		}
	}
	if effort != statedEffort(p.Source) || p.Target.Quirks.Has(quirk.NoEffort) {
		own = append(own, "thinking", "output_config")
		encodeEffort(w, p, effort, rawjson.Others(p.Source.Get("output_config"), "effort"))
		if !effort.thinks() {
			own = append(own, "context_management") // its rules on thinking are refused when there is none
		}
	}
	w.Members(p.Source, own...)
}

func encodeSettings(w *rawjson.Writer, p *wire.Prompt, effort effortPlan) {
	encodeEffort(w, p, effort, encodeFormat(p))

	sampling := p.Sampling
	if temperature, _ := strconv.ParseFloat(string(sampling.Temperature), 64); temperature > 1 {
		sampling.Temperature = []byte("1") // the top of this wire's scale
	}
	for name, value := range sampling.Given {
		known := name == "temperature" || name == "top_k" || name == "top_p" && sampling.Temperature == nil
		if !known || effort.thinks() { // thinking takes no sampling settings
			p.LeaveOut(name)
		} else if p.Takes(name) {
			w.Member(name, value)
		}
	}
	stop := slices.DeleteFunc(slices.Clone(p.Stop), func(sequence string) bool { return strings.TrimSpace(sequence) == "" })
	if len(stop) < len(p.Stop) {
		p.LeaveOut("stop sequences of white space")
	}
	if len(stop) > 0 {
		w.Key("stop_sequences").Strs(stop)
	}
}

func encodeTools(w *rawjson.Writer, p *wire.Prompt) {
	if len(p.Tools) == 0 {
		return
	}
	w.Key("tools").Array()
	for _, tool := range p.Tools {
		if tool.Source.Exists() {
			w.Raw(tool.Source.Raw())
			continue
		}
		w.Object().Key("name").Str(tool.Name).Key("description").Text(tool.Description)
		w.Key("input_schema").Raw(tool.Schema).Raw(tool.Extra).EndObject()
		if tool.Strict {
			p.LeaveOut("strict") // this wire takes it only for a subset of schemas and models
		}
	}
	w.EndArray()

	choice := p.Choice
	if p.Verbatim && !p.ChoiceChanged {
		w.Member("tool_choice", p.Source.Get("tool_choice").Raw())
		return
	}
	if choice.Mode == llm.ChoiceAuto && !choice.Serial {
		return
	}
	w.Key("tool_choice").Object().Key("type")
	if len(choice.Only) > 0 {
		w.Str("tool").Key("name").Str(choice.Only[0])
	} else {
		w.Str(choiceTypes[choice.Mode])
	}
	if choice.Serial && choice.Mode != llm.ChoiceNone {
		w.Key("disable_parallel_tool_use").Bool(true)
	}
	w.EndObject()
}

func encodeBlocks(w *rawjson.Writer, p *wire.Prompt, blocks []llm.Block) *rawjson.Writer {
	w.Array()
	for i := range blocks {
		block := &blocks[i]
		addMark := block.Mark && !block.Source.Get("cache_control").Exists() && !wire.HasMember(block.Extra, "cache_control")
		switch {
		case block.Source.Exists() && !addMark:
			w.Raw(block.Source.Raw())
			continue
		case block.Source.Exists():
			w.Object().Members(block.Source, "cache_control")
		default:
			encodeBlock(w.Object(), p, block)
			w.Raw(block.Extra)
		}
		if own := p.Source.Get("cache_control"); addMark && own.Exists() {
			w.Member("cache_control", own.Raw())
		} else if addMark {
			w.Key("cache_control").Object().Key("type").Str("ephemeral").EndObject()
		}
		w.EndObject()
	}
	return w.EndArray()
}

func encodeBlock(w *rawjson.Writer, p *wire.Prompt, block *llm.Block) {
	w.Key("type")
	switch block.Kind {
	case llm.BlockImage:
		encodeMedia(w.Str("image"), block.Media)
	case llm.BlockPDF:
		encodeMedia(w.Str("document"), block.Media)
	case llm.BlockAudio:
		p.LeaveOut("audio")
		w.Str("text").Key("text").Str("[audio left out]")
	case llm.BlockReasoning:
		encodeThinking(w, block.Text, block.Signature)
	case llm.BlockCall:
		w.Str("tool_use").Key("id").Str(block.ID).Key("name").Str(block.Name).Key("input").Raw(block.Arguments)
	case llm.BlockResult:
		w.Str("tool_result").Key("tool_use_id").Str(block.ID)
		if len(block.Content) > 0 {
			encodeBlocks(w.Key("content"), p, block.Content)
		} else if block.IsError {
			w.Key("content").Str("Error") // an empty one is refused
		}
		if block.IsError {
			w.Key("is_error").Bool(true)
		}
	default:
		w.Str("text").Key("text").Text(block.Text)
	}
}

// encodeThinking starts at the value of the block's type.
func encodeThinking(w *rawjson.Writer, text, signature rawjson.String) {
	if data, ok := bytes.CutPrefix(signature, []byte(redacted)); ok {
		w.Str("redacted_thinking").Key("data").Text(data)
	} else {
		w.Str("thinking").Key("thinking").Text(text).Key("signature").Text(signature)
	}
}

func encodeMedia(w *rawjson.Writer, media *llm.Media) {
	w.Key("source").Object().Key("type")
	if media.Data == nil {
		w.Str("url").Key("url").Text(media.URL)
	} else {
		w.Str("base64").Key("media_type").Str(media.Type).Key("data").Text(media.Data)
	}
	w.EndObject()
}
