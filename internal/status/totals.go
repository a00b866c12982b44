package status

import (
	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/cost"
	"tsugi/internal/relay"
	"tsugi/internal/store"
)

// Totals sum up some requests.
type Totals struct {
	Requests     int         `json:"requests"`
	Failed       int         `json:"failed"`
	Repairs      int         `json:"repairs"`
	Rescues      int         `json:"rescues"`
	CacheHitRate *float64    `json:"cache_hit_rate"` // nil if no backend said
	Cost         cost.Amount `json:"-"`
}

type totalsMembers Totals

// MarshalJSONTo implements json.MarshalerTo.
func (t *Totals) MarshalJSONTo(e *jsontext.Encoder) error {
	return cost.Marshal(e, (*totalsMembers)(t), t.Cost)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *Totals) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	return cost.Unmarshal(d, (*totalsMembers)(t), &t.Cost)
}

func totalsOf(t store.Tally) Totals {
	return Totals{t.Requests, t.Errors, t.Paths[relay.PathRepaired], t.Paths[relay.PathRescued], t.CacheHitRate, t.Cost}
}
