package wire

import (
	"strconv"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

// The highest premiums that are known: for Anthropic's fast mode, and for OpenAI's priority tier.
const fastMode, priorityTier = 6, 2.5

// ReadBill takes what an object says of the cost of a call, in the words that all wires and their gateways share. The
// object is a chunk, a message or a response, and has the usage in it.
func ReadBill(bill *llm.Bill, holder rawjson.Value) {
	usage := holder.Get("usage")
	bill.Fast = max(bill.Fast, Fast(holder))
	if usage.Get("speed").Is("fast") {
		bill.Fast = fastMode
	}
	if usd, ok := dollars(usage.Get("cost")); ok {
		if usage.Get("is_byok").Bool() { // OpenRouter then charges only its fee, and the provider bills the user's own key
			upstream, _ := dollars(usage.Get("cost_details").Get("upstream_inference_cost"))
			usd += upstream
		}
		bill.USD = new(usd)
	}
}

// Fast returns the premium for speed that a request asks for or a reply was served at, as llm.Surcharges has it.
func Fast(body rawjson.Value) float64 {
	switch tier := body.Get("service_tier"); {
	case body.Get("speed").Is("fast"):
		return fastMode
	case tier.Is("priority"), tier.Is("fast"):
		return priorityTier
	}
	return 0
}

func dollars(v rawjson.Value) (usd float64, ok bool) {
	if v.Kind() != rawjson.KindNumber {
		return 0, false
	}
	usd, err := strconv.ParseFloat(string(v.Raw()), 64) // Float gives 0 for one out of range, which would pass for free
	if err != nil {
		return 0, false
	}
	return usd, usd >= 0
}
