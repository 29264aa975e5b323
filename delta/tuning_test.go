package delta_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/planner"
	"github.com/refresher/refresher/state"
)

// tuning makes tables of a few rows take the paths that are meant for large ones.
type tuning struct {
	// eager builds indexes after a few lookups, and finds the rows to delete by key.
	eager bool
	// parallel uses the engine that has all the optimizers.
	parallel bool
	// staged makes sources copy some rows into Parquet files for a bulk read.
	staged bool
	// sourceIndexes serves lookups from sorted copies of the sources. It needs eager.
	sourceIndexes bool
	// planned makes indexes up front. It needs eager.
	planned bool
	// smallJoins runs a join whole if many of its inputs change.
	smallJoins bool
	// frugal compares rows by their digests, and sorts them outside the kernel.
	frugal bool
	// splitSeed, unless it is 0, has most refreshes split into shards.
	splitSeed int
}

func randomTuning(seed uint64) tuning {
	rng := rand.New(rand.NewPCG(seed, 0)) // repeatable on purpose
	t := tuning{eager: rng.IntN(3) > 0, parallel: rng.IntN(5) == 0, staged: rng.IntN(3) == 0}
	t.sourceIndexes = t.eager && rng.IntN(3) == 0
	t.planned = t.eager && rng.IntN(2) == 0
	t.smallJoins = rng.IntN(4) == 0
	t.frugal = rng.IntN(5) == 0
	return t
}

// paths counts how often refreshes took each of those paths.
type paths struct {
	indexes, foundByKey, stagedFiles, sourceIndexLookups int
	split                                                splitPaths
}

// tune picks the engine for the refreshes that follow.
func (w *world) tune(t tuning) {
	const never = 1 << 30
	thresholds := delta.Thresholds{ParallelRows: never, FindByKeyRows: never, RowsPerKey: never, IndexBuildCost: 1}
	if t.eager {
		thresholds.FindByKeyRows, thresholds.RowsPerKey = 0, 0
	}
	if t.smallJoins {
		thresholds.SmallJoinRows = never
	}
	if !t.planned {
		thresholds.IndexRows = never
	}
	if t.parallel {
		thresholds.ParallelRows = 0
	}
	if w.tuned[thresholds] == nil {
		w.tuned[thresholds] = must(delta.Open(delta.Options{TimeZone: w.zone, Thresholds: &thresholds}))
	}
	w.tuning, w.engine, w.unsorted = t, w.tuned[thresholds], t.eager
}

// Stage puts the first half of the rows in a file, followed by a deleted copy of the first.
func (s *source) Stage(
	ctx context.Context, folder string, columns []string, where zset.Filter,
) ([]zset.Staged, array.RecordReader, error) {
	half := s.Size() / 2
	if s.stagedFiles == nil || half == 0 {
		rows, err := s.Rows(ctx, columns, where)
		return nil, rows, err
	}
	*s.stagedFiles++
	s.read += s.Size()
	rows := project(s.rows, columns)
	copied := concatenate(rows.Schema(), rows.NewSlice(0, half), rows.NewSlice(0, 1))
	file := must(os.CreateTemp(folder, "*.parquet"))
	writer := must(pqarrow.NewFileWriter(copied.Schema(), file, nil, pqarrow.DefaultWriterProps()))
	if err := errors.Join(writer.Write(copied), writer.Close()); err != nil {
		return nil, nil, err
	}
	staged := zset.Staged{Location: "file", Path: file.Name(), Columns: columns, Rows: half + 1}
	staged.Deleted = func(context.Context) ([]int64, error) { return []int64{half}, nil }
	rest, err := stream(concatenate(rows.Schema(), rows.NewSlice(half, s.Size())))
	return []zset.Staged{staged}, rest, err
}

// sourceIndexes sorts a source as it was before the last commit, whenever it is asked for.
type sourceIndexes struct {
	w      *world
	inputs []planner.Input
	// failure is what the engine would hide, by going on without the index.
	failure error
}

func (x *sourceIndexes) Open(ctx context.Context, input int, keys, columns []string) *zset.SourceIndex {
	since := x.w.source(x.inputs[input].Name)
	old := &source{rows: since.rows}
	if since.change != nil {
		old.rows = x.w.former[strings.ToLower(x.inputs[input].Name[0])]
	}
	others := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return slices.Contains(keys, name) })
	names := slices.Concat(keys, others)
	var objects storage
	attempt := state.Begin(&objects, "/index", nil, 1)
	// On another engine, since the refresh that waits for this may hold all the room in its own.
	fields := project(old.rows, names).Schema().Fields()
	if err := x.w.standard.Arrange(ctx, old, fields, len(keys), attempt); err != nil {
		x.failure = err
		return nil
	}
	manifest := must(state.Load(ctx, &objects, must(attempt.Finish(ctx, []byte("{}")))))
	return &zset.SourceIndex{Copy: state.Begin(&objects, "/index", manifest, 2), Columns: names, Since: since}
}

func (x *sourceIndexes) Served(_ int, _ []string, _ int64, err error) {
	x.w.paths.sourceIndexLookups++
	x.failure = errors.Join(x.failure, err)
}

func (*sourceIndexes) Wanted(context.Context, int, []string, []string) {}
func (*sourceIndexes) Missed(int, []string, []string, int64)           {}
func (*sourceIndexes) RowsRead() int64                                 { return 0 }

// Every path gives the rows of the query, and each is taken.
func TestSmallTablesReachEveryPath(t *testing.T) {
	const sql = `select l.a, l.b, r.c, r.d from (from t where b > 0) l join (from u where b > 0) r on l.a = r.a`
	c := fuzzCase{query: query{text: sql}, commits: [][]string{{
		"insert into t select i, 1 + i % 3, 'x', 0 from range(12) r(i)",
		"insert into u select i, i % 2, 'y', 1 from range(12) r(i)",
	}}}
	for i := range commitsPerCase {
		c.commits = append(c.commits, []string{fmt.Sprintf("update t set b = b + 1 where a = %d", i)})
	}
	shared.paths = paths{}
	for _, c.tuning = range []tuning{{eager: true, staged: true}, {eager: true, parallel: true, sourceIndexes: true}} {
		if _, err := c.run(shared); err != nil {
			t.Errorf("%+v: %v", c.tuning, err)
		}
	}
	if p := shared.paths; min(p.indexes, p.foundByKey, p.stagedFiles, p.sourceIndexLookups) == 0 {
		t.Errorf("a path was not taken: %+v", p)
	}
}
