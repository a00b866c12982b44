package script

// readChat reads Ollama's requests too, which differ only in the names of a few members.
func readChat(req *Request) error {
	type message struct {
		Role             string
		Content          content
		Images           []string
		Thinking         string
		ReasoningContent string     `json:"reasoning_content"`
		ToolCalls        []chatCall `json:"tool_calls"`
		ToolCallID       string     `json:"tool_call_id"`
	}
	return read(req, func(in message) Message {
		if in.Role == "tool" {
			return in.Content.result(in.ToolCallID)
		}
		m := in.Content.message(in.Role)
		m.Reasoning = in.Thinking + in.ReasoningContent
		m.Media += len(in.Images)
		for _, call := range in.ToolCalls {
			m.Calls = append(m.Calls, Call{ID: call.ID, Name: call.Function.Name,
				Arguments: string(call.Function.Arguments)})
			m.Signature += call.Extra.Google.Signature
		}
		return m
	})
}

type chatChunk struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   chatUsage    `json:"usage,omitzero"`
}

type chatChoice struct {
	Index  int       `json:"index"`
	Delta  chatDelta `json:"delta"`
	Finish *string   `json:"finish_reason"`
}

type chatDelta struct {
	Role      string     `json:"role,omitempty"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	Content   string     `json:"content,omitempty"`
	Calls     []chatCall `json:"tool_calls,omitempty"`
}

type chatCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id,omitempty"`
	Type     string `json:"type,omitempty"`
	Function struct {
		Name      string    `json:"name,omitempty"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	Extra struct {
		Google struct {
			Signature string `json:"thought_signature"`
		} `json:"google"`
	} `json:"extra_content,omitzero"`
}

type chatUsage struct {
	Input   int         `json:"prompt_tokens"`
	Details cacheCounts `json:"prompt_tokens_details"`
	Output  int         `json:"completion_tokens"`
	Total   int         `json:"total_tokens"`
	Cost    float64     `json:"cost,omitzero"`
}

type cacheCounts struct {
	Read  int `json:"cached_tokens"`
	Write int `json:"cache_write_tokens,omitempty"`
}

func writeChat(s *stream, r Reply) {
	emit := func(usage chatUsage, choices ...chatChoice) {
		choices = append([]chatChoice{}, choices...) // never null
		s.add(event("", chatChunk{"chatcmpl-scripted", "chat.completion.chunk", Model, choices, usage}))
	}
	delta := func(d chatDelta) { emit(chatUsage{}, chatChoice{Delta: d}) }

	delta(chatDelta{Role: "assistant"})
	for _, piece := range r.pieces(r.Reasoning) {
		delta(chatDelta{Reasoning: piece})
	}
	for _, piece := range r.pieces(r.Text) {
		delta(chatDelta{Content: piece})
	}
	s.afterText = len(s.frames)
	for i, call := range r.Calls {
		opening := chatCall{Index: i, ID: call.ID, Type: "function"}
		opening.Function.Name = call.Name
		if i == 0 {
			opening.Extra.Google.Signature = r.Signature
		}
		delta(chatDelta{Calls: []chatCall{opening}})
		for _, piece := range r.pieces(call.Arguments) {
			more := chatCall{Index: i}
			more.Function.Arguments = arguments(piece)
			delta(chatDelta{Calls: []chatCall{more}})
		}
	}
	s.afterCalls = len(s.frames)
	u := r.Usage
	emit(chatUsage{}, chatChoice{Finish: new(r.stop("stop", "tool_calls", "length", "content_filter"))})
	emit(chatUsage{u.Input, cacheCounts{u.CacheRead, u.CacheWrite}, u.Output, u.Input + u.Output, r.Cost})
	s.add("data: [DONE]\n\n")
}

func failChat(message string) string {
	return `data: {"error":` + encode(problem{Type: "server_error", Message: message}) + "}\n\ndata: [DONE]\n\n"
}
