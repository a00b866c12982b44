package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tsugi/internal/app"
)

func jsonFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

// printResult prints JSON if the command was given --json, and otherwise text.
func printResult[T any](cmd *cobra.Command, result T, printText func(io.Writer, T)) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), result)
	}
	printText(cmd.OutOrStdout(), result)
	return nil
}

// printTable lines up rows by the width that they take on a terminal.
func printTable(w io.Writer, rows [][]string) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], runewidth.StringWidth(printable(cell)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(runewidth.FillRight(printable(cell), widths[i]+2))
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

// printSections prints each table that has more than its header, after a blank line.
func printSections(w io.Writer, tables ...[][]string) {
	for _, rows := range tables {
		if len(rows) > 1 {
			fmt.Fprintln(w)
			printTable(w, rows)
		}
	}
}

// printable keeps text from outside on its line, and from driving the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text)
}

// sourceFlags repeats the user's choice of backends, for a command that they may copy.
func sourceFlags(source app.Source) string {
	if strings.ContainsAny(source.Upstream, "@?") { // it may hold a key
		source.Upstream = "URL"
	}
	return shellFlag("--config", source.Config) + shellFlag("--upstream", source.Upstream)
}

// shellFlag returns a space, a flag and its value as a shell takes them, or "" if there is no value.
func shellFlag(name, value string) string {
	if value == "" {
		return ""
	}
	if strings.ContainsAny(value, " \t\r\n'\"`$&;|<>()[]{}*?!#~\\") {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return " " + name + " " + value
}

func printJSON(w io.Writer, value any) error {
	err := json.MarshalWrite(w, value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = fmt.Fprintln(w)
	}
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
