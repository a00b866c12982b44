package cli

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// eachPage visits the manual. Its config examples are tested in package config.
func eachPage(t *testing.T, visit func(path, text string)) {
	t.Helper()
	docs, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(docs, "../../README.md", "../../corpus/README.md", "../../scripts/README.md") {
		visit(path, readPage(t, path))
	}
}

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var (
	shellBlock  = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	commandLine = regexp.MustCompile("(?m)(?:^|^\\$ |\\| |`|\\./cmd/)tsugi ((?:[a-z]+|--version)[^`#|<>&\n]*)")
	redirection = strings.NewReplacer(`\|`, "|", " 2>", " >") // the first is a pipe in a table
	word        = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile("(?ms)^```.*?^```|^#+ ([^\n]+)")
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	code        = regexp.MustCompile("(?ms)^```(?:sh|console)\n.*?^```|^```.*?^```|`[^`]+`")
)

func TestEveryCommandInTheDocsParses(t *testing.T) {
	count := 0
	eachPage(t, func(path, text string) {
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			if out, err := exec.Command("sh", "-n", "-c", block[1]).CombinedOutput(); err != nil {
				t.Errorf("%s: %s in\n%s", path, out, block[1])
			}
		}
		for _, span := range code.FindAllString(text, -1) {
			fenced := strings.HasPrefix(span, "```sh") || strings.HasPrefix(span, "```console")
			if !fenced && strings.HasPrefix(span, "```") {
				continue
			}
			for _, line := range commandLine.FindAllStringSubmatch(redirection.Replace(span), -1) {
				count++
				if err := parseCommand(word.FindAllString(line[1], -1), fenced); err != nil {
					t.Errorf("%s: tsugi %s: %v", path, line[1], err)
				}
			}
		}
	})
	if count < 20 {
		t.Errorf("found only %d commands", count)
	}
}

// parseCommand checks a command line without running it. One that is named in a sentence may lack its arguments.
func parseCommand(args []string, whole bool) error {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	switch operands := cmd.Flags().Args(); {
	case !cmd.Runnable():
		return cobra.NoArgs(cmd, operands)
	case whole || len(operands) > 0:
		return cmd.ValidateArgs(operands)
	}
	return nil
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	check := func(path, text string) {
		for _, target := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			file, anchor := filepath.Join(filepath.Dir(path), cmp.Or(target[1], filepath.Base(path))), target[2]
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, file)), anchor) {
				t.Errorf("%s: %s has no heading for #%s", path, file, anchor)
			}
		}
	}
	eachPage(t, check)
	check("../../CHANGELOG.md", readPage(t, "../../CHANGELOG.md"))
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
