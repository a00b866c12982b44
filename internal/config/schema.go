package config

import _ "embed"

// Schema is the config's JSON Schema, for editors.
//
//go:embed schema.json
var Schema string
