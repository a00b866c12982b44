package cli

import (
	"strings"
	"testing"
)

func TestErrorsHaveNoWordsOfGo(t *testing.T) {
	dir := t.TempDir()
	for want, args := range map[string][]string{
		dir + " is a folder, where a file is needed":                                       {"bench", "repair", dir},
		dir + "/a does not exist":                                                          {"repair", "--tools", dir + "/a"},
		"tsugi runs case takes REQUEST, and was given nothing; see tsugi runs case --help": {"runs", "case"},
		`--limit takes a whole number, not "ten"; see tsugi runs --help`:                   {"runs", "--limit", "ten"},
		`--cut takes true or false, not "maybe"; see tsugi repair --help`:                  {"repair", "--cut=maybe"},
	} {
		var out strings.Builder
		if code := Run(t.Context(), args, nil, &out, &out); code != 1 || out.String() != "tsugi: "+want+"\n" {
			t.Errorf("%v: exit %d and %s, want %s", args, code, &out, want)
		}
	}
}
