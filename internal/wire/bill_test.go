package wire

import (
	"testing"

	"tsugi/internal/llm"
	"tsugi/internal/rawjson"
)

func TestReadBillTakesOnlyARealCost(t *testing.T) {
	for cost, want := range map[string]*float64{
		`0.5`: new(0.5), `0`: new(0.0), `-1`: nil, `"0.5"`: nil, `null`: nil, `1e999`: nil, `-1e999`: nil,
	} {
		holder, err := rawjson.Parse([]byte(`{"usage":{"cost":` + cost + `}}`))
		if err != nil {
			t.Fatal(err)
		}
		var bill llm.Bill
		switch ReadBill(&bill, holder); {
		case bill.USD == nil && want != nil:
			t.Errorf("a cost of %s was ignored", cost)
		case bill.USD != nil && (want == nil || *bill.USD != *want):
			t.Errorf("a cost of %s was billed as $%v", cost, *bill.USD)
		}
	}
}
