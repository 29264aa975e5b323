package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// count groups the digits of a number that is not negative.
func count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func rows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return count(n) + " rows"
}

func size(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, unit := float64(bytes)/1024, 0
	for value >= 1024 {
		value, unit = value/1024, unit+1
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[unit])
}

// grid prints aligned columns. It aligns a page at a time, so that a long result
// streams.
type grid struct {
	writer *tabwriter.Writer
	lines  int
}

func newGrid(to io.Writer) *grid {
	return &grid{writer: tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)}
}

func (g *grid) add(cells ...string) error {
	const page = 1000
	printed := make([]string, len(cells))
	for i, cell := range cells {
		printed[i] = printable(cell)
	}
	if _, err := io.WriteString(g.writer, strings.Join(printed, "\t")+"\n"); err != nil {
		return err
	}
	if g.lines++; g.lines%page == 0 {
		return g.flush()
	}
	return nil
}

func (g *grid) flush() error {
	return g.writer.Flush()
}

// printable escapes what would break a line or steer the terminal.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
