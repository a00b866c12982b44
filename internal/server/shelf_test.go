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

// A body keeps all of its buffer alive, which may have been made for a far longer one.
func TestShelfIsBounded(t *testing.T) {
	for _, room := range []int{2 * leastShelved, 4 << 20} {
		var s shelf
		for i := range 2 * shelfItems {
			shelve(t, &s, origin{}, append(make([]byte, 0, room), longBody(fmt.Sprint(i), leastShelved)...))
		}
		if want := min(shelfItems, shelfBytes/room-1); len(s.items) != want {
			t.Errorf("of buffers of %d bytes, it keeps %d, want %d", room, len(s.items), want)
		}
	}
}
