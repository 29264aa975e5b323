package scenarios_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

var slipSeeds = flag.Int("slips", 0, "seeds in TestSlipsLoseNothing, each of which makes every slip")

// slips are what an operator may do between two runs. None of them has --allow-deletes.
var slips = map[string]func(*operator){
	"kill a run":            func(o *operator) { o.kill("run") },
	"maintain":              (*operator).tidy,
	"backfill":              (*operator).backfillAll,
	"delete state":          func(o *operator) { o.check(os.RemoveAll(o.stateFolder())) },
	"restore state":         (*operator).restoreState,
	"move state":            (*operator).moveState,
	"second configuration":  (*operator).secondConfiguration,
	"edit frozen_where":     (*operator).editFrozenWhere,
	"edit a column":         (*operator).editColumn,
	"rename a source":       (*operator).renameSource,
	"rename the table":      (*operator).renameTable,
	"drop a source":         (*operator).dropSource,
	"drop the table":        (*operator).dropTable,
	"clock in the future":   (*operator).futureClock,
	"slow clock":            (*operator).slowClock,
	"let a few days go by":  (*operator).wait,
	"undefine and redefine": (*operator).undefine,
}

// TestSlipsLoseNothing goes through rounds of new input, purges and one slip. After each, following the
// advice of the refusals must get the job going again, with all the rows of the model.
func TestSlipsLoseNothing(t *testing.T) {
	seeds, count := max(1, *slipSeeds), len(slips)
	if *slipSeeds == 0 && !testenv.Long() {
		count = 6
	}
	for seed := *firstSeed; seed < *firstSeed+uint64(seeds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			o := newOperator(t, seed)
			names := slices.Sorted(maps.Keys(slips))
			for _, i := range o.random.Perm(len(names))[:count] {
				o.Logf("seed %d: %s", seed, names[i])
				o.newInput()
				slips[names[i]](o)
				o.carryOn()
			}
			o.verify()
		})
	}
}

// operator runs a job with a plain source of files, a keyed one, a reader of each, and a frozen table.
type operator struct {
	*world
	model  slipsModel
	random *rand.Rand
	start  time.Time
	// sources has the names of the plain and the keyed source.
	sources [2]string
	table   string
	serial  int
}

func newOperator(t *testing.T, seed uint64) *operator {
	o := &operator{
		world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), start: time.Now(),
		sources: [2]string{"raw.plain", "raw.keyed"}, table: "m.daily",
		model: slipsModel{
			today: -6, latest: map[int]keyChange{}, source: map[int]int{},
			defined: dailyDefinition{2, "total", "bigint"},
		},
	}
	if o.settings["state"] = "state"; seed%2 == 0 {
		o.settings["catalog"] = sqlite("catalog.db", "warehouse")
	}
	for day := -11; day < -6; day++ {
		o.model.source[day] = 1
	}
	o.setClock(o.model.today)
	o.configure(o.model.defined)
	o.addInput()
	o.model.daily = maps.Clone(o.model.source)
	o.carryOn()
	o.check(os.CopyFS(o.at("backup"), os.DirFS(o.stateFolder())))
	return o
}

func (o *operator) either() bool        { return o.random.IntN(2) == 0 }
func (o *operator) setClock(day int)    { o.shiftClock(time.Duration(day) * 24 * time.Hour) }
func (o *operator) stateFolder() string { return o.at(o.settings["state"].(string)) }

func (o *operator) next() int {
	o.serial++
	return o.serial
}

func (o *operator) configure(d dailyDefinition) {
	o.settings["sources"] = []object{
		{"name": o.sources[0], "type": "files", "location": "in/plain"},
		{
			"name": o.sources[1], "type": "files", "location": "in/keyed",
			"key": "k", "order_by": "v", "delete_marker": "op",
		},
	}
	o.tables = nil
	keys := object{"properties": expireAtOnce}
	o.define("m.reader0", "select id, count(*) as n from "+o.sources[0]+" group by id", keys)
	o.define("m.reader1", "select k, v from "+o.sources[1], keys)
	if d.freezesAfter > 0 {
		keys["frozen_where"] = fmt.Sprintf("ts < now() - interval %d hour", 24*d.freezesAfter)
	}
	o.define(o.table, fmt.Sprintf("select day, ts, max(v)::%s as %s from s.t group by day, ts", d.cast, d.alias), keys)
}

// newInput purges some files and frozen days, and adds more.
func (o *operator) newInput() {
	m := &o.model
	m.present = slices.DeleteFunc(m.present, func(d delivery) bool {
		purge := o.random.IntN(3) == 0
		if purge {
			o.check(os.Remove(o.inboxPath(fmt.Sprintf("plain/%d.csv", d.id))))
			o.check(os.Remove(o.inboxPath(fmt.Sprintf("keyed/%d.csv", d.id))))
		}
		return purge
	})
	for _, day := range slices.Sorted(maps.Keys(m.source)) {
		if m.frozen(day, m.defined) && o.random.IntN(3) == 0 {
			delete(m.source, day)
		}
	}
	o.addInput()
}

func (o *operator) addInput() {
	m, d, lines := &o.model, delivery{id: o.next()}, []string{"k,v,op"}
	for i := range 3 {
		// Changes come in any order, and no two have one version.
		change := keyChange{o.random.IntN(4), 1000*(d.id+o.random.IntN(8)) + 3*d.id + i, o.random.IntN(3) == 0}
		op := "U"
		if change.deletes {
			op = "D"
		}
		d.changes = append(d.changes, change)
		lines = append(lines, fmt.Sprintf("%d,%d,%s", change.key, change.version, op))
	}
	o.deliver(fmt.Sprintf("plain/%d.csv", d.id), "id", fmt.Sprint(d.id), "")
	o.deliver(fmt.Sprintf("keyed/%d.csv", d.id), append(lines, "")...)
	m.present = append(m.present, d)
	m.land(d)

	m.source[m.today], m.source[m.today-o.random.IntN(4)] = d.id, d.id
	var pairs []string
	for day, value := range m.source {
		pairs = append(pairs, fmt.Sprintf("(%d, %d)", day, value))
	}
	// A day's row is from half a day before that day's runs.
	o.set("s.t", fmt.Sprintf(`select day, timestamptz '%s' + to_hours(24 * day - 12) as ts, v
		from (values %s) t(day, v)`, o.start.Format(time.RFC3339), strings.Join(pairs, ", ")))
}

// carryOn gets a run through, and compares the tables with the model.
func (o *operator) carryOn() {
	o.Helper()
	if o.random.IntN(3) == 0 {
		o.kill("run --force")
	}
	o.settleIn()
	o.model.refresh()
	o.want(fmt.Sprintf(`select 'id', id, n from m.reader0 union all select 'key', k, v from m.reader1
		union all select 'day', day, %s::bigint from %s`, o.model.defined.alias, o.table), o.model.rows())
}

// kill ends a command at one of its first writes, which may or may not take effect.
func (o *operator) kill(line string) {
	fault := &store.Fault{At: o.random.Int64N(4 << o.random.IntN(4)), After: o.either(), Crash: true}
	_, err := o.command(store.WithHook(o.Context(), func(ctx context.Context, call store.Call, do func() error) error {
		if !fault.Fired() && !writes(call) {
			return do()
		}
		return fault.Hook(ctx, call, do)
	}), line)
	o.Logf("%s, killed at write %d: %v", line, fault.At, fault.Fired() && err != nil)
}

func writes(call store.Call) bool {
	return commits(call) || call.Op == "write" || call.Op == "create" || call.Op == "delete"
}

// expectLoss gives a command, which must be refused exactly if it would lose something.
func (o *operator) expectLoss(loses bool, line string) {
	o.Helper()
	_, err := o.command(o.Context(), line)
	if (err != nil) != loses || loses && !strings.Contains(err.Error(), "--allow-deletes") {
		o.Fatalf("%s: got %v, and by the model it loses rows: %v", line, err, loses)
	}
	if loses && len(advice(err.Error())) > 0 {
		o.follow(err.Error())
	}
}

func (o *operator) tidy() {
	testenv.Age(o, o.path(), 4*24*time.Hour)
	testenv.Age(o, o.stateFolder(), 4*24*time.Hour)
	o.kill("maintain")
	o.do("maintain")
}

func (o *operator) backfillAll() {
	o.do("backfill m.reader0 m.reader1 " + o.table)
	m := &o.model
	m.refresh()
	purged := slices.ContainsFunc(slices.Collect(maps.Keys(m.daily)), func(day int) bool { return m.source[day] == 0 })
	if o.expectLoss(purged, "backfill --column day --from=-20 --to 1 "+o.table); !purged {
		m.daily = maps.Clone(m.source)
	}
}

func (o *operator) restoreState() {
	o.check(os.RemoveAll(o.stateFolder()))
	o.check(os.CopyFS(o.stateFolder(), os.DirFS(o.at("backup"))))
}

// moveState changes the setting, and perhaps moves the folder too.
func (o *operator) moveState() {
	from := o.stateFolder()
	if o.settings["state"] = fmt.Sprint("state", o.next()); o.either() {
		o.check(os.Rename(from, o.stateFolder()))
	}
	o.kill("adopt " + o.sources[1] + " " + o.table)
}

// secondConfiguration is refused, and then follows the advice, so that the first must take all back.
func (o *operator) secondConfiguration() {
	other := o.beside(object{"state": "their-state"})
	for _, line := range []string{
		"run", "maintain", "drop " + o.table, "drop " + o.sources[0], "rename m.reader0 m.x",
	} {
		other.refuses(line, "refresher adopt")
	}
	other.settleIn()
	other.do("maintain")
}

func (o *operator) editFrozenWhere() {
	next := o.model.defined
	next.freezesAfter = (next.freezesAfter + 1 + o.random.IntN(4)) % 5
	o.edit(next)
}

func (o *operator) editColumn() {
	next := o.model.defined
	if o.either() {
		next.alias = fmt.Sprint("total", o.next())
	} else {
		next.cast = "varchar"
	}
	o.edit(next)
}

// edit puts the definition back if it is refused, as the message advises.
func (o *operator) edit(next dailyDefinition) {
	o.configure(next)
	stateless := o.random.IntN(3) == 0
	if stateless {
		o.check(os.RemoveAll(o.stateFolder()))
	}
	o.kill("run")
	loses := o.model.loses(next, stateless)
	if o.expectLoss(loses, "run --force"); !loses {
		o.model.defined = next
	}
	o.configure(o.model.defined)
}

// renameSource renames in the catalog, in the configuration, or in both.
func (o *operator) renameSource() {
	which, how := o.random.IntN(2), o.random.IntN(3)
	from, to := o.sources[which], fmt.Sprint("raw.source", o.next())
	if how > 0 {
		o.rename(from, to)
	}
	if how < 2 {
		o.sources[which] = to
		o.configure(o.model.defined)
	}
}

func (o *operator) renameTable() {
	from := o.table
	o.table = fmt.Sprint("m.daily", o.next())
	if o.either() {
		o.configure(o.model.defined)
	}
	o.rename(from, o.table)
	o.configure(o.model.defined)
}

// rename is killed, and given again. That fails only if the first try was as good as done.
func (o *operator) rename(from, to string) {
	o.kill("rename " + from + " " + to)
	if _, err := o.command(o.Context(), "rename "+from+" "+to); err != nil {
		o.Log(err)
	}
}

func (o *operator) dropSource() {
	m, which := &o.model, o.random.IntN(2)
	o.settleIn()
	o.refuses("drop "+o.sources[which], "is read by")
	o.do(fmt.Sprint("drop m.reader", which))
	if o.either() {
		o.settings["sources"], o.tables = []object{}, nil
	}
	loses := len(m.present) < len(m.ids)
	if which == 1 {
		loses = !slices.Equal(liveKeys(m.latest), liveKeys(m.fromFiles()))
	}
	if o.expectLoss(loses, "drop "+o.sources[which]); !loses && which == 1 {
		m.latest = m.fromFiles()
	}
	o.configure(m.defined)
}

func (o *operator) dropTable() {
	m := &o.model
	if o.either() {
		o.tables = o.tables[:2]
	}
	loses := m.hasFrozenRows(m.defined)
	if o.expectLoss(loses, "drop "+o.table); !loses {
		m.daily = maps.Clone(m.source)
	}
	o.configure(m.defined)
}

// undefine has a run and upkeep that know nothing of the tables and sources.
func (o *operator) undefine() {
	o.settings["sources"], o.tables = []object{}, nil
	o.do("run")
	o.tidy()
	o.configure(o.model.defined)
}

// futureClock ends on the real today, to which storage's clock leads the tables back.
func (o *operator) futureClock() {
	if o.either() {
		o.do("run " + inTheFuture)
	} else {
		o.setClock(5000)
		o.do("run")
		o.do("maintain")
	}
	o.model.today = 0
	o.setClock(0)
}

func (o *operator) slowClock() {
	o.setClock(o.model.today - 30)
	o.do("run")
	o.do("maintain")
	o.setClock(o.model.today)
}

func (o *operator) wait() {
	o.model.today = min(0, o.model.today+1+o.random.IntN(3))
	o.setClock(o.model.today)
}
