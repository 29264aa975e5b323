package flat

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
)

// output is an Arrow array in the making, of a length that is known.
type output struct {
	typ       arrow.DataType
	bigEndian bool
	length    int

	filled, nulls int
	valid         []byte // nil until a row may be NULL
	// fixed has the values, or the offsets into text.
	fixed, text []byte
}

func newOutput(t arrow.DataType, physical parquet.Type, length int) *output {
	size := 4 * (length + 1)
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		size = length * fixed.Bytes()
	}
	return &output{
		typ: t, bigEndian: physical == parquet.Types.FixedLenByteArray, length: length,
		fixed: arrow.GetBytes(make([]uint64, (size+7)/8))[:size],
	}
}

// append adds the values at places, and NULL for a negative one.
func (o *output) append(from values, places []int32, nullable bool) {
	if nullable {
		o.markNulls(places)
	}
	switch {
	case o.typ.ID() == arrow.DECIMAL128:
		o.appendDecimals(from, places)
	case from.width == 8:
		out := arrow.GetData[int64](o.fixed)[o.filled:][:len(places)]
		for i, place := range places {
			if place >= 0 {
				out[i] = from.integer(place)
			}
		}
	case from.width == 4:
		out := arrow.GetData[uint32](o.fixed)[o.filled:][:len(places)]
		for i, place := range places {
			if place >= 0 {
				out[i] = binary.LittleEndian.Uint32(from.data[4*int(place):])
			}
		}
	default:
		o.appendText(from, places)
	}
	o.filled += len(places)
}

func (o *output) markNulls(places []int32) {
	if o.valid == nil {
		o.valid = make([]byte, bitutil.BytesForBits(int64(o.length)))
		bitutil.SetBitsTo(o.valid, 0, int64(o.length), true)
	}
	for i, place := range places {
		if place < 0 {
			bitutil.ClearBit(o.valid, o.filled+i)
			o.nulls++
		}
	}
}

// appendDecimals takes unscaled values in two's complement.
func (o *output) appendDecimals(from values, places []int32) {
	out := arrow.GetData[decimal128.Num](o.fixed)[o.filled:]
	for i, place := range places {
		switch {
		case place < 0:
		case o.bigEndian:
			value := from.data[from.width*int(place):][:from.width]
			high := int64(int8(value[0])) >> 7
			low := uint64(high)
			for _, b := range value {
				high, low = high<<8|int64(low>>56), low<<8|uint64(b)
			}
			out[i] = decimal128.New(high, low)
		default:
			out[i] = decimal128.FromI64(from.integer(place))
		}
	}
}

func (o *output) appendText(from values, places []int32) {
	size := len(o.text)
	for _, place := range places {
		if place >= 0 {
			size += int(from.starts[place+1]-from.starts[place]) - 4
		}
	}
	if size > cap(o.text) {
		// Room for the rows still to come, if they are like these.
		o.text = append(make([]byte, 0, min(size*o.length/(o.filled+len(places)), 2*size)), o.text...)
	}
	offsets := arrow.GetData[int32](o.fixed)[o.filled+1:]
	for i, place := range places {
		if place >= 0 {
			o.text = append(o.text, from.data[from.starts[place]+4:from.starts[place+1]]...)
		}
		offsets[i] = int32(len(o.text)) // finish checks the length
	}
}

func (o *output) finish() (arrow.Array, error) {
	if len(o.text) > math.MaxInt32 {
		return nil, errors.New("one batch of values takes more than 2 GiB")
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(o.fixed)}
	if o.nulls > 0 {
		buffers[0] = memory.NewBufferBytes(o.valid)
	}
	if arrow.IsBinaryLike(o.typ.ID()) {
		buffers = append(buffers, memory.NewBufferBytes(o.text))
	}
	return array.MakeFromData(array.NewData(o.typ, o.length, buffers, nil, o.nulls, 0)), nil
}
