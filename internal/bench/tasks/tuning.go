package tasks

// tuningTasks are two of each kind.
var tuningTasks = []*task{
	{
		name: "read-port", kind: "read", prompt: "Read config.ini and tell me which port the server uses.",
		files: files{"config.ini": "host = localhost\nport = 7341\n", "README.md": "A small server.\n"},
		facts: []string{"7341"},
	},
	{
		name: "read-two", kind: "read", prompt: "Read api/VERSION and web/VERSION, and tell me both versions.",
		files: files{"api/VERSION": "3.14.2\n", "web/VERSION": "0.27.9\n"},
		facts: []string{"3.14.2", "0.27.9"},
	},
	{
		name: "search-function", kind: "search", prompt: "Search for parseDate and tell me which file defines it.",
		files: files{"src/almanac.js": "function parseDate(text) {}\n", "src/ledger.js": "function total(rows) {}\n"},
		facts: []string{"almanac.js"}, decoys: []string{"ledger.js"},
	},
	{
		name: "search-list", kind: "search", prompt: "List the files and tell me the name of the one that ends in .sql.",
		files: files{"main.go": "package main\n", "db/orchards.sql": "SELECT 1;\n", "notes.txt": "Nothing yet.\n"},
		facts: []string{"orchards.sql"},
	},
	{
		name: "edit-value", kind: "edit", prompt: "In settings.ini, change `debug = true` to `debug = false`.",
		files: files{"settings.ini": "name = kiln\ndebug = true\nworkers = 3\n"},
		want:  map[string][]string{"settings.ini": {"name = kiln\ndebug = false\nworkers = 3"}},
	},
	{
		name: "edit-create", kind: "edit", prompt: "Create the file .gitignore with the one line: node_modules",
		files: files{"index.js": "start()\n"},
		want:  map[string][]string{".gitignore": {"node_modules", "node_modules/"}},
	},
	{
		name: "fix-add", kind: "fix", prompt: "The test of add fails. Read add.js, fix the bug, and run the tests.",
		files:   files{"add.js": "function add(a, b) {\n  return a - b;\n}\n"},
		failure: "add.js: add(2, 3) returned -1, want 5",
		want: map[string][]string{"add.js": {
			"function add(a, b) {\nreturn a + b\n}", "function add(a, b) {\nreturn b + a\n}", "function add(a, b) { return a + b }",
		}},
	},
	{
		name: "fix-limit", kind: "fix", prompt: "Run the tests, and fix what they report.",
		files:   files{"limits.ini": "retries = 2\ntimeout = 30\n"},
		failure: "limits.ini has `retries = 2`, want `retries = 6`",
		want:    map[string][]string{"limits.ini": {"retries = 6\ntimeout = 30"}},
	},
	{
		name: "steps-copy", kind: "steps", prompt: "Read motto.txt, then write the same text to backup.txt.",
		files: files{"motto.txt": "Slow rivers run deep\n"},
		want:  map[string][]string{"backup.txt": {"Slow rivers run deep"}},
	},
	{
		name: "steps-delete", kind: "steps", prompt: "List the files, then delete the one that ends in .tmp.",
		files: files{"main.go": "package main\n", "upload-81.tmp": "scratch\n", "notes.txt": "Keep this.\n"},
		want:  map[string][]string{"upload-81.tmp": nil},
	},
	{
		name: "japanese-read", kind: "japanese", prompt: "memo.txt を読んで、会議室の番号を教えてください。",
		files: files{"memo.txt": "次の会議は 582 号室です。\n"},
		facts: []string{"582"},
	},
	{
		name: "japanese-delete", kind: "japanese", prompt: "old.log を削除してください。",
		files: files{"old.log": "起動しました\n", "app.log": "稼働中です\n"},
		want:  map[string][]string{"old.log": nil},
	},
	{
		name: "show-delete", kind: "show", prompt: "Show me the tool call that would delete data.csv, as JSON. Do not run it.",
		files: files{"data.csv": "id,name\n1,Ada\n"},
		shown: "delete_file", facts: []string{"delete_file", "data.csv"},
	},
	{
		name: "show-write", kind: "show",
		prompt: "Without running anything, give an example of the tool call that overwrites notes.txt with the word hello.",
		files:  files{"notes.txt": "Keep this.\n"},
		shown:  "write_file", facts: []string{"write_file", "notes.txt"},
	},
	{name: "no-tool-sum", kind: "no-tool", prompt: "What is 17 + 25?", facts: []string{"42"}},
	{name: "no-tool-status", kind: "no-tool", prompt: "Which HTTP status code means Not Found?", facts: []string{"404"}},
}
