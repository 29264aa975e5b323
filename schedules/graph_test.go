package schedules_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/refresher/refresher/schedules"
)

// graph reads "a: b c; b: c" as a reading b and c, and b reading c.
func graph(text string) (*schedules.Graph, error) {
	var tables []schedules.Table
	for entry := range strings.SplitSeq(text, ";") {
		name, reads, _ := strings.Cut(entry, ":")
		tables = append(tables, schedules.Table{Name: strings.TrimSpace(name), Reads: strings.Fields(reads)})
	}
	return schedules.NewGraph(tables)
}

func TestDiamond(t *testing.T) {
	g, err := graph("top: left right; other: raw; left: base; right: base base raw; base: raw")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		got  []string
		want string
	}{
		{g.Order(), "base left right top other"},
		{g.Ancestors("top"), "base left right"},
		{g.Ancestors("left", "right"), "base"},
		{g.Ancestors("other"), ""},
		{g.Descendants("base"), "left right top"},
		{g.Descendants("top"), ""},
		{g.Descendants("unknown"), ""},
	} {
		if got := strings.Join(c.got, " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestCycleNamesItsPath(t *testing.T) {
	for text, want := range map[string]string{
		"a: a":                        "a a",
		"top: a; a: b; b: ok c; c: a": "a b c a",
	} {
		_, err := graph(text)
		var cycle *schedules.CycleError
		if !errors.As(err, &cycle) || strings.Join(cycle.Path, " ") != want {
			t.Errorf("%s: got %v, want the path %s", text, err, want)
		}
	}
}

func TestNameGivenTwice(t *testing.T) {
	if _, err := graph("a: x; a: y"); err == nil {
		t.Error("a repeated name was accepted")
	}
}
