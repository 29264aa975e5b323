package delta_test

import (
	"testing"

	"github.com/refresher/refresher/internal/budget"
)

func TestLookupsByMoreKeysThanFitInMemory(t *testing.T) {
	before := *budget.Current()
	defer budget.Use(before)
	tiny := before
	tiny.Keys = 8 << 10
	budget.Use(tiny)
	w := newWorld(t,
		"create table t as select timestamp '2025-01-01' + to_hours(i) as k, i as v from range(20000) r(i)",
		"create table u as select k, 'name ' || v as name from t")
	d := w.mustCreate(t, "select k, name, sum(v) as v from t join u using (k) group by all")
	out := d.step(t, "update t set v = v + 1 where v < 600 and v % 2 = 0")
	d.mustEqual(t)
	// The change has 600 rows, and u has 300 for their keys.
	if out.Inserted != 300 || out.sourceRows > 950 || out.stateRows > 5000 {
		t.Errorf("inserted %d rows, and read %d of the sources and %d of the state",
			out.Inserted, out.sourceRows, out.stateRows)
	}
}
