package flat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
)

// slack follows every page in memory, so that a whole word can be read at its
// last byte, and a decompressor can copy in wide steps.
const slack = 32

var errShort = errors.New("a page has fewer values than its header says")

// values are in plain encoding.
type values struct {
	data  []byte
	width int
	// starts has the offset of each value's length, if that varies, and then the end.
	starts []uint32
	// narrow, if set, replaces data for 64-bit integers: each is base more than this.
	narrow []uint32
	base   int64
}

// integer returns a value that is 4 or 8 bytes wide.
// The bits are two's complement.
func (v *values) integer(place int32) int64 {
	switch {
	case v.narrow != nil:
		return v.base + int64(v.narrow[place])
	case v.width == 8:
		return int64(binary.LittleEndian.Uint64(v.data[8*int(place):]))
	default:
		return int64(int32(binary.LittleEndian.Uint32(v.data[4*int(place):])))
	}
}

// compact copies 64-bit integers, into half the room if they lie close together,
// as ids and amounts do. There is at least one.
// What wraps around here wraps back when it is read.
func compact(data []byte) values {
	base, narrow := binary.LittleEndian.Uint64(data)-1<<31, make([]uint32, len(data)/8)
	for i := range narrow {
		offset := binary.LittleEndian.Uint64(data[8*i:]) - base
		if narrow[i] = uint32(offset); offset>>32 != 0 {
			return values{width: 8, data: slices.Clone(data)}
		}
	}
	return values{width: 8, narrow: narrow, base: int64(base)}
}

// buffer is room for a page, which can be used again.
type buffer struct{ data []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// sized returns size bytes followed by slack. A nil buffer makes new ones.
func (b *buffer) sized(size int) []byte {
	if b == nil {
		return make([]byte, size, size+slack)
	}
	if cap(b.data) < size+slack {
		b.data = make([]byte, size+slack)
	}
	return b.data[: size : size+slack]
}

// contents is an open data page.
type contents struct {
	// ranks has each row's place among the rows that are not NULL, or -1. It is
	// nil if none is NULL.
	ranks []int32
	// indices are into values, if those are the dictionary's.
	indices *runs
	values  values
}

// locate replaces ascending rows by their places in values, or -1 for NULL.
func (c *contents) locate(rows []int32) {
	if c.ranks != nil {
		for i, row := range rows {
			rows[i] = c.ranks[row]
		}
	}
	if c.indices != nil {
		c.indices.lookUp(rows)
	}
}

func (c *Chunk) inflate(into *buffer, stored []byte, size int, uncompressed bool) ([]byte, error) {
	out := into.sized(size)
	if size == 0 {
		return out, nil
	}
	inflated := stored
	if !uncompressed {
		var err error
		if inflated, err = compress.Decode(c.codec, out, stored); err != nil {
			return nil, err
		}
	}
	if len(inflated) != size {
		return nil, fmt.Errorf("a page has %d bytes, and its header says %d", len(inflated), size)
	}
	if &inflated[0] != &out[0] {
		copy(out, inflated)
	}
	return out, nil
}

func (c *Chunk) openDictionary(h header, body []byte) (values, error) {
	data, err := c.inflate(nil, body, h.size, false)
	if err != nil {
		return values{}, err
	}
	c.held.Add(int64(len(data) - len(body)))
	return c.plain(data, h.values)
}

func (c *Chunk) openPage(h header, body []byte) (_ *contents, err error) {
	var levels, data []byte
	var inflated, summed *buffer
	compacts := c.column.PhysicalType() == parquet.Types.Int64 && !h.indexed()
	if compacts {
		inflated, summed = buffers.Get().(*buffer), buffers.Get().(*buffer)
		defer buffers.Put(summed)
		defer buffers.Put(inflated)
	}
	if h.kind == dataPageV2 {
		start := h.repeats + h.definitions
		levels = append(make([]byte, 0, h.definitions+slack), body[h.repeats:start]...)
		data, err = c.inflate(inflated, body[start:], h.size-start, h.uncompressed)
	} else if data, err = c.inflate(inflated, body, h.size, false); err == nil && c.column.MaxDefinitionLevel() > 0 {
		end := 4 + int(binary.LittleEndian.Uint32(data))
		levels, data = data[4:end], data[end:]
	}
	if err != nil {
		return nil, err
	}
	page, count := &contents{}, h.values
	if c.column.MaxDefinitionLevel() > 0 {
		if page.ranks, count, err = rank(levels, h.values); err != nil {
			return nil, err
		}
	}
	switch {
	case count == 0:
		page.values.width = c.width
	case h.indexed():
		if page.indices, err = findRuns(data[1:], int(data[0]), count); err == nil {
			page.values, err = c.dictionary()
		}
	case h.is(parquet.Encodings.DeltaBinaryPacked):
		page.values.width = c.width
		page.values.data, err = sumDeltas(summed, data, count, c.width)
	default:
		page.values, err = c.plain(data, count)
	}
	if err == nil && compacts && count > 0 {
		page.values = compact(page.values.data)
	}
	size := len(data)
	if !h.indexed() {
		size = len(page.values.data) + 4*len(page.values.narrow) + 4*len(page.values.starts)
	}
	c.held.Add(int64(size + 4*len(page.ranks) - len(body)))
	return page, err
}

// rank turns definition levels into ranks, and counts the values.
func rank(levels []byte, rows int) (ranks []int32, count int, err error) {
	defined, err := findRuns(levels, 1, rows)
	if err != nil || defined.allAre(1) {
		return nil, rows, err
	}
	ranks = make([]int32, rows)
	var first, next int32
	for _, run := range defined.list {
		some := ranks[first:run.end]
		for i := range some {
			level := run.value
			if run.packed >= 0 {
				level = int32(defined.data[int(run.packed)+i>>3] >> (i & 7) & 1)
			}
			some[i] = next | (level - 1)
			next += level
		}
		first = run.end
	}
	if int(next) == rows {
		ranks = nil
	}
	return ranks, int(next), nil
}

func (c *Chunk) plain(data []byte, count int) (values, error) {
	if count < 0 || count*max(c.width, 1) > len(data) {
		return values{}, errShort
	}
	if c.width > 0 {
		return values{data: data[: count*c.width : count*c.width], width: c.width}, nil
	}
	starts, at := make([]uint32, count+1), 0
	for i := range count {
		if at += 4 + int(binary.LittleEndian.Uint32(data[at:])); at > len(data) {
			return values{}, errShort
		}
		starts[i+1] = uint32(at) // within a page
	}
	return values{data: data, starts: starts}, nil
}
