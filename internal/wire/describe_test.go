package wire

import (
	"regexp"
	"slices"
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/quirk"
)

// A small model writes its call in any tag that the instructions name.
func TestDescribedToolsNameOneTagToWrite(t *testing.T) {
	request := &llm.Request{Messages: []llm.Message{llm.Say(llm.User, "hi")}, Tools: []llm.Tool{{Name: "echo"}}}
	system := llm.PlainText(Fit(request, Target{Wire: otherWire, Quirks: quirk.Set{quirk.NoTools}}, nil).System)
	got := regexp.MustCompile(`<\w+>`).FindAllString(system, -1)
	if want := []string{"<tools>", "<tool_call>"}; !slices.Equal(got, want) {
		t.Errorf("the tags are %q, want %q", got, want)
	}
}
