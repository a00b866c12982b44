# Four equal servers of one model.
backends:
  s1: {wire: chat, url: "http://127.0.0.1:1"}
  s2: {wire: chat, url: "http://127.0.0.1:2"}
  s3: {wire: chat, url: "http://127.0.0.1:3"}
  s4: {wire: chat, url: "http://127.0.0.1:4"}
models:
  s1: {backend: s1, id: coder}
  s2: {backend: s2, id: coder}
  s3: {backend: s3, id: coder}
  s4: {backend: s4, id: coder}
routes:
  - models: [s1, s2, s3, s4]
