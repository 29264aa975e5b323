package delta_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/planner"
)

var (
	fuzzSeed   = flag.Uint64("seed", 1, "the seed of the first random case")
	fuzzRounds = flag.Int("rounds", shortOrLong(160, 320), "how many rounds of a query and a change the tests of random queries run")
)

func shortOrLong(short, long int) int {
	if testenv.Long() {
		return long
	}
	return short
}

const commitsPerCase = 8

// fuzzCase is a query and the history of its tables. The first commit fills them.
type fuzzCase struct {
	query   query
	commits [][]string
	rewrite bool
	tuning  tuning
}

func randomCase(seed uint64, kind string, depth int) fuzzCase {
	rng := rand.New(rand.NewPCG(seed, uint64(depth))) // repeatable on purpose
	if kind == "" {
		kind = oneOf(rng, shapeKinds)
	}
	c := fuzzCase{query: randomQuery(rng, kind, depth), commits: [][]string{nil}, rewrite: rng.IntN(3) == 0}
	c.tuning = randomTuning(seed)
	for _, table := range fuzzTables {
		if rows := rng.IntN(9); rows > 0 {
			c.commits[0] = append(c.commits[0], randomInsert(rng, table, rows))
		}
	}
	read := slices.DeleteFunc(slices.Clone(fuzzTables), func(table string) bool {
		return !strings.Contains(c.query.sql(), "from "+table+")") && !strings.Contains(c.query.sql(), ", "+table+" m")
	})
	for range commitsPerCase {
		c.commits = append(c.commits, randomCommit(rng, read))
	}
	return c
}

func (c fuzzCase) String() string {
	var commits []string
	for _, commit := range c.commits {
		commits = append(commits, strings.Join(commit, "; "))
	}
	return fmt.Sprintf("%s\n\t%+v\n\t%s", c.query.sql(), c.tuning, strings.Join(commits, "\n\t"))
}

// run fails unless every refresh was incremental, and equal to a recompute.
func (c fuzzCase) run(w *world) (changes int64, err error) {
	var setup []string
	for _, table := range fuzzTables {
		setup = append(setup, "create table "+table+fuzzColumns)
	}
	if err := w.reset(append(setup, c.commits[0]...)...); err != nil {
		return 0, err
	}
	w.rewrite = c.rewrite
	w.tune(c.tuning)
	d, out, err := w.create(c.query.sql())
	for i := 1; err == nil; i++ {
		if err = errors.Join(ranByRule(d.plan, out), d.equal()); err != nil || i == len(c.commits) {
			break
		}
		w.now = w.now.Add(time.Duration(i*i) * 17 * time.Minute)
		if i == commitsPerCase/2 && c.rewrite {
			d.replace = &delta.Span{Column: "a", From: "1", To: "3"}
		}
		if out, err = d.refreshAfter(c.commits[i]...); err == nil {
			changes += out.Inserted + out.Deleted
		}
	}
	return changes, err
}

func ranByRule(plan *planner.Plan, out outcome) error {
	if reasons := withoutRule(plan); len(reasons) > 0 || len(out.Recomputed) > 0 {
		return fmt.Errorf("not incremental: no rule for %q; recomputed %q", reasons, out.Recomputed)
	}
	return nil
}

// smaller lists the cases that are one step simpler.
func (c fuzzCase) smaller() (cases []fuzzCase) {
	for _, q := range c.query.smaller() {
		cases = append(cases, fuzzCase{q, c.commits, c.rewrite, c.tuning})
	}
	with := func(commits [][]string) { cases = append(cases, fuzzCase{c.query, commits, c.rewrite, c.tuning}) }
	for i, commit := range slices.Backward(c.commits) {
		if i > 0 {
			with(slices.Delete(slices.Clone(c.commits), i, i+1))
		}
		for j, statement := range commit {
			for _, replacement := range smallerStatements(statement) {
				commits := slices.Clone(c.commits)
				commits[i] = slices.Replace(slices.Clone(commit), j, j+1, replacement...)
				with(commits)
			}
		}
	}
	return cases
}

func smallerStatements(statement string) [][]string {
	options := [][]string{nil}
	head, values, _ := strings.Cut(statement, " values (")
	if rows := strings.Split(strings.TrimSuffix(values, ")"), "), ("); len(rows) > 1 {
		for i := range rows {
			options = append(
				options,
				[]string{head + " values (" + strings.Join(slices.Delete(slices.Clone(rows), i, i+1), "), (") + ")"},
			)
		}
	}
	return options
}

func (q query) smaller() []query {
	simpler := slices.Clone(q.inputs)
	for i, input := range q.inputs {
		for _, replacement := range input.smaller() {
			simpler = append(simpler, query{q.text, slices.Replace(slices.Clone(q.inputs), i, i+1, replacement)})
		}
	}
	return simpler
}

// shrink simplifies a case for as long as it keeps failing.
func (c fuzzCase) shrink(fails func(fuzzCase) bool) fuzzCase {
	for {
		cases := c.smaller()
		at := slices.IndexFunc(cases, fails)
		if at < 0 {
			return c
		}
		c = cases[at]
	}
}

func check(t *testing.T, seed uint64, c fuzzCase) (changes int64) {
	t.Helper()
	changes, err := c.run(shared)
	if err != nil {
		c = c.shrink(func(c fuzzCase) bool {
			_, err := c.run(shared)
			return err != nil
		})
		_, err = c.run(shared)
		t.Errorf("seed %d, shrunk to:\n%s\n%v", seed, c, err)
	}
	return changes
}

// TestOperators puts each operator straight over the tables.
func TestOperators(t *testing.T) {
	for i, kind := range shapeKinds {
		t.Run(kind, func(t *testing.T) {
			var changes int64
			for n := range uint64(shortOrLong(3, (1+len(shapes[kind]))*max(*fuzzRounds/160, 2))) {
				seed := *fuzzSeed + 100*uint64(i) + n
				changes += check(t, seed, randomCase(seed, kind, 1))
			}
			if changes == 0 {
				t.Error("no refresh changed a row")
			}
		})
	}
}

// TestRandomQueries nests operators up to three deep.
func TestRandomQueries(t *testing.T) {
	var changes int64
	shared.paths = paths{}
	for n := range uint64(*fuzzRounds / commitsPerCase) { // a count
		seed := *fuzzSeed + n
		changes += check(t, seed, randomCase(seed, "", []int{3, 2, 1, 2, 1}[seed%5]))
	}
	if t.Logf("%d rounds changed %d rows, by the paths %+v", *fuzzRounds, changes, shared.paths); changes == 0 {
		t.Error("no refresh changed a row")
	}
}

func TestShrinking(t *testing.T) {
	c := randomCase(7, "outer join", 3).shrink(func(c fuzzCase) bool {
		return strings.Contains(c.query.text, " join ") && strings.Contains(c.String(), "insert into")
	})
	if got := c.String(); strings.Count(got, "insert into") != 1 || strings.Contains(got, "), (") ||
		len(c.query.inputs[0].inputs) > 0 {
		t.Errorf("shrunk only to\n%s", got)
	}
}
