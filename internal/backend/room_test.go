package backend

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/script"
)

func TestTheLargestRepliesFailFirst(t *testing.T) {
	for _, replies := range []int{1, 2, 4, 16, 100} {
		const step = 64 << 10
		pool := New()
		small, rooms := pool.NewRoom(512<<20), make([]*Room, replies)
		for i := range rooms {
			rooms[i] = pool.NewRoom(512 << 20)
		}
		for len(rooms) > 0 {
			for i := 0; i < len(rooms); i++ {
				if room := rooms[i]; room.resize(int(room.held.Load()), int(room.held.Load())+step, 0) != nil {
					room.Release()
					rooms = append(rooms[:i], rooms[i+1:]...)
				}
			}
			if fault := small.resize(0, 4*step, 0); fault != nil || pool.rooms.held.Load() > small.limit {
				t.Fatalf("with %d bytes held, a small reply got %v", pool.rooms.held.Load(), fault)
			}
			small.Release()
		}
		if held := pool.rooms.held.Load(); held != 0 {
			t.Fatalf("%d bytes were not given back", held)
		}
	}
}

// Each row's frame comes without end, with a new number in place of #.
func TestWhateverAReplyKeepsTakesRoom(t *testing.T) {
	for _, tc := range []struct{ wire, frame string }{
		{"chat", `{"choices":[{"delta":{"content":"words #"}}]}`},
		{"chat", `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"words #"}}]}}]}`},
		{"chat", `{"choices":[{"delta":{"tool_calls":[{"index":#}]}}]}`},
		{"chat", `{"choices":[{"delta":{"unknown":#}}]}`},
		{"anthropic", `{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"words #"}}`},
		{"anthropic", `{"type":"content_block_start","index":#,"content_block":{"type":"text"}}`},
		{"anthropic", `{"type":"message_delta","usage":{"unknown":#}}`},
		{"responses", `{"type":"response.function_call_arguments.delta","delta":"words #"}`},
		{"responses", `{"type":"response.unknown"}`},
		{"ollama", `{"message":{"tool_calls":[{}]}}`},
	} {
		f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for n, err := 0, error(nil); err == nil; n++ {
				_, err = io.WriteString(w, "data: "+strings.ReplaceAll(tc.frame, "#", fmt.Sprint(n))+"\n\n")
			}
		}), "wire: "+tc.wire)
		f.call.Request.Wire, f.call.Room = tc.wire, &Room{all: &f.pool.rooms, limit: 128 << 10}
		if r := f.complete(); r.kind() != llm.Refused || !strings.HasSuffix(r.fault.Message.Reveal(), " 0 MiB") || f.call.Room.Spent() {
			t.Errorf("%s: with %d bytes held, got %+v", tc.frame, f.call.Room.held.Load(), r.fault)
		}
		if f.complete(); !f.call.Room.Spent() {
			t.Errorf("%s: a third model would be asked", tc.frame)
		}
	}
}

func TestACallCountsWhatItTakesToCheck(t *testing.T) {
	const size = 30_000
	for _, wire := range []string{"anthropic", "chat", "responses", "ollama"} {
		for value, want := range map[string]llm.FaultKind{
			`"` + strings.Repeat("a", size) + `"`:     "",
			`"` + strings.Repeat("a", 3*size) + `"`:   llm.Refused,
			`[` + strings.Repeat("0,", size/2) + `0]`: llm.Refused,
		} {
			f := serve(t, script.New(script.Use("read", `{"path":`+value+`}`)), "wire: "+wire)
			f.call.Room = &Room{all: &f.pool.rooms, limit: 16 * size}
			if r := f.complete(); r.kind() != want {
				t.Errorf("%s: %d bytes of %.5s got %+v", wire, len(value), value, r.fault)
			}
		}
	}
}
