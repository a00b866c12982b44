package backend

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"tsugi/internal/buffer"
	"tsugi/internal/rawjson"
	"tsugi/internal/wire"
	"tsugi/internal/wire/anthropic"
	"tsugi/internal/wire/wires"
)

// agentRequest is a tool loop of about that many bytes, most of them source code in results.
func agentRequest(size int) []byte {
	code, _ := json.Marshal(strings.Repeat("\tif err := load(\"config\", &cfg); err != nil {\n\t\treturn err\n\t}\n", 40))
	var body strings.Builder
	body.WriteString(`{"model":"m","max_tokens":32000,"stream":true,"system":` + string(code) + `,"tools":[`)
	for i := range 12 {
		fmt.Fprintf(&body, `{"name":"tool%d","description":%s,"input_schema":`+
			`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}},`, i, code)
	}
	body.WriteString(`{"name":"last"}],"messages":[{"role":"user","content":"Fix the build."}`)
	for i := 0; body.Len() < size; i++ {
		fmt.Fprintf(&body, `,{"role":"assistant","content":[{"type":"text","text":"Reading."},`+
			`{"type":"tool_use","id":"t%d","name":"tool1","input":{"path":"main.go"}}]},`+
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t%[1]d","content":%s}]}`, i, code)
	}
	return []byte(body.String() + "]}")
}

// BenchmarkTranslate decodes a 200 KB request and encodes it for each wire, turn about with a plain encoding/json
// round trip of the same body. It reports how many times as fast it is.
func BenchmarkTranslate(b *testing.B) {
	body := agentRequest(200_000)
	for _, spec := range wires.All {
		b.Run(spec.Name, func(b *testing.B) {
			var ours, plain time.Duration
			for b.Loop() {
				start := time.Now()
				parsed, _ := rawjson.Parse(body)
				req, err := anthropic.Spec.Client.Decode(parsed)
				if err != nil {
					b.Fatal(err)
				}
				buffer.Put(spec.Backend.Encode(buffer.Get(len(body)), wire.Fit(req, wire.Target{Wire: spec}, nil)))
				middle := time.Now()

				var value any
				if err := json.Unmarshal(body, &value); err != nil {
					b.Fatal(err)
				}
				if _, err := json.Marshal(value); err != nil {
					b.Fatal(err)
				}
				ours, plain = ours+middle.Sub(start), plain+time.Since(middle)
			}
			b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(plain)/float64(ours), "times-as-fast")
		})
	}
}
