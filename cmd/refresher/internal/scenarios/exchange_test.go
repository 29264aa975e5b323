package scenarios_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

// exchangingJob cuts 40,000 rows into eight shards, which is enough for an exchange.
func exchangingJob() runner.Options {
	job := newJob()
	job.Sharing.MostRows, job.Sharing.ExchangeShards = 5000, 5
	return job
}

func (w *world) exchange(action string) refresh.Report {
	w.Helper()
	report := w.expect(w.try(w.Context(), exchangingJob()), action)[0]
	if report.Shards == nil || !report.Shards.Exchange {
		w.Fatalf("there was no exchange: %+v", report)
	}
	if left := w.filesLike("/exchange/"); len(left) > 0 {
		w.Errorf("these are left: %v", left)
	}
	return report
}

func TestShardsExchangeTheRowsOfAScatteredKey(t *testing.T) {
	w := newWorld(t)
	w.events(0, 40_000)
	w.define("m.t", byKey)
	// A row is read in the source, and then by the one or two shards that have a part of its small row group.
	if report := w.exchange("initial"); report.Shards.Count < 6 || report.RowsRead > 3*40_000 {
		t.Errorf("%+v read %d rows", report.Shards, report.RowsRead)
	}
	w.events(3, 40_005)
	w.run("incremental")
	w.wantCurrent()
}

func TestSourceThatPrunesIsNotExchanged(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 40_000)
	w.define("m.t", "from s.t")
	if s := w.expect(w.try(t.Context(), exchangingJob()), "initial")[0].Shards; s == nil || s.Count != 8 || s.Exchange {
		t.Errorf("got %+v", s)
	}
}

func TestExchangeOutlastsItsJob(t *testing.T) {
	testenv.LongOnly(t)
	for name, lose := range map[string]bool{"kept": false, "lost": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.events(0, 40_000)
			w.define("m.t", byKey)
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			w.expect(w.try(before(ctx, writesTo("/m/t/data/"), stop), exchangingJob()), "failed")
			pieces := w.filesLike("/exchange/")
			if lose {
				for _, path := range pieces {
					w.check(os.Remove(path))
				}
			}
			if s := w.exchange("initial").Shards; len(pieces) == 0 || (s.Computed == s.Count) == lose {
				t.Errorf("after %d files of the exchange: %+v", len(pieces), s)
			}
			w.wantCurrent()
		})
	}
}

func TestExchangeOfARefusedBuildIsDeleted(t *testing.T) {
	testenv.LongOnly(t)
	w := newWorld(t)
	w.events(0, 40_000)
	w.define("m.t", byKey, object{"expect": object{"check": []string{"n < 1000"}}})
	if report := w.exchange("failed"); !strings.Contains(report.Reason, "is false for") {
		t.Error(report.Reason)
	}
}
