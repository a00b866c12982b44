package rawjson

import (
	"math/big"
	"strings"
)

// CanonicalNumber spells 10, 10.0 and 1e1 alike: as 0, or as digits with no zero at either end and an exponent. It works
// on the digits, since a float would make one number of two long account ids. Stored identities of effects are hashes of
// this spelling, so it never changes.
func (v Value) CanonicalNumber() string {
	number := string(v.Raw())
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	const longestPower = 20 // past it the number stays as it is, since reading the power would take quadratic time
	if len(power) > longestPower {
		return number
	}
	exponent := big.NewInt(int64(len(digits) - len(significant) - len(fraction)))
	if stated, ok := new(big.Int).SetString(power, 10); ok {
		exponent.Add(exponent, stated)
	}
	return mantissa[:len(mantissa)-len(unsigned)] + significant + "e" + exponent.String()
}
