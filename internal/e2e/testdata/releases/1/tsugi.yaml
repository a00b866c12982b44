listen: 127.0.0.1:0
hosts: [tsugi.internal]
store: tsugi.db
retention: {age: 36500d, size: 1GiB}
limits: {attempts: 8, time: 30m, in_flight: 512MiB, repeats: 3}

backends:
  cloud:
    preset: anthropic
    url: http://127.0.0.1:1
    key: "${CLOUD_KEY:-dummy}"
    region: us
    timeouts: {first_token: 10m, idle: 90s}
  local: {wire: chat, url: "http://127.0.0.1:1/v1", keys: [dummy-1, dummy-2], region: jp, concurrency: 2}

models:
  large:
    backend: cloud
    id: large-1
    region: us
    context: 200000
    max_output: 8192
    inputs: [text, image, pdf]
    outputs: text
    tools: native
    reasoning: true
    unsure: ask
    deny_tools: [deploy]
    price: {input: 3, cache_read: 0.3, cache_write: 3.75, output: 15}
    cache: {ttl: 5m, min_tokens: 1024}
  small:
    backend: local
    id: small-1
    context: 32768
    unsure: text
    cache: {ttl: 0, min_tokens: 1}

routes:
  - {name: titles, match: "*", roles: side, models: small, rank: latency, repair: false}
  - {match: paid, models: large, rank: cost}
  - {match: "trial-*", models: large, rank: balanced, trial: {model: small, share: 1}}
  - name: main
    match: ["*"]
    roles: [main, subagent]
    models: [large, small]
    rank: order
    max_switches: 3
    effort: {default: low, max: high}

keys:
  - {name: ada, key: ada-key, admin: true}
  - {name: bob, key: bob-key, policy: daily}
  - {name: cho, key: cho-key, policy: monthly}

policies:
  default: {budget: {run: 1}}
  daily: {budget: {day: 0.5}}
  monthly: {regions: [jp, us], deny_tools: WebFetch, budget: {month: 0.5}, store_content: false}

effects:
  - {tools: [charge, "mcp__stripe__create_*"], key_argument: key, failed: declined, repeat: refuse}
  - {tools: write_note, when: {path: '\.txt$'}, identity: [path], repeat: confirm}
