package delta_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func selfJoin(ways int, on string) string {
	sql := "from t t0"
	for i := 1; i < ways; i++ {
		sql += fmt.Sprintf(" join t t%[1]d on "+on, i, i-1)
	}
	return fmt.Sprintf("select t0.k, t0.v + t%d.v as total %s", ways-1, sql)
}

func TestAJoinOfManySmallInputsTakesFewStatements(t *testing.T) {
	for _, commit := range []string{"insert into t values (4, 40)", "update t set v = 0 where k = 2"} {
		tables := func(ways int) int {
			w := newWorld(t, "create table t as from (values (1, 10), (2, 20), (3, 30)) r(k, v)")
			d := w.mustCreate(t, selfJoin(ways, "t%[1]d.k = t%[2]d.k"))
			defer d.mustEqual(t)
			return d.step(t, commit).Change().Workspace.Tables()
		}
		if few, many := tables(4), tables(20); many > few || many > 15 {
			t.Errorf("after %q, a refresh made %d tables for 4 inputs, and %d for 20", commit, few, many)
		}
	}
}

func TestBothRulesOfAJoinAgree(t *testing.T) {
	for seed := range uint64(shortOrLong(3, *fuzzRounds/20)) {
		c := randomCase(*fuzzSeed+seed, "outer join", 1)
		c.query = query{text: `select x.a, y.b, z.c, x.d from (from t) x join (from t where b > 0) y on x.a = y.a
			join (from t) z on y.b = z.b and z.a >= x.b`}
		rng := rand.New(rand.NewPCG(*fuzzSeed+seed, 0)) // repeatable on purpose
		for i := 1; i < len(c.commits); i++ {
			c.commits[i] = randomCommit(rng, []string{"t"})
		}
		c.tuning.smallJoins = seed%3 < 2
		check(t, *fuzzSeed+seed, c)
	}
}
