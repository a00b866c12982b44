package responses

import (
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
)

// Whatever is accepted from a client can be sent to a backend, as a request that would itself be accepted.
func FuzzDecode(f *testing.F) {
	f.Add(`{"model":"m","tool_choice":{"type":"custom","name":"apply_patch"},"tools":` + agentTools +
		`,"input":` + agentHistory + `}`)
	f.Add(`{"model":"m","input":"hi","text":{"format":{"type":"json_object"}},"reasoning":{"effort":"low"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		body, err := rawjson.Parse([]byte(text))
		if err != nil {
			return
		}
		req, err := decodeRequest(body)
		if err != nil {
			if llm.AsFault(err, llm.Down).Kind != llm.Invalid {
				t.Fatalf("%v is not an Invalid fault", err)
			}
			return
		}
		encode(t, req, fullTarget)
		sent, _ := encode(t, req, plainTarget)
		if _, err := decodeRequest(sent); err != nil {
			t.Fatalf("%v in %s", err, sent.Raw())
		}
	})
}

// Whatever is accepted from a backend can be written to a client. Each line is a frame.
func FuzzRead(f *testing.F) {
	prompt := agentPrompt(f)
	f.Add(strings.Join([]string{delta(`a\ud83d`), added(call("1", "a", "")), argue("1", "{}"), completed(message("m", "a"))}, "\n"))
	f.Add(strings.Join(frames(f, stream(&prompt.Request, agentReply)), "\n"))
	f.Fuzz(func(t *testing.T, text string) {
		var sent []string
		for line := range strings.Lines(text) {
			if _, err := rawjson.Parse([]byte(line)); err == nil {
				sent = append(sent, line)
			}
		}
		if events, err := read(t, prompt, sent...); err == nil {
			judge(events[len(events)-1].End)
			frames(t, stream(&prompt.Request, events))
			parse(t, string(newWriter(&prompt.Request, wire.Head{}).Whole(nil, events)))
		}
	})
}

// judge stands for the relay, which lets only valid arguments on one line reach a writer.
func judge(end *llm.End) {
	for i := range end.Calls {
		arguments, _ := rawjson.Parse(end.Calls[i].Arguments)
		end.Calls[i].Arguments = new(rawjson.Writer).Compact(arguments).B
	}
}
