package quirk

import (
	"slices"
	"testing"
)

func TestMissing(t *testing.T) {
	for name, tc := range map[string]struct{ has, named, want Set }{
		"a new quirk":             {Set{NoEffort}, Set{NoTools}, Set{NoTools}},
		"one that it has":         {Set{NoEffort, NoTools}, Set{NoTools}, nil},
		"another field":           {NoField.Of("seed"), NoField.Of("seed", "user"), Set{"no_field=user"}},
		"a first cap":             {nil, MaxOutput.Of("8192"), Set{"max_output=8192"}},
		"a lower cap":             {MaxOutput.Of("8192"), MaxOutput.Of("4096"), Set{"max_output=4096"}},
		"a higher cap":            {MaxOutput.Of("16384", "4096"), MaxOutput.Of("8192"), nil},
		"no cap, beside one":      {MaxOutput.Of("4096"), Set{NoTools}, Set{NoTools}},
		"the fault of the client": {Set{Reference}, Set{NoExtras, NoCacheMarks, NoEffort}, Set{NoEffort}},
	} {
		if got := tc.has.Missing(tc.named); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestASharedSetIsNotChanged(t *testing.T) {
	shared := append(make(Set, 0, 8), "max_output=4096", NoTools)
	a, b, c := shared.With(Set{NoEffort}), shared.With(Set{NoSampling, NoTools}), shared.Without(MaxOutput)
	got := slices.Concat(shared, a[2:], b[2:], c)
	if want := (Set{"max_output=4096", NoTools, NoEffort, NoSampling, NoTools}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
