package shell

import (
	"path"
	"slices"
	"strings"
)

// These decide what an ID holds. A change to them makes a command of the last release another one.
var (
	shells        = strings.Fields("sh bash zsh dash ksh source .")
	systemFolders = strings.Fields("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin /snap/bin")
	aliases       = map[string]string{"python3": "python"}
	chdirOptions  = map[string]string{"git": "-C", "make": "-C", "terraform": "-chdir", "tofu": "-chdir"}
	here          = []string{"${PWD}", "$(pwd)", "$(git rev-parse --show-toplevel)"}

	displayVariables = strings.Fields(`CI TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE LANG LC_ALL
		PAGER GIT_PAGER GH_PAGER AWS_PAGER GIT_TERMINAL_PROMPT GIT_TRACE GIT_CURL_VERBOSE GH_PROMPT_DISABLED
		TF_IN_AUTOMATION TF_LOG DEBIAN_FRONTEND PYTHONUNBUFFERED DEBUG VERBOSE`)

	displayOptions = map[string]string{
		"git": "-v --verbose -q --quiet --progress", "terraform": "-no-color",
		"curl": "-s --silent -S --show-error -v --verbose -i --include --no-progress-meter",
	}

	wrappers = map[string]wrapper{
		"sudo": {valued: "-u -g -p -h -C -D -T --user --group", instead: "-l -v", chdir: "-D"},
		"env":  {valued: "-u -C --unset", chdir: "-C"},

		"timeout": {valued: "-k -s --kill-after --signal", operands: 1},
		"command": {instead: "-v -V"},
		"stdbuf":  {valued: "-i -o -e"},
		"time":    {valued: "-f -o"},
		"doas":    {valued: "-u"},
		"nice":    {valued: "-n"},
		"exec":    {valued: "-a"},
		"npx":     {valued: "-p --package"},
		"nohup":   {},
		"setsid":  {},
	}
)

// A wrapper starts the program that follows it, and does not change what that does.
type wrapper struct {
	valued   string // its options that take a value
	instead  string // those with which it starts nothing
	chdir    string
	operands int // before the program
}

var (
	// readers take their arguments and input as text to print, search or save, and run none of it.
	readers = newTable(
		"echo|printf|cat|tee|head|tail|less|more|grep|egrep|fgrep|rg|ag|sed|awk|jq|yq|sort|uniq|cut|tr|wc|nl|diff|column",
		"ls|find|tree|stat|file|du|df|ps|pgrep|pwd|date|whoami|id|uname|hostname|printenv|env|which|type|command|man|test|[",
		"apply_patch|patch|true|false|:|basename|dirname|realpath",
		"git status|log|diff|show|grep|blame|fetch|help|describe|shortlog|reflog|rev-parse|rev-list|ls-files|ls-remote",
		"git branch|remote -v|-vv|-a|-r|--show-current|get-url",
		"terraform|tofu plan|show|output|validate|version|init",
		"kubectl get|describe|logs|diff|version|wait", "kubectl rollout status|history", "helm list|status|history|template|lint",
		"docker ps|images|logs|inspect", "npm view|whoami|ls", "gh|glab * list|view|status|checks|diff",
	)
	// editors are the readers that write a file by themselves.
	editors = newTable("tee|apply_patch|patch", "sed|yq … -i*|--in-place*")

	// messengers take a message, in one of messageOptions or as their input.
	messengers     = newTable("git commit|tag|merge|stash|notes", "gh|glab pr|mr|issue|release")
	messageOptions = "-m -am -qm -sm --message -t --title -b --body -n --notes --description --comment"

	// settings change only the shell.
	settings = newTable("cd|pushd|popd|set|unset|shopt|umask|sleep|wait|read|shift|exit|return|break|continue")

	// chores change nothing that a push or a deploy is about.
	chores = newTable("mkdir|chmod|touch|clear|sync|trap|yes|.bashrc|.zshrc|.profile|.bash_profile|activate|nvm.sh")

	// certain commands do not fail, if they are well written.
	certain = newTable("echo|printf|true|:|sleep", "exit "+symbol+"${[?]}")
)

// isWork reports whether a command that comes before an effect can make it another one.
func (c *command) isWork() bool {
	asks := len(c.words) == 2 && among("-v -V --version version", c.words[1]) ||
		c.words[0] == "git" && (slices.Equal(c.words[1:], []string{"branch"}) || len(c.words) == 3 && c.words[1] == "config")
	logs := strings.HasSuffix(c.to, ".log") || path.Base(c.to) == "log"
	return c.changes && !asks && !logs && !chores.has(c.words)
}

// mayFail reports whether a script that fails may have done so in this command. nounset is `set -u`.
func (c *command) mayFail(nounset bool) bool {
	arguments := strings.Join(c.words[1:], " ")
	return c.to != "" || !certain.has(c.words) ||
		c.words[0] == "printf" && (strings.HasPrefix(arguments, "-") || strings.Contains(arguments, "%d")) ||
		nounset && strings.Contains(strings.ReplaceAll(arguments, symbol+"${?}", ""), symbol+"${")
}

// startsMore reports whether find or awk is told to do more than read.
func startsMore(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return words[0] == "find" && among("-exec -execdir -delete", word) || words[0] == "awk" && strings.Contains(word, "system(")
	})
}

func among(list, word string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}

// A table holds forms of commands, by their program. A form is a program and the words that follow it, such as
// "kubectl apply|create". Each word is a choice of globs, and … stands for any words. Options may come between them.
type table map[string][]form

type form [][]string

func newTable(rows ...string) table {
	t := table{}
	for _, row := range rows {
		var f form
		for word := range strings.FieldsSeq(row) {
			f = append(f, strings.Split(word, "|"))
		}
		for _, program := range f[0] {
			t[program] = append(t[program], f[1:])
		}
	}
	return t
}

func (t table) has(words []string) bool {
	_, ok := t.find(words)
	return ok
}

// find returns the place of the last word of the first form that fits.
func (t table) find(words []string) (last int, ok bool) {
	program, _, _ := strings.Cut(path.Base(words[0]), "@") // npx takes a version
	for _, f := range t[program] {
		if last, ok := f.fit(words); ok {
			return last, true
		}
	}
	return 0, false
}

func (f form) fit(words []string) (last int, ok bool) {
	anyWords := false
	for _, choices := range f {
		if choices[0] == "…" {
			anyWords = true
			continue
		}
		for last++; last < len(words) && !fits(choices, words[last]); last++ {
			mayBeValue := strings.HasPrefix(words[last-1], "-") && !strings.Contains(words[last-1], "=")
			if !anyWords && !mayBeValue && !strings.HasPrefix(words[last], "-") {
				return 0, false
			}
		}
		anyWords = false
	}
	return last, last < len(words)
}

func fits(globs []string, word string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, word) // the globs are ours
		return ok
	})
}
