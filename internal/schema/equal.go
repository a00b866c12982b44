package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
		return readDecimal(a) == readDecimal(b)
	case rawjson.KindArray:
		return slices.EqualFunc(slices.Collect(a.Items()), slices.Collect(b.Items()), equal)
	case rawjson.KindObject:
		x, y := members(a), members(b)
		for name, value := range x {
			if other, ok := y[name]; !ok || !equal(value, other) {
				return false
			}
		}
		return len(x) == len(y)
	}
	return false
}

func members(object rawjson.Value) map[string]rawjson.Value {
	byName := map[string]rawjson.Value{}
	for name, value := range object.Members() {
		byName[name.Decode()] = value
	}
	return byName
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

// A decimal is digits × 10^exponent, with no zero at either end of digits, so equal numbers are equal decimals.
type decimal struct {
	negative bool
	digits   string
	exponent int64
}

func readDecimal(number rawjson.Value) decimal {
	text, negative := strings.CutPrefix(strings.ToLower(string(number.Raw())), "-")
	text, power, _ := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(text, ".")
	exponent, _ := strconv.ParseInt(power, 10, 62) // 0 if there is none; the nearest bound if it is absurd
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return decimal{}
	}
	return decimal{negative, digits, exponent + int64(len(padded)-len(digits)-len(fraction))}
}
