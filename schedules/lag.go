package schedules

import (
	"cmp"
	"slices"
	"time"
)

// A table's budget is its lag less the time from a tick to its commit. It must
// refresh when the next tick would come after its data time plus its budget.
//
// If each table waited for that, an ancestor of five would refresh for each of
// them in turn. So the tables of a family, which are linked by what they read,
// keep step. Each gets a period: the largest multiple of the next shorter period
// that fits its budget, and so more than half of it. With ticks of 5 minutes:
//
//	budget  14  22  59      minute  0  10  20  30  40
//	period  10  20  40      10      x  x   x   x   x
//	                        20      x      x       x
//	                        40      x              x
//
// A period refreshes only together with all the shorter ones, at the last such
// chance that its budgets allow. Nothing stores the phase: after an outage, the
// longest period that is overdue takes the shorter ones along, and they are in
// step again.

// minCost stands in for a refresh that was never timed.
const minCost = time.Second

// lagged is a table that has a lag.
type lagged struct {
	name   string
	budget time.Duration
}

// beat is the tables of a family that have one period.
type beat struct {
	period time.Duration
	tables []string
	// oldest is the earliest of their data times, and deadline the last time at
	// which a run can start and keep all their lags.
	oldest, deadline time.Time
}

// families groups the tables that have lags, with the shortest budget first.
func (m *moment) families() [][]lagged {
	budgets := m.budgets()
	seen := map[string]bool{}
	var families [][]lagged
	for _, first := range m.order {
		var family []lagged
		for queue := []string{first}; len(queue) > 0; queue = queue[1:] {
			name := queue[0]
			if seen[name] || m.held(name) {
				continue
			}
			seen[name] = true
			queue = append(append(queue, m.reads[name]...), m.readers[name]...)
			if m.states[name].Lag > 0 && m.decisions[name].Verdict == NotDue {
				family = append(family, lagged{name, budgets[name]})
			}
		}
		if len(family) > 0 {
			slices.SortStableFunc(family, func(a, b lagged) int { return cmp.Compare(a.budget, b.budget) })
			families = append(families, family)
		}
	}
	return families
}

// budgets gives each table the least of its own budget and its descendants'.
func (m *moment) budgets() map[string]time.Duration {
	// The next run may be slow to start, however prompt this one was.
	startDelay := min(maxStartDelay, m.interval/2)
	budgets := map[string]time.Duration{}
	tighten := func(name string, budget time.Duration) {
		if known, ok := budgets[name]; !ok || budget < known {
			budgets[name] = budget
		}
	}
	for _, name := range m.order {
		s := m.states[name]
		if s.Lag <= 0 || m.held(name) {
			continue
		}
		// The sum holds even if the ancestors refresh one after another.
		ancestors, cost := m.Ancestors(name), s.Cost
		for _, ancestor := range ancestors {
			cost += m.states[ancestor].Cost
		}
		for _, each := range append(ancestors, name) {
			tighten(each, s.Lag-max(cost, minCost)-startDelay)
		}
	}
	return budgets
}

func (m *moment) beats(family []lagged) []*beat {
	var beats []*beat
	var b *beat
	period := m.interval
	for _, table := range family {
		period *= max(1, table.budget/period)
		dataTime := m.ticks.tickOf(m.states[table.name].DataTime)
		deadline := dataTime.Add(table.budget)
		if b == nil || b.period != period {
			b = &beat{period: period, oldest: dataTime, deadline: deadline}
			beats = append(beats, b)
		}
		b.tables = append(b.tables, table.name)
		if dataTime.Before(b.oldest) {
			b.oldest = dataTime
		}
		if deadline.Before(b.deadline) {
			b.deadline = deadline
		}
	}
	return beats
}

func (m *moment) decideLags(family []lagged) {
	beats := m.beats(family)
	due := 0
	for i, b := range beats {
		mustRefresh := b.deadline.Before(m.nextTick)
		lastChance := i > 0 && due == i && b.deadline.Before(m.tick.Add(beats[i-1].period))
		if mustRefresh || lastChance {
			due = i + 1
		}
	}
	for i, b := range beats {
		decision := Decision{Verdict: Due}
		if i >= due {
			decision = Decision{Next: m.ticks.Next(b.oldest.Add(b.period - m.interval))}
			if decision.Next.Before(m.nextTick) {
				decision.Next = m.nextTick
			}
		}
		for _, name := range b.tables {
			m.decisions[name] = decision
		}
	}
}
