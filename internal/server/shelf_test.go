package server

import (
	"fmt"
	"strings"
	"testing"

	"tsugi/internal/buffer"
	"tsugi/internal/rawjson"
)

func longBody(name string, size int) []byte {
	return fmt.Appendf(buffer.Get(2*size), `["%s","%s"]`, name, strings.Repeat("x", size))
}

func shelve(t *testing.T, s *shelf, from origin, src []byte) {
	t.Helper()
	parser := new(rawjson.Parser)
	value, err := parser.Parse(src)
	if err != nil {
		t.Fatal(err)
	}
	s.put(from, parser, value.Size())
}

func TestShelfGivesABodyOnceAndOnlyToItsOrigin(t *testing.T) {
	var s shelf
	mine := origin{"me", "/v1/messages"}
	shelve(t, &s, mine, longBody("a", leastShelved))
	for _, step := range []struct {
		from  origin
		name  string
		found bool
	}{
		{origin{"you", mine.path}, "a", false}, {origin{"me", "/v1/responses"}, "a", false}, {mine, "b", false},
		{mine, "a", true}, {mine, "a", false},
	} {
		if parser, _ := s.take(step.from, longBody(step.name, leastShelved+9)); (parser != nil) != step.found {
			t.Errorf("%+v: found is %v", step, parser != nil)
		}
	}
}

func TestShelfIsBounded(t *testing.T) {
	for _, size := range []int{leastShelved, 1 << 20} {
		var s shelf
		for i := range 2 * shelfItems {
			shelve(t, &s, origin{}, longBody(fmt.Sprint(i), size))
		}
		if want := min(shelfItems, shelfBytes/size-1); len(s.items) != want {
			t.Errorf("of %d bytes each, it keeps %d, want %d", size, len(s.items), want)
		}
	}
}
