package scan

import (
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/parquetio/filter"
)

// condition is a filter bound to a table's columns. The zero condition passes
// everything.
type condition struct {
	filter  *filter.Filter
	columns []column // those that the filter tests
	buckets *sync.Map
	// read has the columns that a bulk read takes. Later lookups are likely to test some.
	read []column
	// stripes, if set, has the only row groups to read.
	stripes *stripes
}

// newCondition compiles the part of where that speaks of the given columns.
func newCondition(where zset.Filter, columns []column) condition {
	compiled := filter.Compile(where, schemaOf(columns))
	tested := compiled.Columns()
	return condition{
		filter:  compiled,
		columns: only(columns, func(c column) bool { return slices.Contains(tested, c.Name) }),
		buckets: &sync.Map{},
	}
}

// mayMatch tests statistics, which stats gives by column.
func (c condition) mayMatch(stats func(column) filter.Stats) bool {
	return c.filter.MayMatch(func(name string) filter.Stats {
		return stats(c.columns[slices.IndexFunc(c.columns, func(col column) bool { return col.Name == name })])
	})
}

func (c condition) mayMatchColumn(id int, s filter.Stats) bool {
	return c.mayMatch(func(col column) filter.Stats {
		if col.ID == id {
			return s
		}
		return filter.Stats{}
	})
}

func (c condition) mayMatchManifest(t *Table, m iceberg.ManifestFile) bool {
	summaries := m.Partitions()
	return c.mayMatchPartitions(t.specs()[m.PartitionSpecID()], func(i int, p partitionField) filter.Stats {
		return p.inManifest(summaries, i)
	})
}

func (c condition) mayMatchFile(t *Table, f *File) bool {
	return c.mayMatchPartitions(t.specs()[f.SpecID()],
		func(_ int, p partitionField) filter.Stats { return p.inFile(f) }) &&
		c.mayMatch(func(col column) filter.Stats { return f.stats(col.ID, col.arrow) })
}

// mayBeDeletedBy reports whether an equality delete file may hold a key that passes.
func (c condition) mayBeDeletedBy(f *File) bool {
	return c.mayMatch(func(col column) filter.Stats {
		if slices.Contains(f.EqualityFieldIDs(), col.ID) {
			return f.stats(col.ID, col.arrow)
		}
		return filter.Stats{}
	})
}

func (c condition) mayMatchPartitions(s spec, stats func(int, partitionField) filter.Stats) bool {
	for i, field := range s.fields {
		at := slices.IndexFunc(c.columns, func(col column) bool { return col.ID == field.source })
		if at < 0 {
			continue
		}
		source := c.columns[at]
		if bucket, ok := field.transform.(iceberg.BucketTransform); ok {
			if !c.mayMatchBuckets(source, bucket, stats(i, field)) {
				return false
			}
		} else if !c.mayMatchColumn(source.ID, field.sourceStats(stats(i, field), source.arrow)) {
			return false
		}
	}
	return true
}

func (c condition) mayMatchBuckets(source column, transform iceberg.BucketTransform, s filter.Stats) bool {
	if !s.NoNulls && c.mayMatchColumn(source.ID, filter.Stats{OnlyNulls: true}) {
		return true
	}
	if s.Min == nil || s.Max == nil {
		return !s.OnlyNulls
	}
	load, _ := c.buckets.LoadOrStore([2]int{source.ID, transform.NumBuckets}, sync.OnceValue(func() []int64 {
		return c.bucketsOf(source, transform)
	}))
	buckets := load.(func() []int64)()
	i, _ := slices.BinarySearch(buckets, s.Min.Int)
	return buckets == nil || (i < len(buckets) && buckets[i] <= s.Max.Int)
}

// bucketsOf returns the sorted buckets of a column's keys, or nil for all.
func (c condition) bucketsOf(source column, transform iceberg.BucketTransform) []int64 {
	keys, _ := c.filter.Keys(source.Name, filter.Stats{NoNulls: true})
	if keys == nil {
		return nil
	}
	hit := map[int64]bool{}
	for key := range keys {
		bucket := transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: hashedLiteral(key, source.arrow)})
		if !bucket.Valid || len(hit) == transform.NumBuckets {
			return nil
		}
		hit[scalarOf(bucket.Val).(int64)] = true
	}
	return append([]int64{}, slices.Sorted(maps.Keys(hit))...)
}

// hashedLiteral returns a literal that the bucket transform hashes as it does v.
func hashedLiteral(v filter.Value, t arrow.DataType) iceberg.Literal {
	stamp, _ := t.(*arrow.TimestampType)
	switch {
	case t.ID() == arrow.DECIMAL128:
		return iceberg.DecimalLiteral{Val: v.Decimal()}
	case filter.Comparable(t, arrow.BinaryTypes.Binary):
		return iceberg.BinaryLiteral(v.Bytes)
	case stamp != nil && stamp.Unit == arrow.Nanosecond:
		return iceberg.TimestampNsLiteral(v.Int)
	}
	return iceberg.Int64Literal(v.Int)
}
