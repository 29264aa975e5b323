package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	paceWorkload         = "pace"
	pacePaymentsPerScale = 300_000
	// paceRounds make an hour, after which both variants have taken in every change.
	paceRounds, paceTick = 12, 5 * time.Minute
)

// paceVariants each have a copy of the tables, in a namespace of that name.
var paceVariants = []string{"together", "independent"}

// Any payment moves the places of many accounts, and with them all their payments in the last table.
const paceSQL = `-- name: spending
SELECT account_id, sum(amount) AS spent FROM payments GROUP BY account_id
-- name: places
SELECT account_id, rank() OVER (ORDER BY spent DESC) AS place FROM auto.spending
-- name: revenue
SELECT place // 100 AS band, status, count(*) AS payments, sum(amount) AS revenue
FROM payments LEFT JOIN auto.places USING (account_id) GROUP BY ALL`

// paceTiming asks for a fresh last table, and for the places once an hour.
var paceTiming = map[string]map[string]any{
	"spending": {"target_lag": "downstream"}, "places": {"schedule": "@hourly"}, "revenue": {"target_lag": "6m"},
}

// runPace returns a series for each variant.
func runPace(ctx context.Context, o *options) (all []*series, err error) {
	const share = 0.001
	payments := payments(portion(pacePaymentsPerScale, o.scale))
	total, added := int64(payments), portion(int64(payments), share)
	appends := phase{share, func(round int64) change {
		from := total + round*added
		return change{edits: []edit{{table: "payments", insert: payments.rows(from, from+added)}}}
	}}
	data := dataset{name: paceWorkload, scale: o.scale, macros: randomMacros}
	data.tables = []sourceTable{numbered("payments", "payment_id", total, payments.rows)}
	r := &rig{
		trial: trial{
			name: paceWorkload, store: o.store, memoryLimit: o.memoryLimit, data: data, queries: queriesIn(paceSQL),
		},
		options: o, folder: filepath.Join(o.work, "lakes", paceWorkload), sources: map[string]*source{},
	}
	defer r.close()
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	for _, variant := range paceVariants {
		s := &series{
			Title: r.title() + ", " + variant, Workload: paceWorkload, Scale: o.scale, Mode: variant, Share: share,
			MemoryLimit: o.memoryLimit,
		}
		if err := r.writePaceConfig(variant); err != nil {
			return nil, err
		}
		if s.Build, err = r.runAtTick(ctx, variant); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	for range paceRounds {
		if err := r.applyChange(ctx, appends); err != nil {
			return nil, err
		}
		for _, s := range all {
			round, err := r.runAtTick(ctx, s.Mode)
			if err != nil {
				return nil, err
			}
			s.Rounds = append(s.Rounds, round)
		}
	}
	return all, r.checkPace(ctx, all)
}

func (r *rig) writePaceConfig(variant string) error {
	var tables []map[string]any
	for _, q := range r.tables {
		table := map[string]any{
			"name": variant + "." + q.Name, "sql": strings.ReplaceAll(string(q.SQL), "auto.", variant+"."),
			"independent": variant == "independent" && q.Name == "places",
		}
		maps.Copy(table, paceTiming[q.Name])
		tables = append(tables, table)
	}
	config := r.configOf(variant, tables)
	config["schedule"] = "*/5 * * * *"
	return writeJSON(r.path(variant+".yaml"), config)
}

// runAtTick times a variant's run at the tick of the present round.
func (r *rig) runAtTick(ctx context.Context, variant string) (s sample, err error) {
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.round) * paceTick)
	s.Refresh, err = timeProcess(ctx, r.path("scratch"), r.options.binary,
		"run", "--json", "--now", now.Format(time.RFC3339), "--config", r.path(variant+".yaml"))
	if err != nil {
		return s, err
	}
	log.Printf("%s: round %d, %s: %.2f s", r.title(), r.round, variant, s.Refresh.Seconds)
	if report := s.Refresh.table("revenue"); !isRefresh(report) {
		s.Wrong = append(s.Wrong, "revenue was not kept fresh: "+report.Reason)
	}
	return s, nil
}

func isRefresh(report tableReport) bool {
	return slices.Contains([]string{"initial", "incremental", "full"}, report.Action)
}

// checkPace compares the tables of the last round with the peer's.
func (r *rig) checkPace(ctx context.Context, all []*series) error {
	job := peerJob{Sources: map[string][]string{}, Queries: r.tables, Chained: true, Output: r.path("peer")}
	recomputed, err := r.recompute(ctx, job)
	for i := 0; err == nil && i < len(all); i++ {
		last := &all[i].Rounds[paceRounds-1]
		last.Recompute = recomputed
		err = r.check(ctx, last, all[i].Mode, job)
	}
	return err
}

func isPace(s *series) bool { return s.Workload == paceWorkload }

func printPace(w io.Writer, all []*series) {
	g := &grid{
		title:  fmt.Sprintf("An hour of %d runs, in which one table is wanted once (sums)", paceRounds),
		header: "Pace | Payments | Its refreshes | Runs, s | CPU, s | Rows read | Written | Times faster | Results",
	}
	all = slices.DeleteFunc(slices.Clone(all), func(s *series) bool { return !isPace(s) })
	total := func(s *series, of func(*process) float64) float64 {
		return sum(s.Rounds, func(round sample) float64 { return of(round.Refresh) })
	}
	counted := func(s *series, counter func(tableReport) int64) float64 {
		return total(s, func(p *process) float64 { return float64(sum(p.Tables, counter)) })
	}
	for _, s := range all {
		verdict, refreshes := "equal", 0
		if len(s.wrong()) > 0 {
			verdict = "**wrong**"
		}
		for _, round := range s.Rounds {
			if isRefresh(round.Refresh.table("places")) {
				refreshes++
			}
		}
		g.add(s.Mode, whole(pacePaymentsPerScale*s.Scale), fmt.Sprint(refreshes), figure(total(s, seconds)),
			figure(total(s, func(p *process) float64 { return p.CPUSeconds })), whole(counted(s, rowsRead)),
			size(counted(s, bytesWritten)), figure(total(all[0], seconds)/total(s, seconds)), verdict)
	}
	g.print(w)
}
