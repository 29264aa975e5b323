package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/refresher/refresher/internal/budget"
)

// limitBytes reads a memory_limit. It is 0 for one that has none of these units.
func limitBytes(limit string) int64 {
	for unit, bytes := range map[string]float64{"MiB": 1 << 20, "GiB": 1 << 30, "MB": 1e6, "GB": 1e9} {
		if text, has := strings.CutSuffix(limit, unit); has {
			number, _ := strconv.ParseFloat(text, 64)
			return int64(number * bytes)
		}
	}
	return 0
}

// peaks is the most memory that some work took, beside what its limit promises.
type peaks struct {
	label string
	bound int64
	// bytes are those of the build, the refreshes, maintain, verify, query and changes. What did not run has 0.
	bytes [6]int64
}

func (p peaks) most() int64 { return slices.Max(p.bytes[:]) }

// peaks covers all work whose limit is one for which the peak is promised.
func (r *results) peaks() (all []peaks) {
	add := func(label, limit string, bytes [6]int64) {
		if limitBytes(limit) >= 512<<20 {
			all = append(all, peaks{label, budget.Peak(limitBytes(limit)), bytes})
		}
	}
	for _, s := range r.Series {
		label := s.label()
		if isPostgres(s) {
			label += ", " + s.Mode + ", " + s.MemoryLimit
		}
		add(label, s.MemoryLimit, s.peaks())
	}
	for _, e := range r.Edits {
		add(fmt.Sprintf("edits, scale %g, %s, %s, %s", e.Scale, r.MemoryLimit, e.Query, e.Edit), r.MemoryLimit,
			[6]int64{e.Build.PeakBytes, e.Run.Refresh.PeakBytes})
	}
	for _, t := range r.Pods {
		label := fmt.Sprintf("%s, scale %g, %s, %d pods", t.Workload, t.Scale, r.MemoryLimit, len(t.Pods))
		if t.Backfill {
			label += ", backfill"
		}
		add(label, r.MemoryLimit, [6]int64{highestPeak(t.Pods...), highestPeak(t.Next.Refresh)})
	}
	return all
}

func (s *series) peaks() [6]int64 {
	refreshes := s.peak()
	for _, runs := range s.Alone {
		refreshes = max(refreshes, highestPeak(runs...))
	}
	return [6]int64{
		s.Build.Refresh.PeakBytes, refreshes,
		highestPeak(s.Commands["maintain"]), highestPeak(s.Commands["verify"]), highestPeak(s.Commands["query"]),
		highestPeak(s.Commands["changes"]),
	}
}

// highestPeak passes over nil.
func highestPeak(runs ...*process) (bytes int64) {
	for _, run := range runs {
		if run != nil {
			bytes = max(bytes, run.PeakBytes)
		}
	}
	return bytes
}

func (r *results) peakMemory() *grid {
	g := &grid{
		title:  "Peak memory against the bound",
		header: "Work | Build | Refresh | maintain | verify | query | changes | Bound | Of the bound",
	}
	for _, p := range r.peaks() {
		cells := []string{p.label}
		for _, peak := range p.bytes {
			if cells = append(cells, size(peak)); peak == 0 {
				cells[len(cells)-1] = "-"
			}
		}
		g.add(append(cells, size(p.bound), percent(float64(p.most())/float64(p.bound)))...)
	}
	return g
}

// overBound reports all work that passed its bound.
func (r *results) overBound() error {
	var all []error
	for _, p := range r.peaks() {
		if p.most() > p.bound {
			all = append(all, fmt.Errorf("%s: took %s of memory, past its bound of %s", p.label, size(p.most()),
				size(p.bound)))
		}
	}
	return errors.Join(all...)
}
