package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"tsugi/internal/script"
)

var clientWires = []string{"anthropic", "chat", "responses"}

// A client spells requests for one wire, and reads the replies with that wire's official SDK.
type client struct {
	path      string
	prompt    string // formats the system text and the history
	tool      string // formats a name, a description and a schema
	call      string // formats an id and a name, as a past call without arguments
	result    string // formats a call's id and its result
	image     string // a user's message that is a picture
	streaming string // members that only a request for a stream has
	read      func(ctx context.Context, url string, x *exchange) (reply, error)
}

// picture is the first bytes of a PNG file, in base64.
const picture = "iVBORw0KGgoAAAANSUhEUg=="

var clients = map[string]client{
	"anthropic": {
		path:   "/v1/messages",
		prompt: `"max_tokens":1000,"system":%s,"messages":[%s]`,
		tool:   `{"name":%s,"description":%s,"input_schema":%s}`,
		result: `{"role":"user","content":[{"type":"tool_result","tool_use_id":%s,"content":%s}]}`,
		call:   `{"role":"assistant","content":[{"type":"tool_use","id":%q,"name":%q,"input":{}}]}`,
		image: `{"role":"user","content":[{"type":"image","source":` +
			`{"type":"base64","media_type":"image/png","data":"` + picture + `"}}]}`,
		read: readMessage,
	},
	"chat": {
		path:      "/v1/chat/completions",
		prompt:    `"max_tokens":1000,"messages":[{"role":"system","content":%s},%s]`,
		tool:      `{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
		result:    `{"role":"tool","tool_call_id":%s,"content":%s}`,
		streaming: `,"stream_options":{"include_usage":true}`,
		call:      `{"role":"assistant","tool_calls":[{"id":%q,"type":"function","function":{"name":%q,"arguments":"{}"}}]}`,
		image: `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,` +
			picture + `"}}]}`,
		read: readCompletion,
	},
	"responses": {
		path:   "/v1/responses",
		prompt: `"max_output_tokens":1000,"instructions":%s,"input":[%s]`,
		tool:   `{"type":"function","name":%s,"description":%s,"parameters":%s}`,
		result: `{"type":"function_call_output","call_id":%s,"output":%s}`,
		call:   `{"type":"function_call","call_id":%q,"name":%q,"arguments":"{}"}`,
		image:  `{"role":"user","content":[{"type":"input_image","image_url":"data:image/png;base64,` + picture + `"}]}`,
		read:   readResponse,
	},
}

// pastCall returns a reply that no backend of the test made: one call of the tool.
func (c client) pastCall(name string) reply {
	id := "call_" + rand.Text()
	return reply{calls: []script.Call{{ID: id, Name: name}}, entries: []string{fmt.Sprintf(c.call, id, name)}}
}

func (c client) ask(ctx context.Context, url string, x *exchange) reply {
	r, err := c.read(ctx, url, x)
	if r.err = err; err == nil && r.stop == "" {
		r.err = errors.New("the reply has no end")
	}
	return x.finish(r)
}

func readMessage(ctx context.Context, url string, x *exchange) (reply, error) {
	service := anthropic.NewMessageService(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey(clientKey),
		anthropicoption.WithHTTPClient(x), anthropicoption.WithMaxRetries(0))
	if x.whole {
		message, err := service.New(ctx, anthropic.MessageNewParams{})
		if err != nil {
			return reply{}, err
		}
		return fromMessage(message), nil
	}
	var message anthropic.Message
	stream := service.NewStreaming(ctx, anthropic.MessageNewParams{})
	defer stream.Close()
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			return reply{}, err
		}
		x.hear(stream.Current().Delta.Text)
	}
	return fromMessage(&message), stream.Err()
}

var stops = map[string]string{
	"end_turn": stopEnd, "tool_use": stopCalls, "max_tokens": stopLength,
	"stop": stopEnd, "tool_calls": stopCalls, "length": stopLength,
	"completed": stopEnd, "max_output_tokens": stopLength,
}

func stopOf[S ~string](reason S) string { return cmp.Or(stops[string(reason)], string(reason)) }

func usageOf(input, cacheRead, cacheWrite, output int64) script.Usage {
	return script.Usage{Input: int(input), CacheRead: int(cacheRead), CacheWrite: int(cacheWrite), Output: int(output)}
}

func fromMessage(m *anthropic.Message) reply {
	read, write := m.Usage.CacheReadInputTokens, m.Usage.CacheCreationInputTokens
	usage := usageOf(m.Usage.InputTokens+read+write, read, write, m.Usage.OutputTokens)
	r := reply{id: m.ID, stop: stopOf(m.StopReason), usage: usage}
	for _, block := range m.Content {
		r.text, r.reasoning = r.text+block.Text, r.reasoning+block.Thinking
		if block.Type == "tool_use" {
			r.calls = append(r.calls, script.Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	r.entries = []string{`{"role":"assistant","content":` + cmp.Or(member([]byte(m.RawJSON()), "content"), "[]") + `}`}
	return r
}

func openAIOptions(url string, x *exchange) []option.RequestOption {
	return []option.RequestOption{
		option.WithBaseURL(url + "/v1/"), option.WithAPIKey(clientKey), option.WithHTTPClient(x), option.WithMaxRetries(0),
	}
}

func readCompletion(ctx context.Context, url string, x *exchange) (reply, error) {
	service := openai.NewChatCompletionService(openAIOptions(url, x)...)
	if x.whole {
		completion, err := service.New(ctx, openai.ChatCompletionNewParams{})
		if err != nil || len(completion.Choices) == 0 {
			return reply{}, err
		}
		return fromCompletion(completion, reasoningOf(completion.Choices[0].Message.RawJSON())), nil
	}
	var all openai.ChatCompletionAccumulator
	var reasoning string
	stream := service.NewStreaming(ctx, openai.ChatCompletionNewParams{})
	defer stream.Close()
	for stream.Next() {
		if !all.AddChunk(stream.Current()) {
			return reply{}, fmt.Errorf("the SDK refused the chunk %s", stream.Current().RawJSON())
		}
		// The accumulator sums every other count, but not this one.
		all.Usage.PromptTokensDetails.CacheWriteTokens += stream.Current().Usage.PromptTokensDetails.CacheWriteTokens
		for _, choice := range stream.Current().Choices {
			reasoning += reasoningOf(choice.Delta.RawJSON())
			x.hear(choice.Delta.Content)
		}
	}
	if len(all.Choices) == 0 {
		return reply{}, stream.Err()
	}
	return fromCompletion(&all.ChatCompletion, reasoning), stream.Err()
}

// reasoningOf reads the member that OpenAI's own Chat wire lacks, and that agents expect.
func reasoningOf(message string) string { return unquote(member([]byte(message), "reasoning_content")) }

func fromCompletion(c *openai.ChatCompletion, reasoning string) reply {
	message, cache := c.Choices[0].Message, c.Usage.PromptTokensDetails
	r := reply{
		id: c.ID, text: message.Content, reasoning: reasoning, stop: stopOf(c.Choices[0].FinishReason),
		usage: usageOf(c.Usage.PromptTokens, cache.CachedTokens, cache.CacheWriteTokens, c.Usage.CompletionTokens),
	}
	for _, call := range message.ToolCalls {
		r.calls = append(r.calls, script.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	r.entries = []string{quote(message.ToParam())}
	if reasoning != "" {
		r.entries[0] = `{"reasoning_content":` + quote(reasoning) + "," + r.entries[0][1:]
	}
	return r
}

func readResponse(ctx context.Context, url string, x *exchange) (reply, error) {
	service := responses.NewResponseService(openAIOptions(url, x)...)
	if x.whole {
		response, err := service.New(ctx, responses.ResponseNewParams{})
		if err != nil {
			return reply{}, err
		}
		return fromResponse(response), nil
	}
	var live reply // what an agent takes from the events as they come, which the last event must repeat
	stream := service.NewStreaming(ctx, responses.ResponseNewParams{})
	defer stream.Close()
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta":
			live.text += event.Delta
			x.hear(event.Delta)
		case "response.output_item.done":
			live.calls = append(live.calls, callsOf(event.Item)...)
		case "response.failed":
			return live, errors.New(event.Response.Error.Message)
		case "response.completed", "response.incomplete":
			r := fromResponse(&event.Response)
			if r.text != live.text || !sameCalls(r.calls, live.calls) {
				return live, errors.New("the last event differs from those before it")
			}
			return r, nil
		}
	}
	return live, stream.Err()
}

func callsOf(item responses.ResponseOutputItemUnion) []script.Call {
	if item.CallID == "" {
		return nil
	}
	return []script.Call{{ID: item.CallID, Name: item.Name, Arguments: item.Arguments.OfString + item.Input}}
}

func fromResponse(response *responses.Response) reply {
	usage, cache := response.Usage, response.Usage.InputTokensDetails
	r := reply{
		id: response.ID, text: response.OutputText(),
		stop:  stopOf(cmp.Or(response.IncompleteDetails.Reason, string(response.Status))),
		usage: usageOf(usage.InputTokens, cache.CachedTokens, cache.CacheWriteTokens, usage.OutputTokens),
	}
	for _, item := range response.Output {
		r.entries, r.calls = append(r.entries, item.RawJSON()), append(r.calls, callsOf(item)...)
		for _, part := range item.Summary {
			r.reasoning += part.Text
		}
	}
	if r.stop == stopEnd && len(r.calls) > 0 {
		r.stop = stopCalls // this wire has no word for it
	}
	return r
}
