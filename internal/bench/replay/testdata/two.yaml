# A low list price with no cache discount, against a higher one with it.
backends:
  a: {wire: chat, url: "http://127.0.0.1:1"}
  b: {wire: chat, url: "http://127.0.0.1:2"}
models:
  flat: {backend: a, price: {input: 2, output: 10}}
  cached: {backend: b, price: {input: 3, cache_read: 0.3, output: 10}, cache: {ttl: 5m, min_tokens: 1024}}
routes:
  - models: [flat, cached]
