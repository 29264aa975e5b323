package delta

import (
	"slices"
	"strconv"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// scanCost is about what scanning a row costs, as a part of what computing and writing it does.
const scanCost = 0.1

// spread is how the rows of a sample, in the order of their files, fall into shards.
type spread struct {
	// largest is the share of the rows that the largest shard has.
	largest float64
	// clustered is set if the files prune by the shards' ranges.
	clustered bool
	// scanned has, for each shard, the share of the source that the bounds of its files cannot rule out.
	scanned []float64
}

// measure goes by the sampled keys that reach a cut.
func measure(w *rel.Workspace, d Division, cut int, keys rel.Set, samples []Sample) spread {
	// So many neighbours in a sample stand for a file.
	const stretch = 256
	found := spread{largest: 1 / float64(d.Shards), scanned: make([]float64, d.Shards)}
	if keys.IsEmpty() {
		return found
	}
	var numbers []int
	key := d.Split.Keys[cut]
	shardOf := sq.Cast((&Shard{Division: d}).inCircuit().NumberOf(key, w.Plan.Type(key)), sq.Varchar)
	w.EachRow(sq.Select{List: []sq.SQL{shardOf}, From: keys.Query}.SQL(), func(values []*string) error {
		number, err := strconv.Atoi(*values[0])
		numbers = append(numbers, number)
		return err
	})
	row, shares := 1/float64(keys.Size), make([]float64, d.Shards)
	for file := range slices.Chunk(numbers, stretch) {
		for _, number := range file {
			shares[number] += row
		}
		for number, last := slices.Min(file), slices.Max(file); number <= last; number++ {
			found.scanned[number] += row * float64(len(file))
		}
	}
	// Where files prune, neighbouring rows are nearly always in one shard.
	crossings := len(slices.Compact(numbers))
	found.largest = slices.Max(shares)
	found.clustered = len(d.Bounds) > 0 &&
		(crossings <= d.Shards+int(keys.Size)/32 || filesPrune(w, d, cut, sampleUnder(w.Plan, cut, samples)))
	return found
}

// filesPrune asks the source about a few shards. A sample cannot tell where it has only a few rows of each file.
func filesPrune(w *rel.Workspace, d Division, cut int, sample Sample) bool {
	// Neighbouring shards share the files at their bounds, so together they scan the source a few times.
	const mostScans = 8
	scan, isScan := w.Plan.Nodes[cut].Op.(*ir.Scan)
	if !isScan || sample.InFiles == nil {
		return false
	}
	key := d.Split.Keys[cut]
	return !slices.ContainsFunc([]int{0, d.Shards / 2, d.Shards - 1}, func(number int) bool {
		own := (&Shard{d, number}).inCircuit().Range(key, w.Plan.Type(key))
		rows, err := sample.InFiles(w.Ctx, w.Filter(own, scan.Cols, scan.Fields, rel.InTable))
		return !w.Check(err) || rows > min(sample.Of*mostScans/int64(d.Shards), sample.Of/2)
	})
}

// sharesForScans gives fewer rows to the shards that scan more. Where ids are given out over time and old ones
// come back, the shard of the oldest scans every file, and that of the newest only the last few.
func (s spread) sharesForScans() (shares []float64) {
	due := 1 / float64(len(s.scanned))
	mean := sum(s.scanned) * due
	for _, scanned := range s.scanned {
		shares = append(shares, max(due+scanCost*(mean-scanned), due/2))
	}
	return shares
}
