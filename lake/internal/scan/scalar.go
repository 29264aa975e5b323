package scan

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
)

var errRounded = errors.New("is not exactly an integer")

// scalarOf reduces a partition value or a literal to a bool, an int64, a
// float64, a string of bytes or a decimal128.Num, so that a value is the same
// before and after its column is promoted. NULL is nil.
func scalarOf(value any) any {
	switch v := value.(type) {
	case nil:
		return nil
	case iceberg.DecimalLiteral:
		return v.Val
	case iceberg.Decimal:
		return v.Val
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return v.Int()
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.Kind() == reflect.String:
		return v.String()
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Array) && v.Type().Elem().Kind() == reflect.Uint8:
		raw := make([]byte, v.Len())
		reflect.Copy(reflect.ValueOf(raw), v)
		return string(raw)
	}
	return value
}

// constant returns an array of type t with the one element that fill appends.
func constant(t arrow.DataType, fill func(array.Builder) error) (arrow.Array, error) {
	b := array.NewBuilder(memory.DefaultAllocator, t)
	if err := fill(b); err != nil {
		return nil, err
	}
	return b.NewArray(), nil
}

func appendScalar(b array.Builder, scalar any) error {
	if e, ok := b.(interface{ StorageBuilder() array.Builder }); ok {
		b = e.StorageBuilder()
	}
	appended := true
	switch v := scalar.(type) {
	case nil:
		b.AppendNull()
	case bool:
		appended = appendAs(b, v)
	case decimal128.Num:
		appended = appendAs(b, v)
	case float64:
		appended = appendAs(b, v) || appendAs(b, float32(v))
	case int64:
		appended = appendAs(b, v) || appendAs(b, arrow.Time64(v)) || appendAs(b, arrow.Timestamp(v)) ||
			(v == int64(int32(v)) && (appendAs(b, int32(v)) || appendAs(b, arrow.Date32(v))))
	case string:
		fixed, isFixed := b.Type().(*arrow.FixedSizeBinaryType)
		appended = (!isFixed || fixed.ByteWidth == len(v)) && (appendAs(b, v) || appendAs(b, []byte(v)))
	default:
		appended = false
	}
	if !appended {
		return fmt.Errorf("%v is not a value of type %s", scalar, b.Type())
	}
	return nil
}

func appendAs[T any](b array.Builder, v T) bool {
	typed, ok := b.(interface{ Append(T) })
	if ok {
		typed.Append(v)
	}
	return ok
}

// appendDefault appends a default value, as table metadata's JSON has it.
func appendDefault(b array.Builder, t iceberg.Type, value any) error {
	if value == nil {
		b.AppendNull()
		return nil
	}
	if _, nested := t.(iceberg.NestedType); nested {
		return appendNestedDefault(b, t, value)
	}
	scalar, err := defaultScalar(t, value)
	if err != nil {
		return err
	}
	return appendScalar(b, scalar)
}

func defaultScalar(t iceberg.Type, value any) (any, error) {
	switch v := value.(type) {
	case json.Number:
		return defaultScalar(t, v.String())
	case float64:
		switch t.(type) {
		case iceberg.Float32Type, iceberg.Float64Type:
			return v, nil
		case iceberg.DecimalType:
			return defaultScalar(t, strconv.FormatFloat(v, 'f', -1, 64))
		}
		if v != math.Trunc(v) || math.Abs(v) >= 1<<53 {
			return nil, fmt.Errorf("%v %w", v, errRounded)
		}
		return int64(v), nil
	case string:
		switch t.(type) {
		case iceberg.BinaryType, iceberg.FixedType:
			raw, err := hex.DecodeString(v)
			return string(raw), err
		}
		literal, err := iceberg.StringLiteral(v).To(t)
		if err != nil {
			return nil, err
		}
		return scalarOf(literal.Any()), nil
	}
	return scalarOf(value), nil
}

func appendNestedDefault(b array.Builder, t iceberg.Type, value any) error {
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch t := t.(type) {
	case *iceberg.StructType:
		if isObject {
			return appendStructDefault(b.(*array.StructBuilder), t, object)
		}
	case *iceberg.ListType:
		if b := b.(*array.ListBuilder); isList {
			b.Append(true)
			return appendDefaults(b.ValueBuilder(), t.Element, list)
		}
	case *iceberg.MapType:
		keys, _ := object["keys"].([]any)
		values, _ := object["values"].([]any)
		if b := b.(*array.MapBuilder); isObject && len(keys) == len(values) {
			b.Append(true)
			if err := appendDefaults(b.KeyBuilder(), t.KeyType, keys); err != nil {
				return err
			}
			return appendDefaults(b.ItemBuilder(), t.ValueType, values)
		}
	}
	return fmt.Errorf("%v is not a value of type %s", value, t)
}

func appendStructDefault(b *array.StructBuilder, t *iceberg.StructType, byID map[string]any) error {
	b.Append(true)
	for i, field := range t.FieldList {
		value, given := byID[strconv.Itoa(field.ID)]
		if !given {
			value = field.InitialDefault
		}
		if err := appendDefault(b.FieldBuilder(i), field.Type, value); err != nil {
			return err
		}
	}
	return nil
}

func appendDefaults(b array.Builder, t iceberg.Type, values []any) error {
	for _, value := range values {
		if err := appendDefault(b, t, value); err != nil {
			return err
		}
	}
	return nil
}
