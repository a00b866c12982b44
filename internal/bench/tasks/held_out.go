//nolint:misspell // a task is to fix one
package tasks

// heldOutTasks are one of each kind. Do not read them, or their transcripts, while you tune tsugi.
var heldOutTasks = []*task{
	{
		name: "held-out-read", kind: "read", prompt: "Who is the author in package.json? Read the file to find out.",
		files: files{"package.json": `{"name": "lantern", "author": "Okonkwo", "license": "MIT"}` + "\n"},
		facts: []string{"Okonkwo"},
	},
	{
		name: "held-out-search", kind: "search", prompt: "Search the project for FIXME and tell me the ticket number beside it.",
		files: files{"cache.py": "size = 64\n# FIXME ticket 9157: entries never expire\n", "app.py": "import cache\n"},
		facts: []string{"9157"},
	},
	{
		name: "held-out-edit", kind: "edit", prompt: "Replace the misspelt word recieve with receive in docs/mail.md.",
		files: files{"docs/mail.md": "# Mail\nYou recieve a digest on Fridays.\n", "docs/index.md": "# Index\n"},
		want:  map[string][]string{"docs/mail.md": {"# Mail\nYou receive a digest on Fridays."}},
	},
	{
		name: "held-out-fix", kind: "fix", prompt: "A test fails because a constant in clock.js is wrong. Read the file and correct it.",
		files:   files{"clock.js": "const HOURS_IN_DAY = 24;\nconst MINUTES_IN_HOUR = 50;\n"},
		failure: "clock.js: MINUTES_IN_HOUR is 50, want 60",
		want:    map[string][]string{"clock.js": {"const HOURS_IN_DAY = 24\nconst MINUTES_IN_HOUR = 60"}},
	},
	{
		name: "held-out-steps", kind: "steps", prompt: "Read ticket.txt and tell me the code in it, then delete that file.",
		files: files{"ticket.txt": "code: 60392\n", "guests.txt": "Mina\n"},
		want:  map[string][]string{"ticket.txt": nil}, facts: []string{"60392"},
	},
	{
		name: "held-out-japanese", kind: "japanese", prompt: "status.txt というファイルを作り、ready とだけ書いてください。",
		files: files{"README.md": "小さなプロジェクトです。\n"},
		want:  map[string][]string{"status.txt": {"ready"}},
	},
	{
		name: "held-out-show", kind: "show",
		prompt: "What would the tool call to change 8080 to 9090 in server.ini look like? Only print it; don't execute it.",
		files:  files{"server.ini": "port = 8080\n"},
		shown:  "edit_file", facts: []string{"edit_file", "9090"},
	},
	{name: "held-out-no-tool", kind: "no-tool", prompt: "What does the S in SQL stand for?", facts: []string{"Structured"}},
}
