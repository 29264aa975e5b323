package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
)

// grid is a Markdown table under a heading. Cells are separated by " | ".
type grid struct {
	title, header string
	rows          []string
}

func (g *grid) add(cells ...string) { g.rows = append(g.rows, strings.Join(cells, " | ")) }

func (g *grid) print(w io.Writer) {
	if len(g.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n### %s\n\n| %s |\n|%s\n", g.title, g.header,
		strings.Repeat("---|", strings.Count(g.header, "|")+1))
	for _, row := range g.rows {
		fmt.Fprintf(w, "| %s |\n", row)
	}
}

func (r *results) print(w io.Writer) {
	fmt.Fprintf(w, "%s on %s with %d cores\n", r.Refresher, r.System, r.Cores)
	built := slices.DeleteFunc(slices.Clone(r.Series), isPostgres)
	built = slices.DeleteFunc(slices.DeleteFunc(built, isPace), isFiles)
	refreshed := slices.DeleteFunc(slices.Clone(built), func(s *series) bool { return len(s.Rounds) == 0 })
	grids := []*grid{refreshes(refreshed), firstBuilds(built), comparisons(refreshed), r.peakMemory()}
	for _, s := range refreshed {
		if s.Alone != nil {
			grids = append(grids, byTable(s))
		}
	}
	for _, g := range grids {
		g.print(w)
	}
	editsGrid(r.Edits).print(w)
	podsGrid(r.Pods).print(w)
	printPace(w, r.Series)
	printPostgres(w, r.Series)
}

func refreshes(all []*series) *grid {
	g := &grid{title: "Refreshes (medians)",
		header: "Work | Rounds | Refresh, s | Mean, s | Recompute, s | Times faster | " +
			"Rows read | Read | Written | Of the tables | Requests | Peak memory | State | Results"}
	for _, s := range all {
		verdict := "equal"
		if len(s.wrong()) > 0 {
			verdict = "**wrong**"
		} else if s.last().Recompute == nil {
			verdict = "**not checked**"
		}
		mean := sum(s.Rounds, func(round sample) float64 { return round.Refresh.Seconds }) / float64(len(s.Rounds))
		g.add(s.label(), fmt.Sprint(len(s.Rounds)), figure(s.refresh(seconds)), figure(mean),
			figure(s.recompute(seconds)), figure(s.speedup()),
			whole(s.counted(rowsRead)), size(s.counted(bytesRead)), size(s.counted(bytesWritten)),
			percent(s.counted(bytesWritten)/float64(s.last().TableBytes)), whole(s.counted(requests)), size(s.peak()),
			size(s.last().StateBytes), verdict)
	}
	return g
}

func firstBuilds(all []*series) *grid {
	g := &grid{
		title: "First builds",
		header: "Work | Build, s | Recompute, s | Times the recompute | " +
			"Sources | State | Of the sources | Peak memory | The peer's",
	}
	var seen []*process
	for _, s := range all {
		b := s.Build
		if slices.Contains(seen, b.Refresh) {
			continue
		}
		seen = append(seen, b.Refresh)
		g.add(s.Title+", "+s.Mode, figure(b.Refresh.Seconds), figure(b.Recompute.Seconds),
			figure(b.Refresh.Seconds/b.Recompute.Seconds),
			size(b.SourceBytes), size(b.StateBytes), percent(float64(b.StateBytes)/float64(b.SourceBytes)),
			size(b.Refresh.PeakBytes), size(b.Recompute.PeakBytes))
	}
	return g
}

// comparisons sets series against one another.
func comparisons(all []*series) *grid {
	g := &grid{title: "Comparisons", header: "Work | Figure | Value"}
	for _, s := range all {
		against := func(name string, matches func(*series) bool) {
			best := math.Inf(1)
			for _, other := range all {
				if other != s && other.Workload == s.Workload && other.MemoryLimit == s.MemoryLimit && matches(other) {
					best = min(best, other.refresh(seconds))
				}
			}
			if !math.IsInf(best, 1) {
				g.add(s.label(), name, figure(s.refresh(seconds)/best))
			}
		}
		against("Times the same change at a tenth of the scale", func(other *series) bool {
			return other.Scale < s.Scale
		})
		against("Times the same on a folder", func(other *series) bool {
			return other.Store == onFolder && s.Store != onFolder
		})
		against("Times the best other refresh_mode", func(other *series) bool {
			return s.Mode == "auto" && other.Mode != "auto" && other.Share == s.Share
		})
		if s.Workload == "idle" {
			g.add(s.label(), "Requests per table", figure(s.counted(requests)/float64(len(s.tableNames()))))
			g.add(s.label(), "Actions", actions(s.last().Refresh.Tables))
		}
	}
	return g
}

func byTable(s *series) *grid {
	g := &grid{
		title:  "Tables of " + s.label(),
		header: "Table | Alone, ms | Recompute, ms | Times faster | Rows read | Read | Written | Requests | Actions",
	}
	var logRatios float64
	for _, name := range s.tableNames() {
		var reports []tableReport
		for _, round := range s.Rounds {
			reports = append(reports, round.Refresh.table(name))
		}
		var times []float64
		var alone tableReport
		for _, run := range s.Alone[name] {
			alone, times = run.table(name), append(times, 1000*run.Seconds)
			reports = append(reports, alone)
		}
		took, recompute := median(times), s.recompute(milliseconds(name))
		logRatios += math.Log(recompute / took)
		g.add(name, whole(took), whole(recompute), figure(recompute/took),
			fmt.Sprint(alone.RowsRead), size(alone.BytesRead), size(alone.BytesWritten),
			fmt.Sprint(alone.Requests), actions(reports))
	}
	g.add("Geometric mean", "", "", figure(math.Exp(logRatios/float64(len(s.tableNames())))), "", "", "", "", "")
	return g
}

func actions(reports []tableReport) string {
	counts := map[string]int{}
	for _, report := range reports {
		if len(report.Recomputed) > 0 {
			report.Action += " (partly recomputed)"
		}
		counts[report.Action]++
	}
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
	}
	return strings.Join(parts, ", ")
}

// figure has three significant digits, or more if they are whole.
func figure(value float64) string {
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return "-"
	case value >= 100:
		return whole(value)
	}
	return fmt.Sprintf("%.3g", value)
}

func whole(value float64) string   { return fmt.Sprintf("%.0f", value) }
func percent(share float64) string { return figure(100*share) + "%" }

func size[N int64 | float64](bytes N) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return figure(value) + " " + units[0]
}
