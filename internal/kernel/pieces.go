package kernel

import (
	"fmt"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/refresher/refresher/internal/budget"
)

// ChunkRows is how many rows DuckDB handles as one, however long they are.
const ChunkRows = 2048

// pieces is a chunk on its way out. Arrow's copy of it is in ordinary memory, so long rows leave a few at a time.
type pieces struct {
	chunk mapping.DataChunk
	// ends has the row after each piece that is left. The next starts at start.
	ends  []uint64
	start uint64
}

// cut takes a chunk over. It refuses a value that would not fit in memory, and names its column.
func cut(chunk mapping.DataChunk, nameOf func(column int) string) (pieces, error) {
	rows, shares := uint64(mapping.DataChunkGetSize(chunk)), budget.Current()
	scales := make([]scale, mapping.DataChunkGetColumnCount(chunk))
	var bytes int64
	for i := range scales {
		if scales[i] = newScale(mapping.DataChunkGetVector(chunk, mapping.IdxT(i))); scales[i].varies() {
			bytes += scales[i].weigh(0, rows)
		}
	}
	p := pieces{chunk: chunk}
	if bytes <= 4*shares.Batch {
		p.ends = []uint64{rows}
		return p, nil
	}
	// A value that a table can hold may be longer here, and as JSON.
	longest := max(2*budget.MaxValue, shares.Limit/8)
	var filled int64
	for row := range rows {
		bytes = 0
		for i := range scales {
			value := scales[i].weigh(row, row+1)
			if bytes += value; value > longest {
				p.close()
				return p, &Error{Offset: -1, Message: fmt.Sprintf("column %q has a value of %d MiB, and the limit on "+
					"one value is %d MiB; shorten it, or leave the column out", nameOf(i), value>>20, budget.MaxValue>>20)}
			}
		}
		if filled > 0 && filled+bytes > shares.Batch {
			p.ends, filled = append(p.ends, row), 0
		}
		filled += bytes
	}
	p.ends = append(p.ends, rows)
	return p, nil
}

// next hands the next piece to use, and frees the chunk after the last.
func (p *pieces) next(use func(mapping.DataChunk)) {
	from, to := p.start, p.ends[0]
	if p.start, p.ends = to, p.ends[1:]; len(p.ends) == 0 {
		defer p.close()
	}
	if from == 0 && len(p.ends) == 0 {
		use(p.chunk)
		return
	}
	piece := slice(p.chunk, from, to)
	defer mapping.DestroyDataChunk(&piece)
	use(piece)
}

func (p *pieces) close() {
	mapping.DestroyDataChunk(&p.chunk)
	*p = pieces{}
}

// slice refers to some rows of a chunk, and copies no value.
func slice(chunk mapping.DataChunk, from, to uint64) mapping.DataChunk {
	size := mapping.IdxT(to - from)
	selection := mapping.CreateSelectionVector(size)
	defer mapping.DestroySelectionVector(&selection)
	rows := unsafe.Slice((*uint32)(unsafe.Pointer(mapping.SelectionVectorGetDataPtr(selection))), size)
	for i := range rows {
		rows[i] = uint32(from) + uint32(i)
	}
	types := make([]mapping.LogicalType, mapping.DataChunkGetColumnCount(chunk))
	for i := range types {
		types[i] = mapping.VectorGetColumnType(mapping.DataChunkGetVector(chunk, mapping.IdxT(i)))
		defer mapping.DestroyLogicalType(&types[i])
	}
	piece := mapping.CreateDataChunk(types)
	for i := range mapping.IdxT(len(types)) {
		vector := mapping.DataChunkGetVector(piece, i)
		mapping.VectorReferenceVector(vector, mapping.DataChunkGetVector(chunk, i))
		mapping.SliceVector(vector, selection, size)
	}
	mapping.DataChunkSetSize(piece, size)
	return piece
}
