// Package buffer recycles the byte slices that hold prompts, which would otherwise be most of the collector's work.
package buffer

import (
	"math/bits"
	"sync"
)

// Each pool holds one power of two, so that a small request on a long stream never keeps a large buffer.
const smallest, largest = 11, 23

var pools [largest + 1]sync.Pool

// Get returns an empty slice with room for size bytes.
func Get(size int) []byte {
	class := max(smallest, bits.Len(uint(size)))
	if class > largest {
		return make([]byte, 0, size)
	}
	if b, ok := pools[class].Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, 0, 1<<class)
}

// Put takes a slice back. Nothing may refer to it any more.
func Put(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= smallest && class <= largest {
		b = b[:0]
		pools[class].Put(&b)
	}
}
