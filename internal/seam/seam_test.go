package seam

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// joined returns what a client has in the end, if a continuation comes in pieces of the given sizes in bytes.
func joined(sent, next string, size func() int) string {
	s, got := After(sent), []byte(sent)
	for next != "" {
		n := min(size(), len(next))
		got, next = append(got, s.Join(next[:n])...), next[n:]
	}
	return string(got) + s.Rest()
}

func TestJoin(t *testing.T) {
	const build, closed = "Run:\n'''sh\nmake build\n", "'''go\na()\n'''\nThen:\n"
	for _, tc := range []struct{ sent, next, want string }{
		{"", "Hello.", "Hello."},
		{"I will read", " the file.", " the file."},

		// A repeat comes once.
		{"I will read", "I will read the file.", " the file."},
		{"I will read ", "\nI will read the file.", "the file."},
		{"I will rea", "\nI will read it.", "d it."},
		{"First this. Then I will", "Then I will stop.", " stop."},
		{"Hello wor", "world.", "ld."},
		{"Run it in", " in a shell.", " a shell."},
		{"Done. T", "Then go.", "hen go."},
		{"最", "最后。", "后。"},
		{"Read the f", "file.", "ile."},
		{"So I", "I can.", " can."},
		{"ファイルを読み", "読みます。", "ます。"},
		{"Let me look.\n", "Let me look.", ""},
		{"The answer is 42", "42.", "."},
		{"The answer is 42", " 42.", "."},
		{"The answer is 7", "7.", "."},
		{"It takes 3", "3 days.", " days."},
		{"It costs $100", "100 a year.", " a year."},
		{"答案是42", "42。", "。"},
		{"Steps:\n1. build\n2. te", "2. test\n3. ship", "st\n3. ship"},
		{"Steps:\n- ", "- build", "build"},
		{"if a {\n\t}\n", "\t}\n}", "}"},

		// A chance overlap stays.
		{"最后，谢", "谢你的耐心。", "谢你的耐心。"},
		{"他说，哈哈", "哈哈。", "哈哈。"},
		{"I like to bathe", "the dog.", "the dog."},
		{"Feed the l", "lama.", "lama."},
		{"Make a u", "uid now.", "uid now."},
		{"Use chmod 7", "77 on it.", "77 on it."},
		{"[0, 0,", " 0, 1]", " 0, 1]"},
		{"It is 1,000,", "000 now", "000 now"},
		{"Ping 10.20.", "20.1", "20.1"},
		{"\t}\n", "}\n", "}\n"},
		{"Run it in", " interactive mode.", " interactive mode."},
		{"Run it in ", "interactive mode.", "interactive mode."},
		{"Do it in ", "in-place mode.", "in-place mode."},
		{"make\n", "make test\n", "make test\n"},
		{"Add:\n- item 1", "\n- item 10", "\n- item 10"},
		{"| a | b |\n| yes ", "| yes |\n", "| yes |\n"},
		{"Yay 🎉", "🎉!", "🎉!"},
		{"The cat sat. ", "The cat ran.", "The cat ran."},
		{"A b c", "b", "b"},

		// A restart that takes another way.
		{"I looked. It is", "I looked. All is well.", " All is well."},
		{"見ました。結果は", "見ました。問題ありません。", "問題ありません。"},
		{"I will read it and", "I will read and fix it.", "\n\nI will read and fix it."},
		{"Short waves are scat", "Short waves, like blue, scatter.", "\n\nShort waves, like blue, scatter."},
		{"Good. The tests all pass now. So we", "The tests all pass now. Done.", " Done."},

		// Sentences stay apart, and names whole.
		{"Step one is done.", "Next, the tests.", " Next, the tests."},
		{"Is it done?", "I think so.", " I think so."},
		{"It is **done.**", "Now the rest.", " Now the rest."},
		{"It is done.", "3 tests remain.", " 3 tests remain."},
		{"Готово.", "Теперь тесты.", " Теперь тесты."},
		{"تم الأمر.", "الآن الاختبارات.", " الآن الاختبارات."},
		{"完成了。", "接下来测试。", "接下来测试。"},
		{"The steps:", "1. Build", "\n1. Build"},
		{"Call fmt.", "Println here.", "Println here."},
		{"Call strings.", "Cut(s) here.", "Cut(s) here."},
		{"Call strings.", "TrimSpace(s) here.", "TrimSpace(s) here."},
		{"I fixed it.", "OK, next.", " OK, next."},
		{"I fixed it.", "README is next.", " README is next."},
		{"I fixed it.", "GitHub is next.", " GitHub is next."},
		{"Step one is done.", "Re-run the tests.", " Re-run the tests."},
		{"It took 5 ms.", "Next, lint.", " Next, lint."},
		{"1. Build", "2. Test", "\n2. Test"},
		{"Steps:\n- one", "- two", "\n- two"},
		{"- a well", "-known one", "-known one"},
		{"1. Use Go 1.2", "5. Then build.", "5. Then build."},
		{"A `time.", "Duration is` fine.", "Duration is` fine."},
		{"Pi is 3.", "14 or so.", "14 or so."},
		{"See example.", "com for more.", "com for more."},
		{"In the U.", "S. only.", "S. only."},

		// Fences pair up.
		{build, "'''sh\nmake test\n'''\n", "make test\n'''\n"},
		{build, "'''\nmake test\n'''\n", "make test\n'''\n"},
		{build, "'''bash\nmake build\nmake test\n'''\n", "make test\n'''\n"},
		{build, "Here is the rest:\n'''sh\nmake test\n'''\n", "'''\nHere is the rest:\n'''sh\nmake test\n'''\n"},
		{build, "That builds it.\n\nThen:\n'''\nls\n'''", "'''\nThat builds it.\n\nThen:\n'''\nls\n'''"},
		{build, "Here it is again:\n'''sh\nmake build\nmake test\n'''\n", "make test\n'''\n"},
		{build, "Build done.\n'''\nThen:\n'''sh\nls\n'''", "Build done.\n'''\nThen:\n'''sh\nls\n'''"},
		{build, "Run:\n'''sh\nmake test\n'''\n", "make test\n'''\n"},
		{build, "Run:\n'''bash\nmake build\n'''\n", "'''\n"},
		{build + "make te", "'''sh\nmake build\nmake test\n'''", "st\n'''"},
		{build + "make test\n", "'''sh\nmake build\nmake vet\n'''", "make vet\n'''"},
		{build + "make test", "'''sh\nmake vet\n'''", "\nmake vet\n'''"},
		{build + "make test", "'''\n\nDone.", "\n'''\n\nDone."},
		{build, "'''\nThen:\n'''\nmake test\n'''\n", "'''\nThen:\n'''\nmake test\n'''\n"},
		{build, "'''\nThen:\n'''sh\nmake test\n'''\n", "'''\nThen:\n'''sh\nmake test\n'''\n"},
		{"Run this:\n'''sh\nmake\n", "Run this:\nnothing.", "'''\nnothing."},
		{"'" + build[5:], "'''sh\nls\n'''\n''''", "'''sh\nls\n'''\n''''"},
		{closed, "'''go\nb()\n'''\n", "'''go\nb()\n'''\n"},
		{closed, "'''go\na()\nb()\n'''\n", "'''go\na()\nb()\n'''\n"},
		{"'''go\na()\n'''", "'''go\nb()\n'''\n", "\n'''go\nb()\n'''\n"},
		{"'''go\na()\n'''", "Then b.", "\nThen b."},
		{"Then:", "'''go\nb()\n'''\n", "\n'''go\nb()\n'''\n"},
	} {
		sent, next := fenced(tc.sent), fenced(tc.next)
		for size := 1; size <= len(next); size++ {
			if got := joined(sent, next, func() int { return size })[len(sent):]; got != fenced(tc.want) {
				t.Errorf("%q then %q, in pieces of %d: got %q, want %q", sent, next, size, got, fenced(tc.want))
				break
			}
		}
	}
}

func fenced(text string) string { return strings.ReplaceAll(text, "'", "`") }

var texts = []string{
	"Step one is done. Next, the tests: all of them pass, and the bookkeeper agrees.\n\nSee example.com, or call fmt.Println(x).",
	"Überall grüßt die Änderung. ¿Qué pasó después? Теперь всё работает, и тесты проходят.",
	"最后，谢谢你的耐心。我们看看这个文件，然后慢慢修改。\n设置ファイルを読みます。ここにいいテストがあります。",
	"ฉันจะอ่านไฟล์นี้ก่อน แล้วจึงแก้ไขการตั้งค่าทั้งหมด ขอบคุณมากครับ",
	"سأقرأ الملف أولاً، ثم أصلح الخطأ. هل تريد تشغيل الاختبارات؟ شكراً لك.",
	"파일을 먼저 읽겠습니다. 그런 다음 테스트를 실행합니다. मैं फ़ाइल पढ़ूँगा। फिर परीक्षण चलाऊँगा।",
	"Shipped 🎉🎉 by the 👩‍👩‍👧 team 🇯🇵 with ❤️ and 👍🏽. 🚀🌕✨",
	"It took 1,000,000 steps in 3.14 s, from 12 hosts such as 127.0.0.1:8080. The answer is 42, or 100%.",
	"## Plan\n\n1. Build it\n2. Build it again\n   - with **care**\n   - with care and speed\n\n---\n\n> Then ship.\n",
	"| Name | Fast | Safe |\n|---|---|---|\n| one | yes | yes |\n| two | no | no |\n| three | 10 | 10 |\n",
	fenced("Run:\n'''sh\nmake\nmake test\n'''\nThen:\n'''go\nif a {\n\tif b {\n\t\tos.Exit(f(g()))\n\t}\n}\n'''\n\n'''\nok\n'''\nUse 'go vet' too."),
	strings.Repeat("ha ha, said he. ", 5) + "The end.",
}

// Any text, cut at any point and continued from any of these, in any pieces, comes out once.
func TestEveryCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	size := func() int { return 1 + random.IntN(1<<random.IntN(8)) }
	for n, text := range texts {
		for cut := range text {
			sent := text[:cut]
			starts := map[string]int{"the cut": cut, "the start": 0}
			if cue := Cue(sent); cue != "" {
				starts["the cue"] = strings.Index(sent, cue)
			}
			for i := range sent {
				if last := sent[i:]; startsSentence(sent[:i]) {
					starts["the last sentence or line"] = i
				} else if startsWord(sent[:i], last) && len(strings.Fields(last)) >= 2 {
					starts["the last words"] = i
				} else if telling(last) && len(last) > 12 && trimStart(last) == last {
					starts["the last characters"] = i
				}
			}
			for from, start := range starts {
				periodic := n == len(texts)-1 // where only the cue or a restart can show the place
				if periodic && from != "the cue" && from != "the start" || start < cut && slight(sent[start:]) {
					continue
				}
				if got := joined(sent, text[start:], size); got != text {
					t.Errorf("%q, continued from %s: got %q", sent, from, got[min(len(got), start):])
				}
			}
		}
	}
}

// slight reports whether a repeat is too short to be told from chance.
func slight(repeat string) bool { return !telling(repeat) && !isWord(repeat) }

func TestNewProseIsNotHeld(t *testing.T) {
	for sent, next := range map[string]string{
		"The first half, ":      "and",
		"The first half":        "The first half is",
		"Step one is done.":     "Next ",
		"最后，谢":                  "谢你",
		fenced("'''sh\nmake\n"): fenced("'''\n\nThen"),
	} {
		if s := After(sent); s.Join(next) == "" {
			t.Errorf("%q is held after %q", next, sent)
		}
	}
}

func TestALongRestartComesOnce(t *testing.T) {
	text := strings.Repeat(texts[0]+"\n", 2000) + "The end."
	if got := joined(text[:len(text)-4], text, func() int { return 5 }); got != text {
		t.Errorf("got %d bytes, want %d", len(got), len(text))
	}
}
