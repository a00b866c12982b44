package cli

import "testing"

func TestReplay(t *testing.T) {
	path := routingFile(t, "tsugi.yaml", routingConfig)
	trace := routingFile(t, "trace.jsonl", `{"input_length":10000,"block_size":10000,"hash_ids":[1],"run":"r","stop":"tool_use"}
		{"timestamp":9000,"input_length":10000,"block_size":10000,"hash_ids":[1],"run":"r","stop":"end_turn"}`)
	wantPrinted(t, 0, []string{"replay", "--config", path, trace}, "requests: 2. Runs: 1.",
		"cost $0.0330 0.0% 50.0% 2.3s 0 cached 2", "list-price (baseline) $0.0400 21.2%", "clairvoyant (bound) $0.0330")
	wantPrinted(t, 0, []string{"replay", "--config", path, trace, "--json", "--cache-tokens", "1"}, `"cache_hit_rate": 0,`)
	wantPrinted(t, 1, []string{"replay", "--config", path, path}, "has no requests")
	wantPrinted(t, 1, []string{"replay", trace, "--config", routingFile(t, "bare.yaml", "backends: {a: {preset: ollama}}")},
		"needs a config that lists them")
}
