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

func putParsed(t *testing.T, c *bodyCache, key cacheKey, src []byte) {
	t.Helper()
	parser := new(rawjson.Parser)
	value, err := parser.Parse(src)
	if err != nil {
		t.Fatal(err)
	}
	c.put(key, parser, value.Size())
}

func TestCacheGivesABodyOnceAndOnlyToItsKey(t *testing.T) {
	var c bodyCache
	mine := cacheKey{"me", "/v1/messages"}
	putParsed(t, &c, mine, longBody("a", minCachedBody))
	for _, step := range []struct {
		key   cacheKey
		name  string
		found bool
	}{
		{cacheKey{"you", mine.path}, "a", false}, {cacheKey{"me", "/v1/responses"}, "a", false}, {mine, "b", false},
		{mine, "a", true}, {mine, "a", false},
	} {
		if parser, _ := c.take(step.key, longBody(step.name, minCachedBody+9)); (parser != nil) != step.found {
			t.Errorf("%+v: found is %v", step, parser != nil)
		}
	}
}

// A body keeps all of its buffer alive, which may have been made for a far longer one.
func TestCacheIsBounded(t *testing.T) {
	for _, room := range []int{2 * minCachedBody, 4 << 20} {
		var c bodyCache
		for i := range 2 * cacheItems {
			putParsed(t, &c, cacheKey{}, append(make([]byte, 0, room), longBody(fmt.Sprint(i), minCachedBody)...))
		}
		if want := min(cacheItems, cacheBytes/room-1); len(c.items) != want {
			t.Errorf("of buffers of %d bytes, it keeps %d, want %d", room, len(c.items), want)
		}
	}
}

func TestCacheDropsABodyThatItsConversationHasOutgrown(t *testing.T) {
	var c bodyCache
	putParsed(t, &c, cacheKey{}, longBody("a", minCachedBody))
	if parser, _ := c.take(cacheKey{}, longBody("a", 8*minCachedBody)); parser != nil || len(c.items) != 0 || c.bytes != 0 {
		t.Errorf("found is %v, and %d bodies of %d bytes are left", parser != nil, len(c.items), c.bytes)
	}
}
