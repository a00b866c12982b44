package shell

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tsugi/internal/llm"
)

func argument(name, value string) []byte {
	data, _ := json.Marshal(map[string]string{name: value})
	return data
}

// under returns a script as that tool is given it.
func under(tool, script string) *Script {
	if tool == javaScriptTool {
		return Read(tool, argument("input", "text(await tools.exec_command("+string(argument("cmd", script))+"))"))
	}
	return Read(tool, argument(tools[tool].command, script))
}

func bash(script string) *Script { return under("Bash", script) }

func only(t *testing.T, s *Script, pattern string) Match {
	t.Helper()
	found := s.Find(regexp.MustCompile(pattern))
	if len(found) != 1 {
		t.Fatalf("%s names %d of %q", pattern, len(found), s.IDs())
	}
	return found[0]
}

func TestSpellingsShareAnID(t *testing.T) {
	const push = "git push origin main"
	spellings := []string{
		`git  "push" 'origin' ma\in # now`, "git push \\\n  origin main", `g'it' $'pu\x73h' origin "m"ain`, "git -C . push origin main",
		"git --no-pager push origin main", "git push origin main -v", "B=main; git push origin $B", `B=main && git push origin "${B}"`, "C='" + push + "'; $C",
		`f() { git push "$@"; }; f origin main`, `for b in main; do git push origin $b; done`, `bash -c 'git push $1 $2' _ origin main`,
		`git push origin $(echo main)`,
	}
	for _, form := range []string{
		"@", "@;", "@ 2>&1", "@ > push.log 2>&1", "@ &>/dev/null", "@ </dev/null", "@ 2>&1 | tail -5", "@ |& tee log | grep -v x",
		"@ || true", "@ && echo done", `@; echo "exit: $?"`, "(@)", "{ @; }", "cd . && @", `cd "$PWD"; @`, `cd "$(pwd)" && @`,
		"(cd a); @", "cd a && cd .. && @", "pushd a; popd; @", "sudo @", "sudo -E -u root -- @", "env @", "command @", "time @",
		"/usr/bin/time -p @", "timeout -k 5 60s @", "nohup @ &", "nice -n 5 @", "exec @", "bash -c '@'", `/bin/sh -lc "@"`,
		"bash -euo pipefail -c '@'", `eval "@"`, "eval @", "/usr/bin/@", `\@`, "CI=1 NO_COLOR=1 @", "export PAGER=cat; @", "env TERM=dumb @",
		"set -e; @", "X=1; @", "out=$(@)", "echo `@`", `echo "${X:-$(@)}"`, "if @; then echo ok; fi", "if true; then :; else @; fi",
		"case x in x) @;; esac", "until @; do sleep 1; done", "for i in 1 2 3; do @ && break; done", "f() { @; }; f", "f() { @; }",
		`echo "@" | sh`, "bash <<'EOF'\n@\nEOF", "sh <<< '@'", `printf '@\n' | sudo bash`, "cat <(@)", "[[ -n $(@) ]]", "! @",
	} {
		spellings = append(spellings, strings.Replace(form, "@", push, 1))
	}
	for _, spelling := range spellings {
		for tool := range tools {
			s := under(tool, spelling)
			if got := only(t, s, "git push").ID; got != push {
				t.Errorf("%s: %s is %q", tool, spelling, got)
			}
			if found := s.FindBuiltin("push"); len(found) != 1 || found[0].ID != push || found[0].Before != nil {
				t.Errorf("%s: the shipped rule finds %v in %s", tool, found, spelling)
			}
		}
	}
}

// Stores keep hashes of these. If one changes, an upgrade forgets the effects of the turn.
func TestIDsAreThoseOfTheLastRelease(t *testing.T) {
	for want, scripts := range map[string][]string{
		"deploy.sh prod":                    {"./deploy.sh prod", "bash deploy.sh prod", "sh -x ./deploy.sh prod", "cat deploy.sh | bash -s prod"},
		"cd infra && terraform apply":       {"cd ./infra/ && terraform apply", "terraform -chdir=infra apply", "env -C infra terraform apply"},
		"A=1 B='x y' deploy":                {`B="x y" A=1 deploy`, `export A=1; B=x\ y; export B; deploy`, "env A=1 sudo B='x y' deploy"},
		`deploy 'it'\''s' '' '$X'`:          {`deploy "it's" "" \$X`},
		"deploy '\x01${X}' '\x01${HOME}/a'": {"deploy $X ~/a", `deploy "${X}" $HOME/a`},
		"deploy <<< 'a\nb'":                 {"deploy <<EOF\na\nb\nEOF", "cat <<'END' | deploy\na\nb\nEND", `printf '%s\n' a b | deploy`},
		"deploy <<< '\x01$(<a.yaml)'":       {"deploy < a.yaml", "cat a.yaml | deploy"},
		"deploy '\x01$(date +%s)'":          {"deploy $(date  '+%s')", "D=`date +%s`; deploy \"$D\""},
		"echo x > deploys.log":              {`echo "x" >>deploys.log`},
		"python deploy.py":                  {"python3 deploy.py"},
		`deploy '"a' b`:                     {`deploy   "a b`},
	} {
		for _, script := range scripts {
			if got := only(t, bash(script), "deploy|apply").ID; got != want {
				t.Errorf("%s is %q, not %q", script, got, want)
			}
		}
	}
}

func TestOtherProgramsSpellings(t *testing.T) {
	for _, same := range [][]string{
		{"./deploy.sh", `"$PWD/deploy.sh"`, "$(pwd)/deploy.sh", "yes | DEBUG=1 ./deploy.sh"},
		{"vercel --prod", "npx -y vercel --prod"},
		{"curl -X POST -d -1 u", "curl -sSXPOST -d-1 u", "curl --silent -v -X POST -d -1 u"},
	} {
		for _, script := range same[1:] {
			if got, want := bash(script).IDs(), bash(same[0]).IDs(); got[len(got)-1] != want[0] {
				t.Errorf("%s is %q, not %q", script, got, want)
			}
		}
	}
	only(t, bash("cd scripts && ./release"), "scripts/release")
}

func TestOtherCommandsHaveOtherIDs(t *testing.T) {
	seen := map[string]string{}
	for _, script := range []string{
		"deploy", "deploy a", "deploy a b", "deploy 'a b'", "deploy b a", "deploy ''", "cd staging && deploy", "cd prod; deploy", "cd && deploy",
		"cd $D && deploy", "AWS_PROFILE=prod deploy", "export AWS_PROFILE=dev; deploy", "E=x; deploy $E", "E=y; deploy $E", "deploy $E", "deploy '$E'",
		"E=x; deploy ${E%.*}", "E=y; deploy ${E%.*}", "deploy <<EOF\na\nEOF", "deploy <<EOF\nb\nEOF", "deploy <<EOF\n$E\nEOF", "deploy <<'EOF'\n$E\nEOF",
		"deploy < a", "deploy < b", "render a | deploy", "render b | deploy", "(cd x; render a) | deploy", "for e in p; do deploy $e; done",
		"for e in q; do deploy $e; done", "for e in $(ls a); do deploy $e; done", "for e in $(ls b); do deploy $e; done", "deploy <(render a)",
		"while read e; do deploy $e; done < a", "while read e; do deploy $e; done < b", "/srv/a/bin/deploy", "/srv/b/bin/deploy", "ssh a deploy",
		`E=(a); deploy "${E[@]}"`, `E=(b); deploy "${E[@]}"`,
	} {
		id := only(t, bash(script), "deploy").ID
		if other, ok := seen[id]; ok {
			t.Errorf("%q and %q are both %q", script, other, id)
		}
		seen[id] = script
	}
}

func TestEachToolsArguments(t *testing.T) {
	for _, call := range [][2]string{
		{"bash", `{"command":"git push","workdir":"app"}`},
		{"exec_command", `{"cmd":"git push","workdir":"./app"}`},
		{"shell", `{"command":["bash","-lc","cd app && git push"]}`},
		{"shell", `{"commands":["cd app","git push"]}`},
		{"shell", `{"cmd":"git -C app push"}`},
		{"local_shell", `{"command":["git","push"],"working_directory":"app","env":{"CI":"1"}}`},
		{"exec", string(argument("input", "// tools.exec_command({cmd: x})\nawait tools.exec_command({workdir: 'app', prefix_rule: ['a', 'b'], cmd: `git\\u0020push`})"))},
		{"exec", string(argument("input", `const cmd = "git push", dir = "app"; await tools.exec_command({cmd, workdir: dir,})`))},
	} {
		if got := only(t, Read(call[0], []byte(call[1])), "^git push$").ID; got != "cd app && git push" {
			t.Errorf("%s is %q", call, got)
		}
	}
	for _, call := range [][2]string{
		{"Read", `{"command":"git push"}`}, {"Bash", `{}`}, {"Bash", `{"command":7}`}, {"Bash", `{"command":" "}`}, {"Bash", `[`},
		{"exec", string(argument("input", `await tools.apply_patch("+tools.exec_command({cmd: 'git push'})")`))},
	} {
		if s := Read(call[0], []byte(call[1])); s != nil {
			t.Errorf("%s has the commands %q", call, s.IDs())
		}
	}
	computed := Read("exec", argument("input", "for (const b of bs) await tools.exec_command({cmd: `git push origin ${b}`})"))
	if only(t, computed, "git push"); len(computed.FindBuiltin("push")) != 1 {
		t.Error("the shipped rule misses a computed command")
	}
}

func TestTheAgentsFolderIsHere(t *testing.T) {
	system := func(text string) llm.Message { return llm.Say(llm.System, text) }
	claude := []llm.Message{llm.Say(llm.User, "Go."), system(" - Primary working directory: /my app\n - Platform: linux")}
	moved := append(slices.Clip(claude), llm.Say(llm.Assistant, "Working."), system(" - Primary working directory: /my app/infra (was /my app)\n"))
	check := func(req *llm.Request, want string, scripts ...string) {
		for _, script := range scripts {
			if got := only(t, bash(script).In(Folder(req)), "deploy").ID; got != want {
				t.Errorf("%s is %q, not %q", script, got, want)
			}
		}
	}
	for _, req := range []*llm.Request{
		{Messages: claude},
		{Messages: []llm.Message{llm.Say(llm.User, "<environment_context>\n  <cwd>/my app</cwd>\n")}},
		{System: []llm.Block{llm.TextBlock("<env>\n  Working directory: /my app\n</env>")}},
	} {
		check(req, "deploy.sh '\x01$(date)'", "./deploy.sh $(date)", "cd '/my app/' && ./deploy.sh $(date)", "'/my app/deploy.sh' $(date)")
		check(req, "cd infra && deploy", "cd infra && deploy", "cd '/my app/infra' && deploy")
		check(req, "cd '/my apple' && deploy", "cd '../my apple' && deploy")
	}
	check(&llm.Request{Messages: moved}, "cd infra && deploy", "deploy", "cd infra; deploy", "cd ../infra && deploy", "cd '/my app/infra' && deploy")
}

func TestWhatAPatternNames(t *testing.T) {
	for _, c := range [][3]string{ // a pattern, a script, and the lines that it names
		{"deploy", "./deploy.sh", "deploy.sh"},
		{"deploy", "make deploy && ls deploy", "make deploy"},
		{"deploy", "echo x >> deploys.log", "echo x"},
		{"deploy", "echo x | tee -a deploys.log", "tee -a deploys.log"},
		{"deploy", "cd deploy && ls && ./run", "run"},
		{"deploy", "cat deploy.sh; cd deploy; chmod +x a; grep deploy *", "chmod +x a"},
		{`^\./deploy\.sh`, "./deploy.sh", "deploy.sh"},
		{">> notes.txt", "echo a >> notes.txt", "echo a"},
		{"echo charged", "echo  'charged' >> log", "echo charged"},
		{"DROP TABLE", `psql -c "DROP TABLE x"`, "psql -c 'DROP TABLE x'"},
		{"DROP TABLE", "psql <<EOF\nDROP TABLE x;\nEOF", "psql"},
		{"DROP TABLE", `echo "DROP TABLE x" | tr -d ';' | psql`, "psql"},
		{"terraform apply", `ssh h "terraform apply"`, "ssh h 'terraform apply'"},
		{"terraform.*apply", "terraform init && terraform apply && notify", "terraform apply"},
		{"^git push", "cd x && git push", "git push"},
		{"git push$", "git -c a=b push 2>&1", "git -c a=b push"},
		{"git push|gh pr", "git push && gh pr create", "git push; gh pr create"},
		{"sudo reboot", "sudo reboot", "reboot"},
		{"sudo reboot", "bash -c 'sudo reboot'", "reboot"},
		{`-c "DROP`, `psql -c "DROP x"`, "psql -c 'DROP x'"},
		{"build && ship", "build && ship && echo ok", "ship"},
		{`curl.*\| *sh`, "curl -s example.test | sh", "sh"},
		{"AWS_PROFILE=prod", "export AWS_PROFILE=prod; apply", "apply"},
		{"prod.*apply", "cd prod && apply", "apply"},
		{"git commit.*release", "git commit -m 'release 1'", "git commit -m 'release 1'"},
		{"git push", "find . -exec git push ';'", "find . -exec git push ';'"},
		{"git push", "git push 'unclosed", "git push 'unclosed"},
		{"deploy", "./deploy.sh | tee deploy.log", "deploy.sh"},
		{".*", "cd a && ship && echo done", "ship"},
		{"E=prod", "E=prod; ship $E", "ship prod"},
		{"ship", "for e in a b; do ship $e; done", "ship a; ship b"},
	} {
		var lines []string
		for _, m := range bash(c[1]).Find(regexp.MustCompile(c[0])) {
			lines = append(lines, m.Line)
		}
		if got := strings.Join(lines, "; "); got != c[2] {
			t.Errorf("%s names %q in %s, not %q", c[0], got, c[1], c[2])
		}
	}
}

func TestTextIsNoCommand(t *testing.T) {
	for _, script := range []string{
		`echo "git push"`, "echo git push", "sudo echo git push >> notes", `printf '%s\n' "git push"`, `grep -rn "git push" README | wc -l`,
		`git commit -m "git push later"`, `git commit --message="git push"`, `git commit -m"git push"`, `git -C a commit -am 'git push'`,
		"git commit -m \"$(cat <<'EOF'\ngit push later\nEOF\n)\"", "git commit -F - <<EOF\ngit push\nEOF", `gh pr comment 1 --body "git push"`,
		"cat > a.sh <<EOF\ngit push\nEOF", "cat <<EOF | tee a\ngit push\nEOF\nmake", "make # git push", `git log --grep "git push"`, "man git push",
		"apply_patch <<'EOF'\n+git push\nEOF", `sed -i 's/git push/x/' README`, `bash -c 'echo "git push"'`, `grep x <<< "git push"`,
		`echo '$(git push)'`, "command -v git push", "# git push", `M="git push"; git commit -m "$M"`,
	} {
		for _, pattern := range []string{"git push", `.*git\s+push`, "(^|[ ;])git push", "git.*push"} {
			if found := bash(script).Find(regexp.MustCompile(pattern)); found != nil {
				t.Errorf("%s names %q in %s", pattern, found[0].Line, script)
			}
		}
		if bash(script).FindBuiltin("push") != nil {
			t.Errorf("%s is a push", script)
		}
	}
}

func TestWhatComesBefore(t *testing.T) {
	for script, want := range map[string]string{
		"git add . && git commit -am x && git push && make":                                       "git add .; git commit -am x",
		"echo x > a; sed -i s/a/b/ a; git push":                                                   "echo x > a; sed -i s/a/b/ a",
		"echo go; cd .; sleep 1; ls; cat a; git status | tee log; export CI=1; set -e; git push":  "",
		"terraform plan > plan; curl -s localhost; npm publish --dry-run; [ -f a ] && git push":   "",
		"git fetch && git log --oneline | head > a; git remote -v; gh pr list 2>&1; git push; ls": "",
	} {
		if got := strings.Join(only(t, bash(script), "git push").Before, "; "); got != want {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestAWholeScript(t *testing.T) {
	for script, want := range map[string]string{
		"cd . && build 2>&1 | tail && sudo ship; echo ok": "build; ship",
		"ls  -l; cat 'a'": "ls -l; cat a",
	} {
		if found := bash(script).Find(nil); len(found) != 1 || found[0].ID != want {
			t.Errorf("%s: got %v", script, found)
		}
	}
}

var hugeScripts = []string{
	strings.Repeat("a;", maxScript), strings.Repeat("a|", 20000) + "a;", strings.Repeat("(", 50000),
	strings.Repeat("$(", 3000) + "a" + strings.Repeat(")", 3000) + ";", strings.Repeat("eval ", 40000) + "a;",
	"a=aaaa;" + strings.Repeat("a=$a$a;", 100), "a=aaaa;" + strings.Repeat("a+=$a;", 100), "f() { f; f; }; f;",
	strings.Repeat("for a in 1 2 3 4 5 6 7 8 9; do ", 30) + "a=1;" + strings.Repeat("done;", 30),
	strings.Repeat("sudo A=1 ", 20000) + "a;", strings.Repeat("ssh ", 50000) + ";",
}

func TestHugeScriptsAreBoundedAndStillGuarded(t *testing.T) {
	for _, script := range hugeScripts {
		s := bash(script + " git push")
		if size := len(strings.Join(s.IDs(), "")); size > maxWork {
			t.Errorf("%.30s has %d bytes of IDs", script, size)
		}
		if only(t, s, "git push"); len(s.FindBuiltin("push")) != 1 {
			t.Errorf("the shipped rule misses the push after %.30s", script)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"cd a && sudo -u b git push 2>&1 | tail; echo $?", "f() { curl -sXPOST \"$@\" <<-EOF\n\t$(a)\n\tEOF\n}; f ~/a", "for a in `b`; do bash -c $'c\\n'; done",
		"A=(1 2) B+=${C:-d}; case a in b) gh api -f a=b x/issues;; esac", "await tools.exec_command({cmd: 'npx a deploy', workdir})",
	} {
		f.Add(seed, "Exit code 1\nfatal: no")
	}
	pattern := regexp.MustCompile("a|push")
	f.Fuzz(func(t *testing.T, script, result string) {
		for tool, arguments := range map[string][]byte{"Bash": argument("command", script), "exec": argument("input", script), "shell": []byte(script)} {
			Worked(tool, arguments, result, false)
			s := Read(tool, arguments).In(Folders{"/a", "/a/b"})
			if s == nil {
				continue
			}
			found := s.Find(pattern)
			for _, name := range Builtin {
				found = append(found, s.FindBuiltin(name)...)
			}
			for _, m := range found {
				if !slices.Contains(s.IDs(), m.ID) {
					t.Errorf("%q is not among %q", m.ID, s.IDs())
				}
			}
			for _, m := range append(found, s.Find(nil)...) {
				if m.Status(result, true) == Succeeded && tool == "Bash" && !strings.Contains(result, "code 0") {
					t.Errorf("%q succeeded with an error", m.ID)
				}
			}
		}
	})
}
