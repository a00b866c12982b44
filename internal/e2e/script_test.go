package e2e

import (
	"testing"

	"tsugi/internal/script"
)

// Every other test trusts the scripted backend, so the official SDKs read it here with nothing in between.
func TestSDKsReadTheScriptedBackend(t *testing.T) {
	t.Parallel()
	each(t, clientWires, func(t *testing.T, wire string) {
		want := script.Reply{
			Reasoning: "Twice, then.", Signature: "signed", Text: "こんにちは <b>", Calls: []script.Call{ping, ping}, Chunk: 3,
			Usage: script.Usage{Input: 100, CacheRead: 60, CacheWrite: 30, Output: 7},
		}
		b := scripted(t, wire, want, want.Then(script.Cut, script.AfterCalls), want.Then(script.ErrorEvent, 1))
		c := talk(wire, "Echo twice.")
		r := c.send(t.Context(), b.server.URL).is(t, want.Text, want.Calls...)
		equal(t, "the reasoning", r.reasoning, want.Reasoning)
		equal(t, "the usage", r.usage, want.Usage)

		cut := c.keep(r, "pong").send(t.Context(), b.server.URL)
		if cut.err == nil || !sameCalls(cut.calls, want.Calls) {
			t.Errorf("want whole calls and then an error, got %s", cut)
		}
		seen := b.request(t, 1)
		equal(t, "the tools", seen.Tools, []string{"echo", "write_note"})
		equal(t, "the calls in the history", seen.Calls(), r.calls)
		equal(t, "the results", seen.Results(),
			[]script.Result{{ID: r.calls[0].ID, Text: "pong"}, {ID: r.calls[1].ID, Text: "pong"}})

		if failed := c.send(t.Context(), b.server.URL); failed.err == nil {
			t.Errorf("want an error, got %s", failed)
		}
	})
}
