package scan

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"
)

// Task is a data file with the delete files that may apply to it.
type Task struct {
	Data    *File
	Deletes []*File
}

// withDeletes pairs data files with their deletes in a snapshot. It reads only
// the delete manifests that can reach one of them.
func (t *Table) withDeletes(ctx context.Context, manifests []iceberg.ManifestFile, data []*File) ([]Task, error) {
	var oldest []*File
	deletes, err := t.files.allEntries(ctx, only(manifests, func(m iceberg.ManifestFile) bool {
		if isData(m) {
			return false
		}
		if oldest == nil {
			oldest = perPartition(data, func(a, b *File) bool { return a.sequence() < b.sequence() })
		}
		global, summaries := t.specs()[m.PartitionSpecID()].global, m.Partitions()
		return slices.ContainsFunc(oldest, func(f *File) bool {
			return m.SequenceNum() >= f.sequence() && (global || t.mayList(m, summaries, f))
		})
	}))
	if err != nil {
		return nil, err
	}
	index := t.indexDeletes(deletes)
	tasks := make([]Task, len(data))
	for i, f := range data {
		tasks[i] = Task{f, index.applyingTo(f)}
	}
	return tasks, nil
}

// perPartition returns the best of the files in each partition.
func perPartition(files []*File, better func(a, b *File) bool) []*File {
	at := map[string]int{}
	var best []*File
	for _, f := range files {
		if i, seen := at[f.partition().key]; !seen {
			at[f.partition().key], best = len(best), append(best, f)
		} else if better(f, best[i]) {
			best[i] = f
		}
	}
	return best
}

// deleteIndex finds the delete files that may apply to a data file.
type deleteIndex struct {
	table       *Table
	byTarget    map[string][]*File
	byPartition map[string][]*File
	global      []*File
}

func (t *Table) indexDeletes(deletes []*File) deleteIndex {
	x := deleteIndex{table: t, byTarget: map[string][]*File{}, byPartition: map[string][]*File{}}
	for _, d := range deletes {
		switch {
		case d.isPosition() && d.target() != "":
			x.byTarget[pathOf(d.target())] = append(x.byTarget[pathOf(d.target())], d)
		case t.specs()[d.SpecID()].global:
			x.global = append(x.global, d)
		default:
			x.byPartition[d.partition().key] = append(x.byPartition[d.partition().key], d)
		}
	}
	return x
}

func (x deleteIndex) applyingTo(data *File) []*File {
	candidates := slices.Concat(x.byTarget[pathOf(data.FilePath())], x.global)
	if len(x.byPartition) > 0 {
		candidates = append(candidates, x.byPartition[data.partition().key]...)
	}
	applying := only(candidates, func(d *File) bool { return x.table.mayApply(d, data) })
	if slices.ContainsFunc(applying, (*File).isVector) {
		// A deletion vector holds every position deleted before it.
		return only(applying, func(d *File) bool { return d.isVector() || d.isEquality() })
	}
	return applying
}

// mayApply tests a delete file against a data file whose partition it reaches.
func (t *Table) mayApply(deletes, data *File) bool {
	if deletes.isEquality() {
		return deletes.sequence() > data.sequence() && t.mayShareKeys(deletes, data)
	}
	if deletes.sequence() < data.sequence() {
		return false
	}
	if target := deletes.target(); target != "" {
		return sameFile(target, data.FilePath())
	}
	low, high := deletes.targetBounds()
	return mayLieBetween(data.FilePath(), low, high)
}

func (t *Table) mayShareKeys(deletes, data *File) bool {
	key, err := t.equalityKey(deletes)
	if err != nil {
		return true // so that reading reports it
	}
	for _, c := range key.flat {
		if !deletes.stats(c.ID, c.arrow).Overlaps(data.stats(c.ID, c.arrow)) {
			return false
		}
	}
	return true
}
