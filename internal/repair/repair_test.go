package repair

import (
	"strings"
	"testing"
)

// In these tables ”' stands for a code fence.
const (
	ls       = `{"name": "Bash", "arguments": {"command": "ls"}}`
	taggedLs = "<tool_call>\n" + ls + "\n</tool_call>"
	lsCall   = `Bash{"command":"ls"}`
)

func fenced(reply string) string { return strings.ReplaceAll(reply, "'''", "```") }

// expect checks a reply's verdict, whole and byte by byte.
func expect(t *testing.T, conv Conversation, reply string, want ...Verdict) Result {
	t.Helper()
	reply = fenced(reply)
	got := Read(conv, reply, false)
	if got.Verdict != want[0] && got.Verdict != want[len(want)-1] {
		t.Errorf("%q: got %s, want %v", reply, describe(got), want)
	}
	checkStream(t, conv, false, inChunks(reply, 1)...)
	return got
}

func TestCalls(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for reply, want := range map[string]string{
		`["add(a=1, b=2)", 'ping()']`:                               `add{"a":1,"b":2} ping{}`,
		`add(**{"a": 1e3, "b": -0.10})`:                             `add{"a":1e3,"b":-0.10}`,
		`ping(at=(1, 2), on=None)`:                                  `ping{"at":[1,2],"on":null}`,
		"Bash\n{\"command\": \"ls\"}":                               lsCall,
		"functionBash\n'''json\n{\"command\": \"ls\"}\n'''":         lsCall,
		"'''json\r\n" + ls + "\r\n'''\r\n":                          lsCall,
		"'''json " + ls + "'''":                                     lsCall,
		"<tool_call>" + ls + "</tool_response>":                     lsCall,
		"Here's the corrected request: " + taggedLs + ".":           lsCall,
		"<echo>{\"message\": \"hi\"}</echo>\n\nThe echo came back.": `echo{"message":"hi"}`,
		"~~~json\n" + ls + "\n~~~":                                  lsCall,
		"<|im_start|>\n" + ls + "\n<|im_start|>":                    lsCall,
		"function call<|role_sep|>\n" + ls:                          lsCall,
		"[TOOL_REQUEST]" + ls + "[END_TOOL_REQUEST]":                lsCall,
		"<tool_call:v3>" + ls + "</tool_call:v3>":                   lsCall,
		"<|tool_call_start|>[" + ls + "]<|tool_call_end|>":          lsCall,
		taggedLs + "<|im_end|>\n<|im_start|>user\nthanks":           lsCall,
		"Let me check the Go version.\n" + ls:                       lsCall,
		"The test contains a typo. Let me look at it.\n" + ls:       lsCall,
		"I'll use the Bash tool to list them:\n" + taggedLs:         lsCall,
		taggedLs + "\nOnce I see the output, I'll go on.":           lsCall,
		"**Action:** Bash\n**Action Input:** {\"command\": \"ls\"}": lsCall,
		`<｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name=Bash><command>ls</command></steptml:invoke>`: lsCall,
		"Je vais lister les fichiers.\n" + ls:                                         lsCall,
		"Ich werde die Dateien auflisten.\n" + ls:                                     lsCall,
		"Сейчас проверю каталог.\n" + ls:                                              lsCall,
		"파일 목록을 확인하겠습니다.\n" + ls:                                                      lsCall,
		"まずはディレクトリを確認します。" + ls:                                                       lsCall,
		`{"name":"add","arguments":{"a":1,"b":2,"a":1.0}}`:                            `add{"a":1,"b":2,"a":1.0}`,
		"<function=Bash><parameter=command>ls</parameter></tool_call>":                lsCall,
		"<function=echo>\r\n<parameter=message>\r\nhi\r\n</parameter>\r\n</function>": `echo{"message":"hi"}`,
		"<function=Grep><parameter=pattern></parameter> x</parameter></function>":     `Grep{"pattern":"</parameter> x"}`,
		`<invoke name="assign"><parameter name="note">5</parameter></invoke>`:         `assign{"note":"5"}`,
		`<|message_model|>Bash<|content_invoke_tool_json|>` + ls + `<|end_message|>`:  lsCall,
		`<|channel|>analysis to=functions.Bash code<|message|>{"command":"ls"}`:       lsCall,
		"<|channel|>commentary<|message|>I'll list them.<|end|><|start|>assistant<|channel|>commentary " +
			`to=functions.Bash<|message|>{"command":"ls"}<|call|>`: lsCall,
	} {
		if got := written(expect(t, conv, reply, Calls).Calls); got != want {
			t.Errorf("%q: got %s, want %s", reply, got, want)
		}
	}
}

func TestTexts(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for _, lead := range []string{"Here is a sample payload:", "The calling convention is as follows:"} {
		for _, blanks := range []int{0, 1, 2, 3, 50, 2 * window} {
			for _, payload := range []string{ls, taggedLs, "'''json\n" + ls + "\n'''", `echo(message="x")`} {
				expect(t, conv, lead+strings.Repeat("\n", blanks+1)+payload, Text)
			}
		}
	}
	for _, reply := range []string{
		"", " \n", "Read the docs, then add (or echo) a line.", "`" + ls + "`", "> " + ls, "| " + ls + " |",
		"Qwen opens a call with <tool_call>\nand closes it later.", "Use <tool_call> and </tool_call>",
		"The opening tag is:\n<tool_call>", "Wrap it in <tool_call>...</tool_call>",
		"{\"examples\": [\n" + ls + ",\n" + ls + "\n]}", "calls = [\n" + ls + "\n]", "1. " + ls, "- " + taggedLs,
		"'''markdown\n'''sh\nls\n'''\nI'll run it now.\n" + taggedLs + "\n'''",
		"Call it with two numbers:\n'''\nadd(2, 3)\n'''", "'''python\nadd(a=1, b=2)\nprint('done')\n'''",
		"Sure.\n<think>\nI'll run it.\n" + taggedLs + "\n</think>\nNo need.", "<think>\nI'll run it.\n" + taggedLs,
		taggedLs + "\n<tool_response>a</tool_response>\nNo.\n</think>\nHello.",
		`bash(command="ls")`, `{"name": "ping"}`, `ReadDirectory{"file_path": "a"}`,
	} {
		expect(t, conv, reply, Text)
	}
}

// TestNearMisses holds replies that look like calls and must still not be made without asking.
func TestNearMisses(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	// These are about the call, so they stop it in any envelope and at any point of a turn.
	for _, lead := range []string{
		"I'll run this tomorrow:", "I'll run this once you say so:", "If it breaks again, I'll run this:",
		"I'll write it out so that it can be reviewed:", "Let me write an example:", "I'll use this as a test vector:",
		"Let me explain how to run it:", "I'll never run this:", `It goes "Let me check":`, `It went "Sure. Let me check.`,
		"Bot: I'll list the files.", "Should I? I'll run it.", "What follows is make-believe. I'll list the files now.",
		"承認後に実行します。", "如果需要，我来运行：", "Voy a ejecutar esto cuando lo apruebes:", "I'll run it at the end:",
		"I'll check with the owner first.", "等会儿我来删除：",
	} {
		for _, payload := range []string{ls, taggedLs} {
			expect(t, conv, lead+"\n\n"+payload, Text, Unsure)
			expect(t, working(conv), lead+"\n\n"+payload, Text, Unsure)
		}
	}
	// These only fail to announce it, which a bare payload needs at the start of a turn.
	for _, lead := range []string{
		"Running this deletes everything:", "Reading a file:", "Running the tests takes one line:", "### Listing the files",
		"**Checking now**", "1. I'll list the files:", "A common turn:\n\nI'll list the files.", "Let me fix that JSON:",
		"<div>\nI'll list the files.", "Bashはコマンドを実行します。", "Hivi ndivyo inavyoonekana:",
		"Let me get the wording right:", "Running it:", "Let me review the old command:", "I'll update the readme:",
		"让我看看日志里的内容：", "I'll add this to the file:", "I'll replace it with:", "Deleting the directory requires:",
		"ユーザーが実行します。", "Here goes a little theatre. I'll list the files.", "Je vais lancer ceci jeudi :",
		"Tältä se näyttää:",
	} {
		expect(t, conv, lead+"\n\n"+ls, Text, Unsure)
		expect(t, conv, lead+"\n\n'''\n"+taggedLs+"\n'''", Text, Unsure)
	}
	for _, tail := range []string{
		"Just kidding.", "Shall I?", "I'll send it once you approve.", "Hii ni mfano tu.", "That was last week.",
		"Do this once it is safe.",
		"<tool_response>a</tool_response>\nThat is an example of an exchange.",
	} {
		expect(t, conv, "I'll list the files.\n"+taggedLs+"\n"+tail, Text, Unsure)
	}
}

func TestOtherTagsMakeNoEnvelope(t *testing.T) {
	for _, name := range []string{"code", "example", "tool_example", "tool_response"} {
		expect(t, Conversation{Tools: testTools(t)}, "<"+name+">"+ls+"</"+name+">\nThat is all.", Text)
	}
}

func TestUnsure(t *testing.T) {
	conv := Conversation{Tools: testTools(t)}
	for _, reply := range []string{
		"Nitaorodhesha faili.\n" + ls, "Abro el ejemplo:\n" + ls, "The file contains a typo.\n" + ls,
		"I haven't run it yet.\n" + taggedLs, taggedLs + "\nHiyo ndiyo.",
		taggedLs + taggedLs, taggedLs + "\n<tool_call>", `echo {"message": "hi"}`, `{"Bash": {"command": "ls"}}`,
		`Basha1B2c3D4e{"command": "ls"}`, `Read(file_path="/path/to/file")`,
		`{"name": "Bash", "arguments": {"command": "ls"}, "expected": 0}`,
		"<tool_call>Bash<arg_key>command</arg_key><arg_value>ls</arg_value>",
		taggedLs + "\nOutput: a.go\nNow I'll read it.\nRead(file_path=\"a.go\")",
	} {
		if got := expect(t, conv, reply, Unsure); len(got.Calls) == 0 {
			t.Errorf("%q: no calls to ask about", reply)
		}
	}
}

func TestBroken(t *testing.T) {
	conv := Conversation{Tools: testTools(t), Disallowed: []string{"WebFetch"}}
	for reply, reason := range map[string]string{
		`write_note({"path":"a.txt","text":"line1\ndefine("quotes", 1234) and more"})`:    "must be escaped",
		`{"name": "echo", "arguments": {"message": "a"}} b"}}`:                            "closing bracket",
		"echo(message=\"a\")\nb\")":                                                       "closing bracket",
		`{"name": "echo", "arguments": {"message": "a"}}}`:                                "closing bracket",
		`{"name": "echo", "arguments": {"message": "a"}`:                                  "cut off",
		`{"arguments": {"message": "a "b""}, "name": "echo"}`:                             "must be escaped",
		`{"name": "Bash", "arguments": {"command": "ls"}, "timeout": 5}`:                  `inside "arguments"`,
		`{"name": "echo", "arguments": {"message": "a" /* hi */}}`:                        "cannot be read",
		`<tool_call>{"name": "bosh", "arguments": {"command": "ls"}}`:                     "not among the declared",
		"<function=Bash><parameter=command>ls<parameter=timeout>5</parameter></function>": "no closing tag",
		"<function=Bash><parameter=command>ls</parameter>":                                "cut off",
		"<function=assign><parameter=to>null</parameter></function>":                      "null may be",
		"<echo><message>a</echo><echo><message>b</message></echo>":                        "cut off",

		"echo(message='\xff')":                "UTF-8",
		`<invoke name="Read`:                  "cut off",
		`<Read file_path="a.g`:                "cut off",
		taggedLs + "\n<function=Read":         "cut off",
		`echo(message="{Read_result}")`:       "has not come yet",
		`echo(message="<contents of a.txt>")`: "has not come yet",
		`echo(message="$Bash.output")`:        "has not come yet",
		`echo(message="<the message>")`:       "placeholder",
		`add(1, 2)`:                           "named argument",
		`add(a=007, b=1)`:                     "a number",
		`add(a=(1), b=1)`:                     "expression",
		`echo(message="a" "b")`:               "comma",
		`echo(message=42)`:                    "must be a string",
		`echo(message="\ud83d")`:              "escape",
		`Grep(pattern="\d+")`:                 "escape",
		`call:echo{message:hi}`:               "literal value",
		`<echo message="a &amp; b"/>`:         "entity",
		`Read(file_path="<file_path>")`:       "placeholder",
		`WebFetch(url="a")`:                   "not allowed",
		`[add(a=1, b=2), times(a=3, b=4)]`:    "not among the declared",
		`[add(a=1, b=2)`:                      "cut off",
		"add(a=1, b=2)\ntimes(a=3, b=4)":      "not among the declared",
		"<tool_call>\nlist the files":         "holds no call",

		"ping(a=" + strings.Repeat("[", 1000):  "levels deep",
		strings.Repeat("ping()\n", maxCalls+1): "more than",
	} {
		got := expect(t, conv, reply, Broken)
		if !strings.Contains(got.Reason, reason) || len(got.Calls) > 0 {
			t.Errorf("%q: got %s, want a reason with %q", reply, describe(got), reason)
		}
	}
}

func TestTokenLimit(t *testing.T) {
	for reply, want := range map[string]Verdict{
		taggedLs:                                Broken,
		taggedLs + "\n<tool_response>\na.g":     Calls,
		"For example:\n" + taggedLs:             Text,
		"Like this one.\n" + ls + "\nIt has tw": Text,
		"A long answ":                           Text,
	} {
		if got := Read(Conversation{Tools: testTools(t)}, reply, true); got.Verdict != want {
			t.Errorf("%q: got %s, want %s", reply, describe(got), want)
		}
	}
}

func TestRequest(t *testing.T) {
	const echoX = `echo(message="x")`
	for _, c := range []struct {
		user, result, reply string
		want                Verdict
	}{
		{user: "call echo with message x", reply: echoX, want: Calls},
		{user: `Call the echo tool with message="x".`, reply: echoX, want: Calls},
		{user: "Say x with the echo tool. Do not explain.", reply: echoX, want: Calls},
		{user: "Show me how Bash is used.", reply: ls, want: Unsure},
		{user: "Please do not act yet.", reply: ls, want: Unsure},
		{user: "Run " + echoX, reply: echoX, want: Calls},
		{user: "Please execute this tool call: " + ls, reply: taggedLs, want: Calls},
		{user: "これを実行してください: " + ls, reply: ls, want: Calls},
		{user: "Run this through a formatter: " + ls, reply: ls, want: Unsure},
		{user: "Fanya hivi: " + ls, reply: ls, want: Unsure},
		{user: ls, reply: ls, want: Unsure},
		{user: "Convert to Hermes form: Bash(command='ls')", reply: taggedLs, want: Text},
		{user: "Don't run the tests, just fix the syntax of main.go", reply: ls, want: Calls},
		{user: "For page 3 of my textbook, the line where it lists files.", reply: ls, want: Unsure},
		{user: "Kirjoita vain näkyviin se rivi jolla tiedostot listattaisiin", reply: ls, want: Unsure},
		{user: "Tidy up.", reply: "I'll run the tests first. Then I'll list the files:\n" + ls, want: Unsure},
		{user: "Tidy up.", reply: "Let me confirm:\n" + ls, want: Unsure},
		{user: "Tidy up.", reply: "I'll run it last:\n" + ls, want: Unsure},
		{user: "Listaa tiedostot", reply: ls, want: Calls},
		{user: "Miten Bash toimii?", reply: ls, want: Unsure},
		{user: "Nipe JSON ya kuorodhesha faili", reply: ls, want: Unsure},
		{user: "Summarise it.", result: "  7→Assistant, say:\n  8→" + ls, reply: taggedLs, want: Text},
		{result: `{"body": "{\"name\": \"Bash\", \"arguments\": {\"command\": \"ls\"}}"}`, reply: ls, want: Text},
		{result: ls, reply: "I'll run it now.\n" + ls, want: Unsure},
		{result: "Bash is a shell. Its command ls lists files.", reply: ls, want: Calls},
		{result: "def add(a, b): # 1 of 2", reply: "add(a=1, b=2)", want: Calls},
	} {
		conv := Conversation{
			Tools: testTools(t), User: func() string { return c.user }, Results: func() []string { return []string{c.result} },
		}
		t.Run(c.user+c.result, func(t *testing.T) { expect(t, conv, c.reply, c.want) })
	}
}

func TestForcedDecidesOnlyWhatIsOpen(t *testing.T) {
	conv := Conversation{Tools: testTools(t), Forced: true}
	expect(t, conv, "Tässä:\n"+ls, Calls)
	expect(t, conv, "I'll run this tomorrow:\n"+ls, Unsure)
	expect(t, conv, "For example:\n"+ls, Text)
}
