package repair

import "testing"

func TestAnnounces(t *testing.T) {
	const written = `<tool_call>{"name": "ping", "arguments": {}}</tool_call>`
	conv := Conversation{Tools: testTools(t)}
	for _, c := range []struct {
		text, reasoning string
		want            bool
	}{
		{"Let me read the file:\n\n", "", true},
		{"The old name is still in **two** places. **Next, the config:**", "", true},
		{"That failed. I'll check if the port is free.", "", true},
		{"設定ファイルを確認します。", "", true},
		{"让我看看这个文件：", "", true},
		{"Voy a leer el archivo.", "", true},
		{"Now let me write the tests.", "", true},
		{"Let me check why it is not working.", "", true},
		{"Je vais lire le fichier.", "", true},
		{"ファイルを編集します。", "", true},
		{"Now let me run the tests you asked for:", "", true},
		{"Reading it now.", "", true},
		{"On it.", "The server may be down.\n" + written, true},

		{"Let me know if you need anything else.", "", false},
		{"Let me explain. The loop stops one row early.", "", false},
		{"I'll delete it once you confirm.", "", false},
		{"I will not do that.", "", false},
		{"I'll keep that in mind.", "", false},
		{"Shall I go on, or let's stop here?", "", false},
		{"この関数は設定を読み込みます。", "", false},
		{"现在可以运行测试了。", "", false},
		{"I should note that it is slow.", "", false},
		{"I need your approval before running this:", "", false},
		{"Should I delete the branch? This is the command:", "", false},
		{"Please paste the error here:", "", false},
		{"I will delete the branch once the PR is merged.", "", false},
		{"Tell me which one you want and I'll delete it.", "", false},
		{"Plan:\n1. Edit the handler.\n2. Then I'll run the tests.", "", false},
		{"Send me the log and I'll take a look.", "", false},
		{"Everything works now.", "", false},
		{"ファイルを読みました。", "", false},
		{"設定を確認しました。", "", false},
		{"必要であれば修正します。", "", false},
		{"Here it is:\n```\nelse:\n```", "", false},
		{"It is up.", "I could send " + written + " but the log says so already.", false},
	} {
		if got := Announces(conv, c.text, c.reasoning); got != c.want {
			t.Errorf("%q after %q: got %t", c.text, c.reasoning, got)
		}
	}
	if Announces(bothConversations(t, "Give me a plan first.")[0], "I'll edit the handler.", "") {
		t.Error("a plan is taken for an announcement")
	}
	if Announces(Conversation{}, "Let me read the file:", "") {
		t.Error("a call is announced with no tool to call")
	}
}
