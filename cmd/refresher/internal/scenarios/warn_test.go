package scenarios_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/cmd/refresher/internal/status/metrics"
)

func (w *world) wantViolations(report refresh.Report, want string) {
	w.Helper()
	if got := fmt.Sprint(report.Violations); got != want || len(report.Warnings) != len(report.Violations) {
		w.Errorf("got the violations %s and the warnings %q, want %s (%s)", got, report.Warnings, want, report.Reason)
	}
}

func TestViolationsThatOnlyWarnAreCommittedAndCounted(t *testing.T) {
	w := newWorld(t)
	checks := object{"unique": "id", "not_null": "v", "on_violation": "warn"}
	w.define("m.t", "from s.t", object{"expect": checks, "refresh_mode": "incremental"})
	w.pairs("(1, 'a'), (2, NULL)")
	w.wantViolations(w.run("initial")[0], "[{not_null: v 1}]")
	w.pairs("(1, 'a'), (2, NULL), (1, NULL), (3, NULL)")
	w.wantViolations(w.run("incremental")[0], "[{not_null: v 2} {unique: (id) 1}]")
	w.wantCurrent()

	p := w.open()
	defer p.Close()
	if entries := must(inspect.History(t.Context(), p, "m.t")); len(entries[1].Violations) != 2 {
		t.Errorf("the history is %+v", entries)
	}
	registry := prometheus.NewRegistry()
	report := must(inspect.Status(t.Context(), p, inspect.StatusOptions{})).Assess(p.Clock())
	registry.MustRegister(metrics.Collector{Report: report})
	var counts []float64
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "refresher_violations_total" {
				counts = append(counts, metric.GetCounter().GetValue())
			}
		}
	}
	if fmt.Sprint(counts) != "[3 1]" {
		t.Errorf("violations_total has %v", counts)
	}

	checks["on_violation"] = "fail"
	w.wantRefused("not_null: v is NULL in 3 rows", "unique: (id) is repeated for 1 key")
}

func TestATestHasItsOwnNameSeverityAndRows(t *testing.T) {
	w := newWorld(t)
	w.define("m.t", "from s.t", object{"expect": object{"check": []string{"v <> 'old'", "v in ('a', 'b')"}}})
	run := func(rows string) refresh.Report {
		w.pairs(rows)
		c := w.config()
		e := &c.Tables[0].Expect
		*e = config.Expect{Tests: []config.Test{
			{Name: "one_each", Unique: []config.ColumnAt{{Name: "id"}}, Where: e.Check[0]},
			{Name: "known", Check: e.Check[1], Where: e.Check[0], Warn: true},
		}}
		p := must(project.Open(t.Context(), c, project.Surroundings{}))
		defer p.Close()
		var all reports
		w.check(runner.Run(t.Context(), p, runner.Options{Force: true}, w.collect(&all)))
		return all[0]
	}
	const first = "(1, 'old'), (1, 'old'), (2, 'a'), (NULL, 'a'), (NULL, 'a')"
	w.wantViolations(run(first), "[]")
	w.wantViolations(run(first+", (1, 'c')"), "[{known 1}]")
	const want = "one_each: unique: (id), where v <> 'old', is repeated for 1 key\n  id=2, v=a\n  id=2, v=b"
	if report := run(first + ", (1, 'c'), (2, 'b'), (2, 'old')"); !strings.HasSuffix(report.Reason, want) {
		t.Errorf("got %q, want %q", report.Reason, want)
	}
}
