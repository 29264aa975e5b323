package delta

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/planner"
)

// Goal is the number of shards that some work calls for.
type Goal struct {
	// Many is for shards that read only their own rows, and Few for ones that each scan the source.
	Few, Many int
	// Build is set for a Rebuild or an index. From ExchangeFrom shards up, those may have an exchange.
	Build        bool
	ExchangeFrom int
}

// Balance is what a sample shows of a Division. Largest is the share of the rows that the largest shard would have
// if no scan counted, and Due that of each if all were even.
type Balance struct{ Largest, Due float64 }

// Divide chooses the keys of the shards, from a sample of each of the plan's inputs. Keys go by ranges where their
// type has an order that files prune by, even if the source's files do not: the files and runs that the shards
// write then do not overlap, and a lookup costs what it does after one process.
func (e *Engine) Divide(
	ctx context.Context, plan *planner.Plan, split ir.Split, samples []Sample, goal Goal,
) (Division, Balance, error) {
	w := e.pool.Begin(ctx, plan.Tree())
	defer w.Close()
	cut := largestCut(w.Plan, split, samples)
	key, keys := split.Keys[cut], sampleKeys(w, split, cut, samples)
	// Bounds are stored, so a key that shows the value of a variable goes by hash.
	of := w.Plan.Type(key)
	byRanges := !keys.IsEmpty() && (ir.Prunable(of) || of.IsInteger()) && !w.Plan.HasPrivate([]ir.ID{key})
	divide := func(shares []float64) (Division, spread) {
		d := Division{Split: split, Shards: len(shares)}
		if byRanges {
			d.Bounds = quantiles(w, keys, key, shares)
		}
		if len(d.Bounds) > 0 {
			d.Shards = len(d.Bounds) + 1
		}
		return d, measure(w, d, cut, keys, samples)
	}
	shards := goal.Many
	d, found := divide(evenShares(shards))
	if goal.Build && d.Shards >= goal.ExchangeFrom {
		d.Exchanged = scattered(w, d, samples)
	}
	if !found.clustered && len(d.Exchanged) == 0 {
		if shards > goal.Few {
			shards = goal.Few
			d, found = divide(evenShares(shards))
		}
		if goal.Build && len(d.Bounds) > 0 {
			d, _ = divide(found.sharesForScans())
		}
	}
	if errors.Is(w.Err, ErrEvaluation) { // If the query fails, the refresh says so.
		due := 1 / float64(goal.Few)
		return Division{Split: split, Shards: goal.Few}, Balance{due, due}, nil
	}
	return d, Balance{Largest: found.largest, Due: 1 / float64(shards)}, w.Err
}

func evenShares(shards int) []float64 { return slices.Repeat([]float64{1}, shards) }

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// quantiles cut some keys into parts of so many shares. They are distinct, and ascend as they are read back from text.
func quantiles(w *rel.Workspace, keys rel.Set, key ir.ID, shares []float64) (bounds []string) {
	var ends []sq.SQL
	before, total := 0.0, sum(shares)
	for _, share := range shares[:len(shares)-1] {
		before += share
		ends = append(ends, sq.Int(int64(math.Round(before/total*float64(keys.Size)))))
	}
	rank := sq.F("row_number() OVER (ORDER BY %s NULLS FIRST) AS n", key.SQL())
	ranked := sq.Select{List: []sq.SQL{key.SQL(), rank}, From: keys.Query}
	tile := sq.F("len(list_filter(CAST([%s] AS BIGINT[]), lambda e: e < n)) AS tile", sq.List(ends...))
	tiles := sq.Select{List: []sq.SQL{key.SQL(), tile}, From: ranked.SQL()}
	least := sq.Select{
		List: []sq.SQL{sq.As(sq.Cast("min("+key.SQL()+")", sq.Varchar), "bound")}, From: tiles.SQL(),
		Where: []sq.SQL{"tile > 0", key.SQL() + " IS NOT NULL"}, GroupBy: []sq.SQL{"tile"},
	}
	value := sq.F("TRY_CAST(bound AS %s)", sq.SQL(w.Plan.Type(key)))
	w.EachRow(sq.Select{
		List: []sq.SQL{"min(bound)"}, From: least.SQL(),
		Where:   []sq.SQL{value + " IS NOT NULL", "NOT contains(bound, chr(0))"}, // which no constant can hold
		GroupBy: []sq.SQL{value}, OrderBy: []sq.SQL{value},
	}.SQL(), func(values []*string) error {
		bounds = append(bounds, *values[0])
		return nil
	})
	return bounds
}
