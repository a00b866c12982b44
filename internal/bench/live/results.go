package live

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tsugi/internal/bench"
	"tsugi/internal/bench/jsonl"
	"tsugi/internal/lazy"
	"tsugi/internal/stats"
)

// The files in a folder of results. All the others are made from the first.
const (
	JournalFile  = "trials.jsonl"
	ResultsFile  = "results.json"
	MarkdownFile = "results.md"
	CasesFile    = "unmended.jsonl"
)

// Report adds up the samples, and writes the other files from them.
func (b *Benchmark) Report(samples []Sample) (_ *Results, err error) {
	results, cases := summarise(samples), unmended(samples)
	results.Unmended = len(cases)
	var lines bytes.Buffer
	for _, c := range cases {
		err = errors.Join(err, jsonl.Write(&lines, c))
	}
	return results, errors.Join(err, b.WriteJSON(ResultsFile, results), b.WriteFile(MarkdownFile, results.markdown()),
		b.WriteFile(CasesFile, lines.Bytes()))
}

// Results is what the samples in a folder add up to.
type Results struct {
	Subjects []bench.Subject `json:"models"`
	Cells    []Cell          `json:"cells"`  // the worst first
	Totals   []Cell          `json:"totals"` // over all prompts
	Unmended int             `json:"unmended"`
}

// A Cell is the requests of one model at one place on the axes, directly and via tsugi.
type Cell struct {
	Model string `json:"model"`
	Axes
	Direct Tally `json:"direct"`
	Tsugi  Tally `json:"tsugi"`
}

// A Tally counts outcomes. Its interval is that of the right ones.
type Tally struct {
	Requests int                   `json:"requests"`
	Outcomes map[bench.Outcome]int `json:"outcomes"`
	stats.Interval
}

func (t *Tally) add(outcome bench.Outcome) {
	if t.Outcomes == nil {
		t.Outcomes = map[bench.Outcome]int{}
	}
	t.Requests++
	t.Outcomes[outcome]++
	t.Interval = stats.Wilson(t.Outcomes[Right], t.Requests)
}

func (t Tally) String() string { return bench.FormatRate(t.Outcomes[Right], t.Requests) }

func (t Tally) failures() string { return bench.FormatFailures(t.Outcomes, Right) }

// loss is by how much tsugi did worse than a direct connection, or 0.
func (c Cell) loss() float64 {
	if c.Direct.Requests != c.Tsugi.Requests { // the run stopped between the two
		return 0
	}
	return max(0, c.Direct.Rate-c.Tsugi.Rate)
}

func (c Cell) labels() []string {
	return []string{c.Model, c.Temperature, strconv.Itoa(c.Depth), c.Prompt}
}

func summarise(samples []Sample) *Results {
	r := new(Results)
	for _, s := range samples {
		if !slices.Contains(r.Subjects, s.Subject) {
			r.Subjects = append(r.Subjects, s.Subject)
		}
		r.Cells = count(r.Cells, s)
		s.Prompt = "all"
		r.Totals = count(r.Totals, s)
	}
	slices.SortStableFunc(r.Cells, func(a, b Cell) int {
		measuredFirst := min(1, b.Tsugi.Requests) - min(1, a.Tsugi.Requests)
		return cmp.Or(measuredFirst, cmp.Compare(b.loss(), a.loss()), cmp.Compare(a.Tsugi.Rate, b.Tsugi.Rate))
	})
	return r
}

func findCell(cells []Cell, model string, axes Axes) int {
	return slices.IndexFunc(cells, func(c Cell) bool { return c.Model == model && c.Axes == axes })
}

func count(cells []Cell, s Sample) []Cell {
	i := findCell(cells, s.Model, s.Axes)
	if i < 0 {
		i, cells = len(cells), append(cells, Cell{Model: s.Model, Axes: s.Axes})
	}
	if s.Via == bench.Direct {
		cells[i].Direct.add(s.Outcome)
	} else {
		cells[i].Tsugi.add(s.Outcome)
	}
	return cells
}

// Headline names the worst cell: the one where tsugi loses most to a direct connection, else its lowest.
func (r *Results) Headline() string {
	if len(r.Cells) == 0 {
		return "There are no results."
	}
	worst, lower := r.Cells[0], 0
	for _, cell := range r.Cells {
		if cell.loss() > 0 {
			lower++
		}
	}
	return fmt.Sprintf("Worst cell: %s, temperature %s, depth %d, prompt %s: %s through tsugi; %s direct. "+
		"Cells lower through tsugi than direct: %d of %d.",
		worst.Model, worst.Temperature, worst.Depth, worst.Prompt, worst.Tsugi, worst.Direct, lower, len(r.Cells))
}

// Legend explains the rows.
const Legend = "Right is one structured call of the right tool with the right arguments; in brackets, its 95% interval. " +
	"A wrong call is valid, but not the one asked for."

// CellRows returns cells as a table, the header first.
func CellRows(cells []Cell) [][]string {
	rows := [][]string{{
		"model", "temperature", "depth", "prompt", "right, direct", "right, tsugi", "others, direct", "others, tsugi",
	}}
	for _, c := range cells {
		rows = append(rows, append(c.labels(), c.Direct.String(), c.Tsugi.String(), c.Direct.failures(), c.Tsugi.failures()))
	}
	return rows
}

var markup = lazy.Regexp("[\\\\|`*_<>\\[\\]&~]")

func (r *Results) markdown() []byte {
	plain := func(text string) string {
		return markup().ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "# tsugi bench live\n\n%s\n\n%s\n\n", plain(r.Headline()), Legend)
	for _, subject := range r.Subjects {
		fmt.Fprintf(&out, "- %s\n", plain(subject.Model+": "+subject.String()))
	}
	for _, cells := range [][]Cell{r.Totals, r.Cells} {
		rows := CellRows(cells)
		out.WriteString("\n")
		for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
			for _, cell := range row {
				fmt.Fprintf(&out, "| %s ", plain(cell))
			}
			out.WriteString("|\n")
		}
	}
	return out.Bytes()
}

// ReadResults reads a file of results, or the one in a folder.
func ReadResults(path string) (*Results, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, ResultsFile)
	}
	text, err := jsonl.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r := new(Results)
	if err := jsonl.Document(path, text, r); err != nil {
		return nil, fmt.Errorf("%w, so it is not a result of tsugi bench live", err)
	}
	if len(r.Cells) == 0 {
		return nil, fmt.Errorf("%s is not a result of tsugi bench live: it has no cells", path)
	}
	if i := slices.IndexFunc(r.Cells, func(c Cell) bool { return c.Model == "" || c.Prompt == "" }); i >= 0 {
		return nil, fmt.Errorf(`%s: item %d of "cells" lacks its "model" or its "prompt"`, path, i+1)
	}
	return r, nil
}

// A Change is one cell through tsugi in two results. A side that lacks the cell has no requests.
type Change struct {
	Model string `json:"model"`
	Axes
	Before Tally   `json:"before"`
	After  Tally   `json:"after"`
	Points float64 `json:"points"` // of a hundred
	Clear  bool    `json:"clear"`  // the intervals do not overlap
}

// Compare returns the cells of both results, the greatest fall first.
func Compare(before, after *Results) (changes []Change) {
	for _, cell := range after.Cells {
		c := Change{Model: cell.Model, Axes: cell.Axes, After: cell.Tsugi}
		if i := findCell(before.Cells, cell.Model, cell.Axes); i >= 0 {
			c.Before = before.Cells[i].Tsugi
		}
		if c.Before.Requests > 0 && c.After.Requests > 0 {
			c.Points, c.Clear = 100*(c.After.Rate-c.Before.Rate), c.After.Low > c.Before.High || c.After.High < c.Before.Low
		}
		changes = append(changes, c)
	}
	for _, cell := range before.Cells {
		if findCell(after.Cells, cell.Model, cell.Axes) < 0 {
			changes = append(changes, Change{Model: cell.Model, Axes: cell.Axes, Before: cell.Tsugi})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Points, b.Points) })
	return changes
}

// ChangeRows returns changes as a table, the header first.
func ChangeRows(changes []Change) [][]string {
	rows := [][]string{{"model", "temperature", "depth", "prompt", "before", "after", "change"}}
	for _, c := range changes {
		change := fmt.Sprintf("%+.0f", c.Points)
		switch {
		case c.Before.Requests == 0 || c.After.Requests == 0:
			change = "-"
		case c.Clear:
			change += ", beyond the intervals"
		}
		rows = append(rows, append(Cell{Model: c.Model, Axes: c.Axes}.labels(), c.Before.String(), c.After.String(), change))
	}
	return rows
}
