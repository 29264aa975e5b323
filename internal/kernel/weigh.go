package kernel

import (
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// scale weighs the values of a flat vector, as Arrow would hold them.
type scale struct {
	kind mapping.Type
	data unsafe.Pointer
	// valid is a bitmap, or nil if no value is NULL.
	valid    unsafe.Pointer
	children []scale
	// length is that of an array.
	length uint64
}

// fixedBytes stands for the size of any number, date or the like.
const fixedBytes = 8

func newScale(vector mapping.Vector) scale {
	logical := mapping.VectorGetColumnType(vector)
	defer mapping.DestroyLogicalType(&logical)
	s := scale{kind: mapping.GetTypeId(logical)}
	switch s.kind {
	case mapping.TypeVarchar, mapping.TypeBlob:
		s.data, s.valid = mapping.VectorGetData(vector), mapping.VectorGetValidity(vector)
	case mapping.TypeList, mapping.TypeMap:
		s.data, s.valid = mapping.VectorGetData(vector), mapping.VectorGetValidity(vector)
		s.children = []scale{newScale(mapping.ListVectorGetChild(vector))}
	case mapping.TypeArray:
		s.length = uint64(mapping.ArrayTypeArraySize(logical))
		s.children = []scale{newScale(mapping.ArrayVectorGetChild(vector))}
	case mapping.TypeStruct:
		for i := range mapping.StructTypeChildCount(logical) {
			s.children = append(s.children, newScale(mapping.StructVectorGetChild(vector, i)))
		}
	}
	return s
}

// varies reports whether the values can be long.
func (s *scale) varies() bool { return s.data != nil || s.children != nil }

// weigh adds up the values from one row to before another.
func (s *scale) weigh(from, to uint64) (bytes int64) {
	switch s.kind {
	case mapping.TypeVarchar, mapping.TypeBlob:
		for row := from; row < to; row++ {
			if s.isValid(row) {
				bytes += int64(*(*uint32)(s.entry(row))) // the length comes first
			}
		}
	case mapping.TypeList, mapping.TypeMap:
		for row := from; row < to; row++ {
			if s.isValid(row) {
				list := (*struct{ offset, length uint64 })(s.entry(row))
				bytes += s.children[0].weigh(list.offset, list.offset+list.length)
			}
		}
	case mapping.TypeArray:
		bytes = s.children[0].weigh(from*s.length, to*s.length)
	case mapping.TypeStruct:
		for i := range s.children {
			bytes += s.children[i].weigh(from, to)
		}
	default:
		bytes = fixedBytes * int64(to-from)
	}
	return bytes
}

// entry is where a string or a list is described. Both take 16 bytes.
func (s *scale) entry(row uint64) unsafe.Pointer { return unsafe.Add(s.data, 16*row) }

func (s *scale) isValid(row uint64) bool {
	return s.valid == nil || *(*uint64)(unsafe.Add(s.valid, row/64*8))>>(row%64)&1 == 1
}
