package relay

import "testing"

func TestSeam(t *testing.T) {
	for _, tc := range []struct{ sent, continuation, want string }{
		{"", "Hello.", "Hello."},
		{"I will read", " the file.", " the file."},
		{"I will read", "I will read the file.", " the file."},
		{"I will read ", "\nI will read the file.", "the file."},
		{"First this. Then I will", "Then I will stop.", " stop."},
		{"Hello wor", "world.", "ld."},
		{"I like to bathe", "the dog.", "the dog."},
		{"ファイルを読み", "読みます。", "ます。"},
		{"Let me look.\n", "Let me look.", ""},
		{"I looked. It is", "I looked. All is well.", " All is well."},
		{"Done: 1", "1 more", "1 more"},
		{"\t}\n", "}\n", "}\n"},
		{"Run it in", " interactive mode.", " interactive mode."},
		{"Run it in ", "interactive mode.", "interactive mode."},
		{"Run it in", " in a shell.", " a shell."},
		{"I will rea", "\nI will read it.", "d it."},
		{"Steps:\n1. build\n2. te", "2. test\n3. ship", "st\n3. ship"},
		{"I will read it and", "I will read and fix it.", "\n\nI will read and fix it."},
		{"A b c", "b", "b"},
	} {
		for size := 1; size <= len(tc.continuation); size++ {
			s, got := seam{sent: tc.sent}, ""
			for rest := tc.continuation; rest != ""; rest = rest[min(size, len(rest)):] {
				got += s.join(rest[:min(size, len(rest))])
			}
			if got += s.rest(); got != tc.want {
				t.Errorf("%q then %q, in pieces of %d: got %q, want %q", tc.sent, tc.continuation, size, got, tc.want)
				break
			}
		}
	}
}
