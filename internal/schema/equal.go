package schema

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"tsugi/internal/rawjson"
)

// Equal reports whether two JSON texts stand for the same value. Numbers are compared by their digits, never as floats.
func Equal(a, b []byte) bool {
	x, errX := rawjson.Parse(a)
	y, errY := rawjson.Parse(b)
	return errX == nil && errY == nil && equal(x, y)
}

func equal(a, b rawjson.Value) bool {
	switch {
	case a.Kind() != b.Kind():
		return false
	case bytes.Equal(a.Raw(), b.Raw()):
		return true
	}
	switch a.Kind() {
	case rawjson.KindString:
		return a.Str() == b.Str()
	case rawjson.KindNumber:
		return a.CanonicalNumber() == b.CanonicalNumber()
	case rawjson.KindArray:
		return slices.EqualFunc(slices.Collect(a.Items()), slices.Collect(b.Items()), equal)
	case rawjson.KindObject:
		return maps.EqualFunc(a.Map(), b.Map(), equal)
	}
	return false
}

// Parse is rawjson.Parse for text that must read in one way only: it refuses a key that is repeated with another value.
func Parse(src []byte) (rawjson.Value, error) {
	v, err := rawjson.Parse(src)
	if err != nil {
		return v, err
	}
	return v, oneReading(v)
}

func oneReading(v rawjson.Value) error {
	switch v.Kind() {
	case rawjson.KindArray:
		for item := range v.Items() {
			if err := oneReading(item); err != nil {
				return err
			}
		}
	case rawjson.KindObject:
		seen := map[string]rawjson.Value{}
		for key, value := range v.Members() {
			name := key.Decode()
			if earlier, ok := seen[name]; ok && !equal(earlier, value) {
				return fmt.Errorf("the key %.60q appears twice with different values", name)
			}
			seen[name] = value
			if err := oneReading(value); err != nil {
				return err
			}
		}
	}
	return nil
}
