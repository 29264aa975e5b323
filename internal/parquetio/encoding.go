package parquetio

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	// sampleRows bounds the work of choosing a column's encoding.
	sampleRows = 2048
	// longValue is the length past which statistics cost more than they save.
	longValue = 1024
)

// chooseProperties picks each column's encoding from a file's first row group.
func chooseProperties(sample arrow.RecordBatch, options WriteOptions) (*parquet.WriterProperties, error) {
	codec := compress.Codecs.Zstd
	if options.Codec != nil {
		codec = *options.Codec
	} else if options.Scratch > 0 {
		codec = compress.Codecs.Snappy
	}
	properties := []parquet.WriterProperty{
		parquet.WithCompression(codec),
		parquet.WithDictionaryDefault(false),
		parquet.WithStoreDecimalAsInteger(true),
		parquet.WithBatchSize(baseGroupRows),
		// Past its limit the library drops the minimum or the maximum alone,
		// and some readers take the missing one for an empty string.
		parquet.WithMaxStatsSize(math.MaxInt32),
	}
	if codec == compress.Codecs.Zstd {
		properties = append(properties, parquet.WithCompressionLevel(1))
	}
	stored, err := pqarrow.ToParquet(sample.Schema(), parquet.NewWriterProperties(properties...),
		pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	uses := map[string]int{}
	for i := range stored.NumColumns() {
		uses[stored.Column(i).Path()]++
	}
	for i, leaf := range leafArrays(sample.Columns()...) {
		path := stored.Column(i).Path()
		switch traits := inspectLeaf(leaf); {
		case uses[path] > 1:
			// Settings go by dotted path, which a column named "a.b" shares
			// with field b of a struct a.
		case traits.long:
			properties = append(properties, parquet.WithStatsFor(path, false))
		case options.Scratch > 0:
		case (traits.ascending || isInteger(stored.Column(i)) && !traits.repetitive) && !options.Portable:
			// Deltas take only the bits that the values' range needs, which zstd does not find in small pages.
			properties = append(properties, parquet.WithEncodingFor(path, parquet.Encodings.DeltaBinaryPacked))
		case traits.repetitive:
			properties = append(properties, parquet.WithDictionaryFor(path, true))
		}
	}
	return parquet.NewWriterProperties(properties...), nil
}

func isInteger(column *schema.Column) bool {
	return column.PhysicalType() == parquet.Types.Int32 || column.PhysicalType() == parquet.Types.Int64
}

// leafArrays flattens nested arrays into one array for each Parquet column.
func leafArrays(columns ...arrow.Array) []arrow.Array {
	var leaves []arrow.Array
	for _, column := range columns {
		switch column := column.(type) {
		case *array.Struct:
			for i := range column.NumField() {
				leaves = append(leaves, leafArrays(column.Field(i))...)
			}
		case array.ListLike:
			leaves = append(leaves, leafArrays(column.ListValues())...)
		default:
			leaves = append(leaves, column)
		}
	}
	return leaves
}

type leafTraits struct{ ascending, repetitive, long bool }

// inspectLeaf leaves floats plain: a dictionary may merge 0.0 with -0.0.
func inspectLeaf(leaf arrow.Array) leafTraits {
	switch leaf.DataType().ID() {
	case arrow.INT32, arrow.DATE32:
		return inspectIntegers(leaf, arrow.GetValues[int32](leaf.Data(), 1))
	case arrow.INT64, arrow.TIME64, arrow.TIMESTAMP:
		return inspectIntegers(leaf, arrow.GetValues[int64](leaf.Data(), 1))
	}
	switch leaf := leaf.(type) {
	case *array.String:
		return inspectBytes(leaf, leaf.Value)
	case *array.Binary:
		return inspectBytes(leaf, leaf.ValueString)
	case *array.Decimal128:
		return leafTraits{repetitive: isRepetitive(leaf, leaf.Value)}
	}
	return leafTraits{}
}

func inspectIntegers[T int32 | int64](leaf arrow.Array, values []T) leafTraits {
	ascending := leaf.NullN() == 0 && len(values) > 1
	for i := 1; ascending && i < len(values); i++ {
		ascending = values[i-1] <= values[i]
	}
	if ascending {
		return leafTraits{ascending: true, repetitive: values[0] == values[len(values)-1]}
	}
	return leafTraits{repetitive: isRepetitive(leaf, func(i int) T { return values[i] })}
}

func inspectBytes(leaf arrow.Array, value func(int) string) leafTraits {
	traits := leafTraits{repetitive: isRepetitive(leaf, value)}
	for i := 0; i < leaf.Len() && !traits.long; i++ {
		traits.long = len(value(i)) > longValue
	}
	return traits
}

// isRepetitive reports whether the average value comes at least eight times.
// Every row group has its own dictionary, so fewer repeats do not pay for it.
func isRepetitive[T comparable](leaf arrow.Array, value func(int) T) bool {
	rows := min(leaf.Len(), sampleRows)
	seen := map[T]struct{}{}
	for i := range rows {
		if leaf.IsValid(i) {
			seen[value(i)] = struct{}{}
		}
		if len(seen)*8 > rows {
			return false
		}
	}
	return len(seen) > 0
}
