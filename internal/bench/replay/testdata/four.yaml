# Made-up models, with the kinds of tariff that providers have.
backends:
  a: {wire: chat, url: "http://127.0.0.1:1"}
  b: {wire: chat, url: "http://127.0.0.1:2"}
  c: {wire: chat, url: "http://127.0.0.1:3"}
  d: {wire: chat, url: "http://127.0.0.1:4"}
models:
  flat: {backend: a, price: {input: 1.8, output: 9}}
  free-writes: {backend: b, price: {input: 2.5, cache_read: 0.625, output: 10}, cache: {ttl: 10m, min_tokens: 1024}}
  paid-writes:
    backend: c
    price: {input: 3, cache_read: 0.3, cache_write: 3.75, output: 15}
    cache: {ttl: 5m, min_tokens: 1024}
  hour:
    backend: d
    price: {input: 3, cache_read: 0.3, cache_write: 6, output: 15}
    cache: {ttl: 1h, min_tokens: 1024}
routes:
  - models: [flat, free-writes, paid-writes, hour]
