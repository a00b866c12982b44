package responses

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	sdk "github.com/openai/openai-go/v3/responses"

	"tsugi/internal/llm"
	"tsugi/internal/sse"
	"tsugi/internal/wire"
)

var head = wire.Head{ID: "1", Model: "m", Created: time.Unix(1700000000, 0)}

var agentReply = []llm.Event{
	{Kind: llm.EventReasoning, Text: "Hm, "},
	{Kind: llm.EventReasoning, Text: "so."},
	{Kind: llm.EventSignature, Text: "S"},
	{Kind: llm.EventText, Text: "On \"it\","},
	{Kind: llm.EventText, Text: "\n今。"},
	{Kind: llm.EventEnd, End: &llm.End{
		Stop:  llm.StopCalls,
		Usage: llm.Usage{Input: 100, CacheRead: 90, CacheKnown: true, Output: 7, Reasoning: 2},
		Calls: []llm.Call{
			{ID: "a", Name: "mcp__pay__charge", Arguments: []byte(`{"n":1}`)},
			{ID: "b", Name: "apply_patch", Arguments: []byte(`{"input":"*** Begin\n\"x\""}`)},
			{ID: "c", Name: "tool_search", Arguments: []byte(`{"query":"q"}`)},
		},
	}},
}

func stream(req *llm.Request, events []llm.Event) (out []byte) {
	writer := newWriter(req, head)
	for _, event := range events {
		out = writer.Write(writer.KeepAlive(out), event)
	}
	return out
}

func frames(t testing.TB, stream []byte) (frames []string) {
	t.Helper()
	for reader := sse.NewReader(bytes.NewReader(stream)); ; {
		frame, err := reader.Next()
		if err != nil {
			return frames
		}
		if number := parse(t, string(frame)).Get("sequence_number").Int(); number != len(frames) {
			t.Fatalf("event %d has the number %d", len(frames), number)
		}
		frames = append(frames, string(frame))
	}
}

func serve(t *testing.T, contentType string, body []byte) *sdk.ResponseService {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	client := openai.NewClient(option.WithBaseURL(server.URL), option.WithAPIKey("dummy"))
	return &client.Responses
}

func TestTheSDKReadsAReply(t *testing.T) {
	req := &agentPrompt(t).Request
	whole, err := serve(t, "application/json", newWriter(req, head).Whole(nil, llm.Fold(agentReply))).
		New(t.Context(), sdk.ResponseNewParams{})
	if err != nil {
		t.Fatal(err)
	}
	reasoning, charge, patch := whole.Output[0].AsReasoning(), whole.Output[2].AsFunctionCall(), whole.Output[3].AsCustomToolCall()
	got := []string{
		whole.ID, string(whole.Status), whole.OutputText(), reasoning.Summary[0].Text, reasoning.EncryptedContent,
		charge.CallID, charge.Namespace, charge.Name, charge.Arguments, patch.Input, whole.Output[4].Type,
	}
	want := []string{
		"resp_1", "completed", "On \"it\",\n今。", "Hm, so.", "S",
		"a", "mcp__pay", "charge", `{"n":1}`, "*** Begin\n\"x\"", "tool_search_call",
	}
	if usage := whole.Usage; !slices.Equal(got, want) || usage.TotalTokens != 107 || usage.InputTokensDetails.CachedTokens != 90 {
		t.Errorf("got %q with %s\nwant %q", got, usage.RawJSON(), want)
	}

	events := serve(t, "text/event-stream", stream(req, agentReply)).NewStreaming(t.Context(), sdk.ResponseNewParams{})
	var open, last string
	var closed int64
	for events.Next() {
		switch event := events.Current(); {
		case event.Type == "response.output_item.added" && open == "" && event.OutputIndex == closed:
			open = event.Item.ID
		case event.Type == "response.output_item.done" && event.Item.ID == open:
			open = ""
			closed++
		case event.Response.ID != "":
			last = event.Response.RawJSON()
		case event.ItemID != open || open == "":
			t.Errorf("%s is outside its item", event.RawJSON())
		}
	}
	if events.Err() != nil || closed != 5 || last != whole.RawJSON() {
		t.Errorf("the stream closed %d items, and ended in %v with\n%s\nwant\n%s", closed, events.Err(), last, whole.RawJSON())
	}
}

func TestHowAStreamEnds(t *testing.T) {
	req := &agentPrompt(t).Request
	ending := func(end llm.End) []byte {
		return stream(req, []llm.Event{{Text: "a"}, {Kind: llm.EventEnd, End: &end}})
	}
	failing := func(fault llm.Fault) []byte {
		writer := newWriter(req, head)
		out := writer.Fail(writer.Write(nil, llm.Event{Text: "a"}), &fault)
		if bytes.Contains(out, []byte("output_item.done")) {
			t.Errorf("a failed reply finished an item: %s", out)
		}
		return out
	}
	for _, c := range []struct {
		stream     []byte
		kind, says string
	}{
		{ending(llm.End{Stop: llm.StopSequence}), "completed", `"incomplete_details":null`},
		{ending(llm.End{Stop: llm.StopLength}), "incomplete", `"reason":"max_output_tokens"`},
		{ending(llm.End{Stop: llm.StopRefusal}), "incomplete", `"reason":"content_filter"`},
		{ending(llm.End{Stop: llm.StopLength, Calls: []llm.Call{{Name: "x", Arguments: []byte("{}")}}}), "completed", `"name":"x"`},
		{failing(llm.Fault{Kind: llm.Down}), "failed", `"code":"server_error"`},
		{failing(llm.Fault{Kind: llm.Invalid}), "failed", `"code":"invalid_prompt"`},
		{failing(llm.Fault{Kind: llm.KeyRejected, Status: 429, RetryAfter: 20 * time.Second}), "failed", "try again in 20s"},
	} {
		all := frames(t, c.stream)
		if last := all[len(all)-1]; !parse(t, last).Get("type").Is("response."+c.kind) || !strings.Contains(last, c.says) {
			t.Errorf("got %s\nwant %s with %s", last, c.kind, c.says)
		}
	}
}

func TestReasoningKeepsTheIDThatItWasSignedUnder(t *testing.T) {
	events := []llm.Event{
		{Kind: llm.EventReasoning, Text: "a"}, {Kind: llm.EventSignature, Text: "S", ID: "rs_issued"},
		{Kind: llm.EventEnd, End: &llm.End{}},
	}
	whole := parse(t, string(newWriter(&llm.Request{}, head).Whole(nil, events)))
	expect(t, whole.Get("output").First(), map[string]string{"id": `"rs_issued"`, "encrypted_content": `"S"`})
}
