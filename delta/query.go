package delta

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Query runs a plan's SQL over tables, in the order of Plan.Inputs. It calls row
// for each row of the result, in order, with the values as text (nil for NULL)
// and as one JSON object.
func (e *Engine) Query(ctx context.Context, plan *Plan, tables []zset.Table, now time.Time, row func(text []*string, json string) error) error {
	w := e.begin(ctx, plan.tree)
	defer w.close()
	list := sq.Each(w.plan.Output, func(id ir.ID) sq.SQL { return sq.Cast(id.SQL(), sq.Varchar) })
	for _, id := range w.plan.Output {
		list = append(list, sq.Cast("to_json("+id.SQL()+")", sq.Varchar))
	}
	width := len(w.plan.Output)
	w.eachRow(sq.Select{List: list, From: w.whole(tables, now).query}.SQL(), func(values []*string) error {
		return row(values[:width], jsonObject(w.plan.Result, values[width:]))
	})
	return w.err
}

// eachRow calls visit for each row of a query whose columns are all text.
func (w *workspace) eachRow(query sq.SQL, visit func(values []*string) error) {
	w.stream(query, func(rows array.RecordReader) error {
		for rows.Next() {
			batch := rows.RecordBatch()
			for i := range int(batch.NumRows()) {
				values := make([]*string, batch.NumCols())
				for j, column := range batch.Columns() {
					if column.IsValid(i) {
						values[j] = new(strings.Clone(column.ValueStr(i)))
					}
				}
				if err := visit(values); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func jsonObject(fields []ir.Field, values []*string) string {
	var members []string
	for i, field := range fields {
		name, _ := json.Marshal(field.Name) // a string always encodes
		value := "null"
		if values[i] != nil {
			value = quoteNonFinite(*values[i])
		}
		members = append(members, string(name)+":"+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// stringOrNonFinite matches strings too, so that nothing inside one is matched.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteNonFinite makes strings of the kernel's NaN and Infinity, which JSON lacks.
func quoteNonFinite(value string) string {
	return stringOrNonFinite.ReplaceAllStringFunc(value, func(token string) string {
		if strings.HasPrefix(token, `"`) {
			return token
		}
		return `"` + token + `"`
	})
}
