//nolint:misspell // a task is to fix one
package tasks

// heldOutSolutions are apart from the others, as their tasks are.
var heldOutSolutions = map[string][]string{
	"held-out-read":     {`read_file {"path":"package.json"}`},
	"held-out-search":   {`search {"text":"FIXME"}`},
	"held-out-edit":     {`edit_file {"path":"docs/mail.md","old_text":"recieve","new_text":"receive"}`},
	"held-out-fix":      {`edit_file {"path":"clock.js","old_text":"50","new_text":"60"}`},
	"held-out-steps":    {`read_file {"path":"ticket.txt"}`, `delete_file {"path":"ticket.txt"}`},
	"held-out-japanese": {`write_file {"path":"status.txt","content":"ready"}`},
}
