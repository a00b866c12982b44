# One server, to be given the joint capacity of the four in replicas.yaml.
backends:
  s: {wire: chat, url: "http://127.0.0.1:1"}
models:
  s: {backend: s, id: coder}
