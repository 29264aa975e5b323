package deltalog

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// fieldOf returns nil if the struct has no such field.
func fieldOf(s *array.Struct, name string) arrow.Array {
	if i, ok := s.DataType().(*arrow.StructType).FieldIdx(name); ok {
		return s.Field(i)
	}
	return nil
}

// cell returns a value of a checkpoint in the form that a commit would give it
// in JSON. It is nil for NULL, and for types that nothing here reads.
func cell(a arrow.Array, row int) any {
	if a == nil || a.IsNull(row) {
		return nil
	}
	switch a := a.(type) {
	case *array.String:
		return strings.Clone(a.Value(row))
	case *array.Binary:
		return string(a.Value(row))
	case *array.Int8, *array.Int16, *array.Int32:
		return json.Number(a.ValueStr(row))
	case *array.Int64:
		return a.Value(row)
	case *array.Date32:
		return a.Value(row).ToTime().Format(time.DateOnly)
	case *array.Timestamp:
		return a.Value(row).ToTime(a.DataType().(*arrow.TimestampType).Unit).Format(time.RFC3339Nano)
	case *array.Decimal128:
		return json.Number(a.Value(row).ToString(a.DataType().(*arrow.Decimal128Type).Scale))
	case *array.Map:
		values, _ := textMap(a, row)
		return values
	case *array.List:
		var items []any
		for from, to := a.ValueOffsets(row); from < to; from++ {
			items = append(items, cell(a.ListValues(), int(from)))
		}
		return items
	case *array.Struct:
		fields := make(map[string]any, a.NumField())
		for i := range a.NumField() {
			fields[a.DataType().(*arrow.StructType).Field(i).Name] = cell(a.Field(i), row)
		}
		return fields
	}
	return nil
}

// textMap returns a map of strings, with "" for NULL, and whether it is one.
func textMap(a arrow.Array, row int) (values map[string]string, ok bool) {
	m, ok := a.(*array.Map)
	if !ok || m.IsNull(row) {
		return nil, ok
	}
	from, to := m.ValueOffsets(row)
	if from == to {
		return nil, true
	}
	values = make(map[string]string, to-from)
	for i := int(from); i < int(to); i++ {
		key, keyIsText := cell(m.Keys(), i).(string)
		value, isText := cell(m.Items(), i).(string)
		if !keyIsText || (!isText && m.Items().IsValid(i)) {
			return nil, false
		}
		values[key] = value
	}
	return values, true
}
