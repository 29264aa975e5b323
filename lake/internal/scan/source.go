package scan

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
)

// Source is a Table with its change since another snapshot. It implements
// zset.Source.
type Source struct {
	*Table
	changes []fileChange
	size    int64
	// steps is the number of stretches of history that were diffed apart.
	steps int
	// differing has a condition for the data files that the same equality deletes reach, and allDiffering
	// one for all, by the name of the deletes' key.
	differing    boundedCache[sizedCondition]
	allDiffering cache[condition]
	// explain, if set, may replace the error from reading a file's change.
	explain func(context.Context, fileChange, error) error
}

var _ zset.Source = (*Source)(nil)

// Since reads the manifests that tell the change from another snapshot of the
// table, earlier or not. A nil snapshot is the empty table.
func (t *Table) Since(ctx context.Context, from *table.Snapshot) (*Source, error) {
	parts, err := inParallel(ctx, steps(t.metadata, from, t.snapshot), t.diff)
	if err != nil {
		return nil, err
	}
	return t.withChanges(parts), nil
}

func (t *Table) withChanges(steps [][]fileChange) *Source {
	s := &Source{Table: t, changes: slices.Concat(steps...), steps: len(steps)}
	s.differing = newBoundedCache(func(c sizedCondition) int64 { return c.bytes })
	for _, changes := range steps {
		s.size += estimate(changes)
	}
	return s
}

// Explain has a function replace each error from reading the change.
func (s *Source) Explain(explain func(error) error) {
	s.explain = func(_ context.Context, _ fileChange, err error) error { return explain(err) }
}

// estimate guesses the rows in a step's change: at least one for each file.
func estimate(changes []fileChange) int64 {
	var whole, deleted int64
	counted := map[fileID]bool{}
	for _, c := range changes {
		if c.live != both {
			whole += c.data.Count()
			continue
		}
		for _, d := range c.changedDeletes() {
			if counted[d.id()] {
				continue
			}
			// A delete file that replaces another repeats its positions.
			if counted[d.id()] = true; d.sides == after {
				deleted += d.Count()
			} else {
				deleted -= d.Count()
			}
		}
	}
	return max(whole+max(deleted, -deleted), int64(len(changes)))
}

// ChangeSize estimates the rows in the change. It is 0 only if there are none.
func (s *Source) ChangeSize() int64 { return s.size }

// Rewritten reports whether the change may have rows that were only copied from
// one file to another, or that came and went.
func (s *Source) Rewritten() bool {
	return s.steps > 1 || slices.ContainsFunc(s.changes, func(c fileChange) bool { return c.live == before })
}

// CopiedRows takes the files that were added to have the rows of those that were removed, as far as they go.
func (s *Source) CopiedRows() int64 {
	rows := map[sides]int64{}
	for _, c := range s.changes {
		rows[c.live] += c.data.Count()
	}
	return min(rows[before], rows[after])
}

// AppendOnly reports whether the change is new files alone.
func (s *Source) AppendOnly() bool {
	return !slices.ContainsFunc(s.changes, func(c fileChange) bool { return c.live != after })
}

// Change streams the named columns and a weight, in no order. A row that a
// rewrite carried over comes twice, with weights that cancel.
func (s *Source) Change(ctx context.Context, columns []string) (array.RecordReader, error) {
	out, err := s.output(columns, true)
	if err != nil {
		return nil, err
	}
	return parquetio.Stream(ctx, out.schema, false, func(ctx context.Context, sink *parquetio.Sink) error {
		var positions budget.Account
		return sink.Each(ctx, len(s.changes), func(ctx context.Context, i int) error {
			c := s.changes[i]
			err := withRoomForPositions(ctx, &positions, c.data, slices.Concat(c.before, c.after),
				func() error { return s.readChange(ctx, sink, out, c) })
			if err != nil && s.explain != nil {
				return s.explain(ctx, c, err)
			}
			return err
		})
	}), nil
}

func (s *Source) readChange(ctx context.Context, sink *parquetio.Sink, out *output, c fileChange) error {
	if c.live != both {
		return s.readLive(ctx, sink, out, Task{c.data, slices.Concat(c.before, c.after)}, condition{}, c.live)
	}
	return s.readRedeleted(ctx, sink, out, c)
}

// readRedeleted emits the rows on which a file's old and new deletes disagree:
// first those at differing positions, then the others with differing keys.
func (s *Source) readRedeleted(ctx context.Context, sink *parquetio.Sink, out *output, c fileChange) error {
	changed := c.changedDeletes()
	wanted, keysDiffer, err := s.differingKeys(ctx, changed)
	if err != nil {
		return err
	}
	keysDiffer = keysDiffer && wanted.mayMatchFile(s.Table, c.data)
	if !keysDiffer && !slices.ContainsFunc(changed, sidedFile.isPosition) {
		return nil
	}
	deleted, err := inParallel(ctx, []Task{{c.data, c.before}, {c.data, c.after}}, s.Deleted)
	if err != nil {
		return err
	}
	p := pass{
		data:       c.data,
		only:       differing(deleted[0], deleted[1]),
		equalities: only(c.deletes(), sidedFile.isEquality),
	}
	p.absent = func(position int64) sides {
		if _, was := slices.BinarySearch(deleted[0], position); was {
			return before
		}
		return after
	}
	if len(p.only) > 0 {
		if err := s.read(ctx, sink, out, p); err != nil {
			return err
		}
	}
	if !keysDiffer {
		return nil
	}
	p.skip = slices.Concat(deleted...)
	slices.Sort(p.skip)
	p.wanted, p.only, p.skip, p.absent = wanted, nil, slices.Compact(p.skip), func(int64) sides { return 0 }
	return s.read(ctx, sink, out, p)
}
