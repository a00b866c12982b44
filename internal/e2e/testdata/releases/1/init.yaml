# yaml-language-server: $schema=tsugi.schema.json
# tsugi reloads this file when it changes. Check it with: tsugi doctor

backends:
  upstream:
    wire: chat
    url: http://127.0.0.1:37829/v1

# A request that names a model gets it first, and any other gets them in this order.
# When one fails, the next answers.
models:
  scripted:
    backend: upstream
