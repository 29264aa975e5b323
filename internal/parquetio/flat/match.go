package flat

// Match appends to rows which of the n from start on, counted from there, have an
// integer that is in a set: one with a bit for each, from least upwards. NULL is
// in none. The column must be stored as 32-bit or 64-bit integers.
// Places are within a row group, and what is below least wraps around, out of range.
func (c *Chunk) Match(rows []int32, start, n int, least int64, set []uint64) ([]int32, error) {
	for _, p := range c.pages {
		from, to := max(start, p.first)-p.first, min(start+n, p.end)-p.first
		if from >= to {
			continue
		}
		in, err := p.open()
		if err != nil {
			return nil, err
		}
		first := int32(p.first + from - start)
		if in.ranks == nil && in.values.narrow != nil {
			rows = matchNarrow(rows, first, in.values.narrow[from:to], uint64(in.values.base-least), set)
			continue
		}
		scratch := scratches.Get().(*[]int32)
		places := (*scratch)[:0]
		for place := from; place < to; place++ {
			places = append(places, int32(place))
		}
		in.locate(places)
		for i, place := range places {
			if place >= 0 && has(set, uint64(in.values.integer(place)-least)) {
				rows = append(rows, first+int32(i))
			}
		}
		*scratch = places
		scratches.Put(scratch)
	}
	return rows, nil
}

func matchNarrow(rows []int32, first int32, narrow []uint32, shift uint64, set []uint64) []int32 {
	for i, value := range narrow {
		if has(set, shift+uint64(value)) {
			rows = append(rows, first+int32(i)) // within a row group
		}
	}
	return rows
}

func has(set []uint64, bit uint64) bool {
	return bit/64 < uint64(len(set)) && set[bit/64]>>(bit%64)&1 != 0
}
