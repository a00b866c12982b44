package e2e

import (
	"encoding/json"
	"testing"

	"tsugi/internal/script"
)

const paid = "price: {input: 3, output: 15}"

func TestEachListedModelAnswersToItsID(t *testing.T) {
	t.Parallel()
	for routes, want := range map[string][]string{
		"":                           {"m1", "m2", "tsugi"},
		"routes: [{match: '*'}]":     {"m1", "tsugi/m2", "tsugi"},
		"routes: [{rank: cost}]":     {"tsugi/m1", "tsugi/m2", "tsugi"},
		"routes: [{models: [m1]}]":   {"m1", "tsugi"},
		"routes: [{match: 'gpt-*'}]": {"tsugi/m1", "tsugi/m2"},
		"routes: [{models: [m1], trial: {model: m2, share: 0.5}}]": {"tsugi/m1", "tsugi/m2", "tsugi"},
		"policies: {default: {regions: [jp]}}":                     {"m1", "tsugi"},
	} {
		t.Run(routes, func(t *testing.T) {
			t.Parallel()
			first, second := scripted(t, "chat", script.Say("m1")).withModel("region: jp"), scripted(t, "chat", script.Say("m2")).withModel(paid)
			s := serve(t, models(first, second)+routes)
			var list struct {
				Data []struct {
					ID   string
					Name string `json:"display_name"`
					Paid bool
				}
			}
			must(t, json.Unmarshal([]byte(s.fetch(t, "/v1/models", "").ok(t).raw), &list))
			var ids []string
			for _, model := range list.Data {
				if ids = append(ids, model.ID); model.ID != "tsugi" {
					c := talk("chat", "Hello.")
					c.model = model.ID
					c.next(t, s).is(t, model.Name)
					equal(t, "that "+model.Name+" is paid", model.Paid, model.Name == "m2")
				}
			}
			equal(t, "the ids", ids, want)
		})
	}
}
