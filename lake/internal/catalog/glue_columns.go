package catalog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
)

// glueColumns describes a schema for Glue's console and Lake Formation. Engines read the real
// schema from the metadata file.
func glueColumns(schema *iceberg.Schema) []types.Column {
	var columns []types.Column
	for _, field := range schema.Fields() {
		columns = append(columns, types.Column{
			Name: aws.String(field.Name),
			Type: aws.String(hiveType(field.Type)),
			Parameters: map[string]string{
				"iceberg.field.id":       strconv.Itoa(field.ID),
				"iceberg.field.optional": strconv.FormatBool(!field.Required),
				"iceberg.field.current":  "true",
			},
		})
	}
	return columns
}

func hiveType(t iceberg.Type) string {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	case iceberg.BinaryType, iceberg.FixedType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + hiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(t.KeyType) + "," + hiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		var fields []string
		for _, field := range t.FieldList {
			fields = append(fields, field.Name+":"+hiveType(field.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return "string"
}
