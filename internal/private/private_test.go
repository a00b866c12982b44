package private

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestAQuoteComesOutOnlyByName(t *testing.T) {
	quote := Quote("my salary").Map(func(words string) string { return "failed on: " + words })
	record := struct{ Text Text }{quote}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %s %q %+v", quote, quote, quote, record)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "text", quote, "record", record)
	if err := json.MarshalWrite(&out, record); err != nil || strings.Contains(out.String(), "salary") {
		t.Errorf("got %s, %v", &out, err)
	}
	if revealed, err := json.Marshal(record, Revealed); string(revealed) != `{"Text":"failed on: my salary"}` {
		t.Errorf("revealed, it is %s, %v", revealed, err)
	}
}
