package backend

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/script"
)

func TestBrokenStreams(t *testing.T) {
	hello := script.Say("Hello.")
	for _, wire := range []string{"anthropic", "chat", "responses", "ollama"} {
		for name, tc := range map[string]struct {
			reply script.Reply
			text  string
			kind  llm.FaultKind
		}{
			"whole":                  {hello, "Hello.", ""},
			"dropped before headers": {hello.Then(script.Cut, 0), "", llm.Down},
			"dropped after text":     {hello.Then(script.Cut, script.AfterText), "Hello.", llm.Cut},
			"ended early":            {hello.Then(script.End, script.AfterText), "Hello.", llm.Cut},
			"an error event":         {hello.Then(script.ErrorEvent, script.AfterText), "Hello.", llm.Down},
			"half an event":          {script.Reply{Raw: []string{"data: {\"cho\n\n"}}, "", llm.Cut},
			"silent after text":      {hello.Then(script.Hang, script.AfterText), "Hello.", llm.Cut},
		} {
			settings := "wire: " + wire
			if tc.reply.Fault == script.Hang {
				settings += ", timeouts: {idle: 1ms}"
				tc.text = "" // whether it arrives is up to the scheduler
			}
			if r := serve(t, script.New(tc.reply), settings).complete(); !strings.HasPrefix(r.text, tc.text) || r.kind() != tc.kind {
				t.Errorf("%s, %s: got %q and %+v", wire, name, r.text, r.fault)
			}
		}
	}
}

// paced answers with a status, sends each frame after ten seconds of silence, and then stays silent.
func paced(status int, frames ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server does not notice the client leave
		w.WriteHeader(status)
		for _, frame := range frames {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(10 * time.Second):
				fmt.Fprintf(w, "data: %s\n\n", frame)
			case <-r.Context().Done():
			}
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func TestTimeouts(t *testing.T) {
	const (
		text   = `{"choices":[{"delta":{"content":"a"}}]}`
		finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	)
	ping := func(n int) string { return fmt.Sprintf(`{"choices":[],"created":%d}`, n) }
	arguments := func(piece string) string {
		return `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"` + piece + `"}}]}}]}`
	}
	slowToReject := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer key-1" {
			time.Sleep(40 * time.Second)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		paced(http.StatusOK)(w, r)
	}
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		seconds time.Duration // until the call ends
		kind    llm.FaultKind
		message string
	}{
		"silence":                {paced(200), 45, llm.Down, "timeouts.first_token"},
		"pings":                  {paced(200, ping(1), ping(2), ping(3), ping(4), ping(5)), 45, llm.Down, "timeouts.first_token"},
		"keep-alives in words":   {paced(200, "a", "b", "c", "d", "e"), 45, llm.Down, "timeouts.first_token"},
		"silence after text":     {paced(200, text, text), 20 + 15, llm.Cut, "timeouts.idle"},
		"pings after text":       {paced(200, text, ping(1), ping(2), ping(3)), 10 + 15, llm.Cut, "timeouts.idle"},
		"a call is progress":     {paced(200, arguments("a"), arguments("b"), arguments("c"), arguments("d")), 40 + 15, llm.Cut, "timeouts.idle"},
		"a long reply":           {paced(200, text, text, text, text, text, finish, "[DONE]"), 70 + 1, "", ""},
		"silence after the end":  {paced(200, text, finish), 20 + 15, "", ""},
		"an error with no body":  {paced(503), 2, llm.Down, "HTTP 503"},
		"each key has its limit": {slowToReject, 40 + 45, llm.Down, "timeouts.first_token"},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, start := serveInMemory(t, tc.handler, "keys: [key-1, key-2], timeouts: {first_token: 45s, idle: 15s}"), time.Now()
			r := f.complete()
			took := time.Since(start)
			if took != tc.seconds*time.Second || r.kind() != tc.kind || r.fault != nil && !strings.Contains(r.fault.Message.Reveal(), tc.message) {
				t.Errorf("%s: after %v, got %+v", name, took, r.fault)
			}
		})
	}
}

func TestAClientThatLeavesEndsTheCall(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	f := serve(t, script.New(script.Say("Hello.").Then(script.Hang, script.AfterText)), "")
	stream, fault := f.pool.Open(ctx, f.call)
	if fault != nil {
		t.Fatal(fault)
	}
	defer stream.Close()
	for range stream.Events {
		leave()
	}
	if _, fault := stream.End(); fault == nil || fault.Kind != llm.Canceled {
		t.Errorf("got %+v", fault)
	}
}

func TestQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := script.New(script.Say("Hello."), script.Fail(http.StatusBadGateway, ""), script.Say("Hello."))
		f := serveInMemory(t, model, "concurrency: 1, timeouts: {first_token: 1s}")
		first, fault := f.pool.Open(t.Context(), f.call)
		if fault != nil {
			t.Fatal(fault)
		}
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		ended := make(chan string, 3)
		for i, ctx := range []context.Context{t.Context(), ctx, t.Context()} {
			go func() {
				call := f.call
				call.Request = call.Request.With(llm.Say(llm.User, fmt.Sprint("waiter ", i)))
				stream, fault := f.pool.Open(ctx, call)
				if fault == nil {
					stream.Close()
				}
				ended <- fmt.Sprint(i, " ", result{fault: fault}.kind())
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute) // waiting is not the backend's silence
		leave()
		if got := <-ended; got != "1 left" || len(model.Requests()) != 1 {
			t.Fatalf("with the one place taken, %q ended after %d requests", got, len(model.Requests()))
		}
		first.Close()
		got := []string{<-ended, <-ended}
		if slices.Sort(got); !slices.Equal(got, []string{"0 down", "2 "}) || !model.Requests()[1].Mentions("waiter 0") {
			t.Errorf("the others ended as %q", got)
		}
	})
}
