listen: 127.0.0.1:8088
store: tsugi.db                    # a SQLite file (default: in the user's state folder) or postgres://…
keys:                              # without keys, tsugi serves loopback only
  - {name: tokyo, key: "${TOKYO_KEY}", policy: jp-only}
  - {name: ops, key: "${OPS_KEY}", admin: true}

backends:
  local:
    wire: ollama                   # ollama | chat | responses | anthropic
    url: http://127.0.0.1:11434    # with or without /v1
    region: jp
    concurrency: 2
    timeouts: {first_token: 10m, idle: 2m}
  anthropic: {wire: anthropic, url: https://api.anthropic.com, key: "${ANTHROPIC_API_KEY}", region: us}

models:
  qwen:
    backend: local
    id: qwen2.5-coder:7b
    context: 32768
    inputs: [text]                 # text | image | audio | pdf; outputs likewise
    tools: native                  # native | prompt (described in the prompt, read back by repair) | none
    deny_tools: ["mcp__stripe__*"] # not a candidate for a request that declares one
  sonnet:
    backend: anthropic
    id: claude-sonnet-4-6
    price: {input: 3, cache_read: 0.3, cache_write: 3.75, output: 15}   # USD per million tokens
    cache: {ttl: 5m, min_tokens: 1024}

routes:                            # the first whose `match` fits the requested model name
  - match: ["*"]
    models: [qwen, sonnet]
    rank: order                    # order | cost | latency | balanced
    max_switches: 3
    on_stuck: [note, escalate, stop]
    repair: true

policies:                          # `default` applies to every request
  default: {budget: {run: 5, day: 20, month: 200}}                      # USD
  jp-only: {regions: [jp], deny_tools: [WebFetch]}                      # taken out of the request

effects:
  - {tools: [charge, "mcp__stripe__create_*"], key_argument: idempotency_key}
  - {tools: [Bash], when: {command: "terraform apply|kubectl apply"}, identity: [command], repeat: confirm}
