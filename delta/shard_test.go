package delta_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/planner"
	"github.com/refresher/refresher/state"
)

// splitPaths counts the refreshes that were split, by kind. spread counts those in which several shards had rows.
type splitPaths struct{ builds, rebuilds, increments, byRanges, byHash, spread, indexes, exchanges int }

// shardsOfNext is how many shards a table's next refresh gets: 2 to 5, or 0 for one process. The first build is
// always split, and each process then goes on from what any number of them wrote.
func (d *table) shardsOfNext() (shards int, splits []planner.Split) {
	seed := d.w.tuning.splitSeed
	if seed == 0 || d.replace != nil || d.commits > 0 && (seed+int(d.commits))%3 == 0 {
		return 0, nil
	}
	if splits, _ = d.plan.Splits(planner.SplitFor{Stored: d.rows != nil}); len(splits) == 0 {
		return 0, nil
	}
	return 2 + (seed+int(d.commits))%4, splits
}

// refreshInShards is refreshBy as the processes of a job do it, by any of the plan's keys.
func (d *table) refreshInShards(strategy delta.Strategy, shards int, splits []planner.Split) (outcome, error) {
	rng := rand.New(rand.NewPCG(uint64(d.w.tuning.splitSeed), uint64(d.commits))) // repeatable on purpose
	paths := &d.w.paths.split
	var base *state.Manifest
	switch {
	case d.rows == nil:
		paths.builds++
	case strategy == delta.Rebuild || rng.IntN(6) == 0:
		strategy = delta.Rebuild
		paths.rebuilds++
	default:
		base = must(state.Load(ctx, &d.storage, d.pointer))
		paths.increments++
	}
	d.commits++
	s := &splitRefresh{table: d, base: base, state: state.Begin(&d.storage, "/state", base, d.commits), rng: rng}
	s.job = delta.Refresh{Plan: d.plan, Strategy: strategy, Now: d.w.now, Previous: d.clock, Metadata: d.metadata}
	if err := s.run(oneOf(rng, splits), shards); err != nil {
		return outcome{}, explained(err)
	}
	d.clock, d.pointer = d.w.now, must(s.state.Finish(ctx, []byte("{}")))
	return outcome{Result: &s.sum}, nil
}

type splitRefresh struct {
	*table
	rng   *rand.Rand
	job   delta.Refresh
	base  *state.Manifest
	state *state.Attempt

	sum              delta.Result
	inserts, deletes []arrow.RecordBatch
}

func (s *splitRefresh) run(split planner.Split, shards int) error {
	division, err := s.divide(split, shards)
	changed := 0
	for n := 0; n < division.Shards && err == nil; n++ {
		before := s.sum.Inserted + s.sum.Deleted
		if err = s.inShard(delta.Shard{Division: division, Number: n}, s.rowsOf); s.sum.Inserted+s.sum.Deleted > before {
			changed++
		}
	}
	if err != nil {
		return err
	}
	if changed > 1 {
		s.w.paths.split.spread++
	}
	if s.job.Strategy == delta.Rebuild {
		if err := s.buildIndexes(shards); err != nil {
			return err
		}
	}
	return s.commit()
}

// divide goes by hash if it is given no sample.
func (s *splitRefresh) divide(split planner.Split, shards int) (delta.Division, error) {
	samples, sampled := make([]delta.Sample, len(s.plan.Inputs())), s.rng.IntN(4) > 0
	for i, input := range s.plan.Inputs() {
		if sampled {
			samples[i] = s.w.sample(input.Name...)
		}
	}
	goal := delta.Goal{Few: shards, Many: shards, Build: s.job.Strategy == delta.Rebuild, ExchangeFrom: s.rng.IntN(6)}
	division, _, err := s.w.engine.Divide(ctx, s.plan, split.Tree, samples, goal)
	if len(division.Bounds) > 0 {
		s.w.paths.split.byRanges++
	} else {
		s.w.paths.split.byHash++
	}
	return division, errors.Join(err, s.exchange(division))
}

// exchange stores each piece of the sources apart, for the shards of a division.
func (s *splitRefresh) exchange(division delta.Division) (err error) {
	if len(division.Exchanged) == 0 {
		return nil
	}
	s.w.paths.split.exchanges++
	var scratch storage
	all := state.BeginScratch(&scratch, "/exchange", 1)
	for n := range int64(division.Shards) {
		job, own := s.job, state.BeginScratch(&scratch, "/exchange", 1)
		job.Shard, job.Exchange = &delta.Shard{Division: division}, own
		for _, input := range s.plan.Inputs() {
			piece := s.w.source(input.Name)
			piece.rows = piece.rows.NewSlice(piece.Size()*n/int64(division.Shards), piece.Size()*(n+1)/int64(division.Shards))
			job.Sources = append(job.Sources, zset.Unchanged(piece))
		}
		err = errors.Join(err, s.w.engine.Exchange(ctx, job), all.AddPart(own.Part()))
	}
	s.job.Exchange = all
	return err
}

// inShard gives some work a state of its own, and adopts what it adds.
func (s *splitRefresh) inShard(shard delta.Shard, work func(delta.Refresh) error) error {
	job, own := s.job, state.Begin(&s.storage, "/state", s.base, s.commits)
	job.Shard, job.State = &shard, own
	for _, input := range s.plan.Inputs() {
		job.Sources = append(job.Sources, s.w.source(input.Name))
	}
	if s.rows != nil {
		job.Target = s.stored()
	}
	if s.w.tuning.sourceIndexes {
		job.SourceIndexes = &sourceIndexes{w: s.w, inputs: s.plan.Inputs()}
	}
	if err := work(job); err != nil {
		return fmt.Errorf("shard %+v: %w", shard, err)
	}
	return s.state.AddPart(own.Part())
}

func (s *splitRefresh) rowsOf(job delta.Refresh) error {
	result, err := s.w.engine.Refresh(ctx, job)
	if err != nil {
		return err
	}
	defer result.Close()
	if job.Shard.Number == 0 && job.Strategy == delta.Rebuild {
		s.metadata = result.Metadata
	}
	s.sum.Inserted, s.sum.Deleted = s.sum.Inserted+result.Inserted, s.sum.Deleted+result.Deleted
	s.sum.Recomputed = append(s.sum.Recomputed, result.Recomputed...)
	s.inserts = append(s.inserts, must(collect(must(result.Inserts(ctx)))))
	s.deletes = append(s.deletes, must(collect(must(result.Deletes(ctx)))))
	return nil
}

func (s *splitRefresh) buildIndexes(shards int) (err error) {
	var built []int
	s.job.Metadata = s.metadata
	for index, split := range s.metadata.IndexSplits() {
		division, err := s.divide(planner.Split{Tree: split}, shards)
		for n := range division.Shards {
			err = errors.Join(err, s.inShard(delta.Shard{Division: division, Number: n}, func(job delta.Refresh) error {
				return s.w.engine.BuildIndex(ctx, job, index)
			}))
		}
		if err != nil {
			return err
		}
		built = append(built, index)
		s.w.paths.split.indexes++
	}
	s.metadata, err = s.metadata.WithIndexes(built)
	return err
}

// commit applies the gathered deletes, and then adds the shards' rows.
func (s *splitRefresh) commit() error {
	gathered, err := s.w.engine.Gather(ctx, s.plan, delta.Gathered{
		Deleted: s.sum.Deleted,
		Deletes: func(context.Context) (array.RecordReader, error) {
			return array.NewRecordReader(s.deletes[0].Schema(), s.deletes)
		},
	})
	if err != nil {
		return err
	}
	defer gathered.Close()
	if err := s.apply(gathered); err != nil {
		return err
	}
	s.rows = concatenate(s.rows.Schema(), append(s.inserts, s.rows)...)
	return nil
}

// TestRandomQueriesInShards is TestOperators and TestRandomQueries with most refreshes split. A third of the
// rows have the key 1, and a sixth have NULL. Updates turn 0.0 into -0.0.
func TestRandomQueriesInShards(t *testing.T) {
	shared.paths = paths{}
	for n := range uint64(*fuzzRounds / commitsPerCase) { // a count
		seed := *fuzzSeed + n
		c := randomCase(seed, shapeKinds[seed%uint64(len(shapeKinds))], 1+int(n)/len(shapeKinds)%3)
		c.tuning.splitSeed, c.commits = int(seed), c.commits[:shortOrLong(4, len(c.commits))]
		for _, table := range fuzzTables {
			c.commits[0] = append(c.commits[0], randomInsert(rand.New(rand.NewPCG(seed, uint64(table[0]))), table, 4))
		}
		if c.splits(shared) {
			check(t, seed, c)
		}
	}
	p := shared.paths.split
	if t.Logf("%+v", p); min(p.builds, p.rebuilds, p.increments, p.byRanges, p.byHash, p.exchanges) == 0 || 2*p.spread < p.builds {
		t.Error("too few refreshes were split")
	}
}

func (c fuzzCase) splits(w *world) bool {
	var setup []string
	for _, table := range fuzzTables {
		setup = append(setup, "create table "+table+fuzzColumns)
	}
	if w.reset(setup...) != nil {
		return true // The case says what is wrong.
	}
	splits, _ := must(w.plan(c.query.sql(), planner.Auto)).Splits(planner.SplitFor{})
	return len(splits) > 0
}

// Keys that SQL takes for equal must meet in one shard, however they are written.
func TestEqualKeysShareAShard(t *testing.T) {
	testenv.LongOnly(t)
	const rows = `select k::int as i, k::bigint as l, k::decimal(9, 1) as d1, k::decimal(20, 3) as d3,
		[0::double, -(0::double), 'nan', -('nan'::double), null, 1.5][(n % 6 + 1)::int] as f, ['a', 'A', 'a ', 'é', 'it''s', null][(n % 6 + 1)::int] as s,
		n from (select range as n, [1, 1, 1, null, 2, 3, -4][(range % 7 + 1)::int] as k from range($1))`
	for _, sql := range []string{
		"select a.f, a.n, b.n as m from t a join u b on a.f = b.f",
		"select f + 0 as g, count(*) as c from t where not isnan(f) group by 1",
		"select f, n, count(*) over (partition by f) as c from t",
		"select a.l, a.n, b.n as m from t a join u b on a.l = b.i",
		"select a.i, a.n, b.n as m from t a left join u b on a.i = b.d1",
		"select a.d3, a.n, b.n as m from t a join u b on a.d3 is not distinct from b.d1",
		"select l, count(*) as c from (select i as l from t union all select l from u) group by l",
		"select s, count(*) as c from t group by s",
		"select a.n, b.n as m from t a join u b on a.s = b.s",
	} {
		w := newWorld(t, "create table t as "+strings.ReplaceAll(rows, "$1", "20"),
			"create table u as "+strings.ReplaceAll(rows, "$1", "9"))
		w.paths = paths{}
		w.tune(tuning{splitSeed: 1, eager: true, planned: true})
		d := w.mustCreate(t, sql)
		d.mustEqual(t)
		for _, change := range []string{"insert into t " + strings.ReplaceAll(rows, "$1", "20, 33"), "delete from u where n < 3", "delete from t where n % 4 = 0"} {
			d.step(t, change)
			d.mustEqual(t)
		}
		if p := w.paths.split; p.builds != 1 || p.increments+p.rebuilds == 0 || p.spread == 0 {
			t.Errorf("%s was split so often: %+v", sql, p)
		}
	}
}

// An index that shards built serves lookups as one that a single process built does.
func TestShardsBuildIndexes(t *testing.T) {
	var read [2]int64
	for i := range read {
		w := newWorld(t, "create table t as select range as id, range * 7 % 2000 as k from range(8000)",
			"create table u as select range as k, 0 as v from range(2000)")
		w.paths = paths{}
		w.tune(tuning{splitSeed: 4 * i, eager: true, planned: true})
		d := w.mustCreate(t, "select id, k, v from t left join u using (k)")
		w.tuning.splitSeed = 0
		out := d.step(t, "update u set v = 1 where k in (5, 1500)")
		d.mustEqual(t)
		if read[i] = out.stateRows; out.Inserted != 8 || out.sourceRows >= 8000 || (w.paths.split.indexes > 0) != (i > 0) {
			t.Errorf("%+v read %d rows of the sources, after %+v", out.Result, out.sourceRows, w.paths.split)
		}
	}
	if read[1] > 2*read[0] {
		t.Errorf("the refresh read %d rows of state after shards, and %d after one process", read[1], read[0])
	}
}

// Nine events in ten are of the newest users, and the tenth is of any. So the first shard scans every file.
func TestShardThatScansMoreGetsFewerRows(t *testing.T) {
	w := newWorld(t, `create table t as select case when range % 10 = 0 then (hash(range) % (range + 1)::ubigint)::bigint
		else range end as k from range(8000)`)
	plan := must(w.plan("select k, count(*) as n from t group by k", planner.Auto))
	splits, _ := plan.Splits(planner.SplitFor{})
	sample := w.sample("t")
	var firstBounds []int
	for _, build := range []bool{false, true} {
		goal := delta.Goal{Few: 8, Many: 8, Build: build, ExchangeFrom: 16}
		division, balance, err := w.engine.Divide(ctx, plan, splits[0].Tree, []delta.Sample{sample}, goal)
		if err != nil || division.Shards != 8 || balance.Largest > 1.1*balance.Due {
			t.Fatalf("%+v, %+v, %v", division, balance, err)
		}
		firstBounds = append(firstBounds, must(strconv.Atoi(division.Bounds[0])))
	}
	if even, lighter := firstBounds[0], firstBounds[1]; lighter > even*9/10 || lighter < even/2 {
		t.Errorf("the first shard ends at %d, and among even ones at %d", lighter, even)
	}
}

// A sample has deleted rows too. If the key fails on one, shards go by hash, and each scans the source.
func TestSampleThatFailsGivesFewShards(t *testing.T) {
	w := newWorld(t, "create table t as select 'x' as k")
	plan := must(w.plan("select k::integer as i, count(*) as n from t group by 1", planner.Auto))
	splits, _ := plan.Splits(planner.SplitFor{})
	goal := delta.Goal{Few: 4, Many: 64, Build: true, ExchangeFrom: 16}
	division, _, err := w.engine.Divide(ctx, plan, splits[0].Tree, []delta.Sample{w.sample("t")}, goal)
	if err != nil || division.Shards != goal.Few {
		t.Errorf("%+v, %v", division, err)
	}
}

// sample has all the rows of a source.
func (w *world) sample(name ...string) delta.Sample {
	source := w.source(name)
	rows := func(ctx context.Context, columns []string) (array.RecordReader, error) {
		return source.Rows(ctx, columns, zset.Filter{})
	}
	return delta.Sample{Of: source.Size(), Rows: rows}
}
