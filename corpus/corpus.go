// Package corpus embeds the public repair corpus, so that an installed binary can score itself.
package corpus

import _ "embed"

// The names of the files.
const (
	Cases    = "cases.jsonl"
	Toolsets = "toolsets.json"
)

// CasesText holds the cases.
//
//go:embed cases.jsonl
var CasesText []byte

// ToolsetsText holds the toolsets that they name.
//
//go:embed toolsets.json
var ToolsetsText []byte
