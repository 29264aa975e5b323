package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/refresher/refresher/internal/status"
)

// Sizes in pixels.
const (
	boxWidth    = 216
	boxHeight   = 54
	columnPitch = boxWidth + 64
	rowPitch    = boxHeight + 16
	labelRunes  = 25
)

// drawing is the dependency graph, laid out from left to right.
type drawing struct {
	Width, Height int
	Boxes         []box
	Edges         []string
}

type box struct {
	X, Y, Width, Height int
	Name, Label         string
	// Card is nil for a source.
	Card *card
	// Gauge is the part of Width that the lag has used of its target.
	Gauge int
}

func draw(cards []card) (d drawing) {
	tables, byName := make([]status.Table, len(cards)), map[string]*card{}
	for i, c := range cards {
		tables[i], byName[c.Name] = c.Table, &c
	}
	graph := status.NewGraph(tables)
	d.Boxes = make([]box, len(graph))
	for x, column := range columns(graph) {
		d.place(graph, column, x*columnPitch)
	}
	for i, node := range graph {
		to := &d.Boxes[i]
		to.Name, to.Label, to.Card = node.Name, abridged(node.Name), byName[node.Name]
		if c := to.Card; c != nil && c.TargetLag > 0 {
			to.Gauge = int(min(1, float64(c.Lag)/float64(c.TargetLag)) * boxWidth)
		}
		d.Width, d.Height = max(d.Width, to.X+boxWidth), max(d.Height, to.Y+boxHeight)
		for _, read := range node.Reads {
			d.Edges = append(d.Edges, edge(d.Boxes[read], *to))
		}
	}
	return d
}

// columns puts a table one column after the last that it reads, and a source just before its
// first reader.
func columns(graph status.Graph) (nodes [][]int) {
	depth := make([]int, len(graph))
	firstReader := map[int]int{}
	for i, node := range graph {
		for _, read := range node.Reads {
			depth[i] = max(depth[i], depth[read]+1)
		}
		for _, read := range node.Reads {
			if first, seen := firstReader[read]; !seen || depth[i] < first {
				firstReader[read] = depth[i]
			}
		}
	}
	for i, node := range graph {
		if node.Source {
			depth[i] = firstReader[i] - 1
		}
		for len(nodes) <= depth[i] {
			nodes = append(nodes, nil)
		}
		nodes[depth[i]] = append(nodes[depth[i]], i)
	}
	return nodes
}

// place puts each box of a column level with what it reads, as far as there is room.
func (d drawing) place(graph status.Graph, column []int, x int) {
	wanted := map[int]int{}
	for _, i := range column {
		for _, read := range graph[i].Reads {
			wanted[i] += d.Boxes[read].Y / len(graph[i].Reads)
		}
	}
	slices.SortStableFunc(column, func(a, b int) int {
		// A source has nothing to be level with, so it goes last.
		return cmp.Or(cmp.Compare(min(1, len(graph[b].Reads)), min(1, len(graph[a].Reads))), cmp.Compare(wanted[a], wanted[b]))
	})
	free := 0
	for _, i := range column {
		d.Boxes[i] = box{X: x, Y: max(free, wanted[i]), Width: boxWidth, Height: boxHeight}
		free = d.Boxes[i].Y + rowPitch
	}
}

func edge(from, to box) string {
	const bend = (columnPitch - boxWidth) / 2
	x1, y1, x2, y2 := from.X+boxWidth, from.Y+boxHeight/2, to.X, to.Y+boxHeight/2
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1+bend, y1, x2-bend, y2, x2, y2)
}

// abridged keeps the end of a long name, which tells tables apart best.
func abridged(name string) string {
	if runes := []rune(name); len(runes) > labelRunes {
		return "…" + string(runes[len(runes)-labelRunes+1:])
	}
	return name
}
