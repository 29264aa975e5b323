package scenarios_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/cmd/refresher/internal/status/metrics"
	"github.com/refresher/refresher/lake"
	"github.com/refresher/refresher/planner"
	"github.com/refresher/refresher/state"
)

// wantFallback expects a fallback in a report of the first table, and in that table's status.
func (w *world) wantFallback(report refresh.Report, cause journal.Fallback) {
	w.Helper()
	if report.Fallback != cause {
		w.Errorf("got the fallback %q because %q, want %q", report.Fallback, report.Reason, cause)
	}
	w.wantText(w.status().Tables[0].Why, "fell back to a full refresh", string(cause))
}

func (w *world) wantFallbacksCounted(cause journal.Fallback, want float64) {
	w.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector{Report: w.status()})
	var got float64
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "refresher_fallbacks_total" && strings.Contains(metric.String(), string(cause)) {
				got += metric.GetCounter().GetValue()
			}
		}
	}
	if got != want {
		w.Errorf("fallbacks_total has %v for %s, want %v", got, cause, want)
	}
}

// editRecord commits a table again with another record, as another release might have written it.
func (w *world) editRecord(name string, edit func(*project.Record)) {
	w.Helper()
	p, ctx := w.open(), w.Context()
	defer p.Close()
	head := must(p.Lake.LoadHead(ctx, must(config.ParseName(name))))
	plan := must(head.Record.DecodePlan())
	layout := lake.Layout{Schema: plan.Schema(), ClusterBy: plan.Key()}
	files := must(p.Lake.Catalog.Begin(ctx, head.Stored.Name(), head.Stored, layout))
	head.Record.Inventory = nil // The plan is to stand for the state, as in an earlier release.
	edit(head.Record)
	head.Record.Snapshot, head.Record.Fingerprint = files.SnapshotID(), must(head.Record.DecodePlan()).Fingerprint()
	folder := must(p.Lake.StateFolder(head.Stored.Name()))
	attempt := state.Begin(p.Lake.Storage, folder, head.Manifest, files.Sequence())
	must(files.Commit(ctx, must(attempt.Finish(ctx, must(json.Marshal(head.Record))))))
}

// replaceInPlan leaves alone the query as it is written, which comes before the operators.
func (w *world) replaceInPlan(r *project.Record, from, to string) {
	w.Helper()
	at := strings.LastIndex(string(r.Plan), from)
	if at < 0 {
		w.Fatalf("%q is not in %s", from, r.Plan)
	}
	r.Plan = fmt.Appendf(nil, "%s%s%s", r.Plan[:at], to, r.Plan[at+len(from):])
}

func TestOperatorsThatFailAreReportedOnEveryRun(t *testing.T) {
	w := newWorld(t)
	codes := func(list string) { w.set("s.t", "select unnest(["+list+"]) as code") }
	w.define("m.t", `select count(*) filter (
		case when code <> 'x' then make_date(code::int, 1, 1) is distinct from current_date end) as n from s.t`)
	codes("'1'")
	w.run("initial")
	for i, list := range []string{"'1', 'x'", "'1', 'x', '2'"} {
		codes(list)
		w.wantFallback(w.run("full")[0], journal.OperatorError)
		w.wantFallbacksCounted(journal.OperatorError, float64(i+1))
		w.wantCurrent()
	}
	codes("'1', '2'")
	w.run("full")
	codes("'1', '2', '3'")
	w.run("incremental")
	if why := w.status().Tables[0].Why; why != "" {
		t.Error(why)
	}
}

func TestInvalidGeneratedSQLIsLoggedAndCounted(t *testing.T) {
	w := copied(t, "1")
	w.define("m.copy", "select abs(id) as id from s.t")
	w.run("full")
	w.editRecord("m.copy", func(r *project.Record) { w.replaceInPlan(r, "abs(", "no_such_function(") })
	w.numbers("1, -2")

	var log strings.Builder
	var report refresh.Report
	p := must(project.Open(t.Context(), w.config(), project.Surroundings{Log: slog.New(slog.NewTextHandler(&log, nil))}))
	defer p.Close()
	w.check(runner.Run(t.Context(), p, runner.Options{}, func(r refresh.Report) { report = r }))
	w.wantFallback(w.expect(reports{report}, "full")[0], journal.InternalError)
	w.wantText(log.String(), "level=WARN", "a bug in refresher")
	w.wantFallbacksCounted(journal.InternalError, 1)
	w.want("from m.copy", "1 2")
}

func TestPlansOfAnotherReleaseAreMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	w.define("m.t", "select id % 2 as odd, avg(id) + 100 as mean from s.t group by 1")
	w.run("initial")
	older := func(r *project.Record) { r.Planner = planner.Version - 1 }

	w.editRecord("m.t", older)
	w.numbers("1, 3")
	w.run("incremental")

	for _, c := range [][2]string{{"run", "incremental"}, {"backfill m.t", "full"}} {
		w.editRecord("m.t", func(r *project.Record) { w.replaceInPlan(r, "100", "200") })
		w.do("backfill m.t")
		w.want("from m.t", "1,202.0")
		w.editRecord("m.t", older)
		w.expect(w.do(c[0]), c[1])
		w.want("from m.t", "1,102.0")
	}
}
