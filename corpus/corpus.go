// Package corpus embeds the public repair corpus, so that an installed binary can score itself.
package corpus

import "embed"

// The names of the files in Files.
const (
	Cases    = "cases.jsonl"
	Toolsets = "toolsets.json"
)

// Files holds the cases and the toolsets that they name.
//
//go:embed cases.jsonl toolsets.json
var Files embed.FS
