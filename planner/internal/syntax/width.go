package syntax

import (
	"fmt"
	"regexp"
	"slices"
)

// A * or a struct that is used twice doubles the columns of a query, and does so again in each subquery above it.
const (
	maxColumns    = 10_000
	maxAllColumns = 1_000_000
)

var (
	// buildsStruct has the functions whose result has a field for each argument, and addsFields those that start
	// from the fields of a struct.
	buildsStruct = []string{"struct_pack", "row", "map"}
	addsFields   = []string{"struct_insert", "struct_concat"}
	// keepsFields has those whose result has the fields of their first argument, perhaps in a list.
	keepsFields = []string{
		"list_value", "array_value", "list", "array_agg", "first", "last", "any_value", "min", "max", "arg_min",
		"arg_max", "min_by", "max_by", "lag", "lead", "first_value", "last_value", "ifnull", "nullif", "unnest",
	}
)

// CheckWidth refuses a query whose columns multiply past the limits. tables are by the NameKey of its references.
// Where it cannot tell how many columns or fields there are, it counts one.
func CheckWidth(tree Node, tables map[string]Column) error {
	w := width{tables: tables}
	for _, table := range tables {
		w.limit += table.size
	}
	w.limit = max(w.limit, maxColumns)
	w.query(tree, nil)
	return w.err
}

type width struct {
	tables     map[string]Column
	limit, all int
	err        error
}

// add appends columns to a SELECT or a struct.
func (w *width) add(to *Column, at Node, columns ...Column) {
	if to.size += sizeOf(columns); to.size > w.limit && w.err == nil {
		w.err = &Error{
			Message: fmt.Sprintf("a SELECT has more than %d columns, counting each field of a struct", w.limit),
			Hint:    "a * or a struct that is used twice doubles them: name the columns that are needed",
			Offset:  at.Offset(),
		}
	}
	if w.err == nil {
		to.fields = append(to.fields, columns...)
	}
}

func (w *width) query(node Node, outer *visible) (result Column) {
	in := &visible{outer: outer}
	for _, cte := range node.Child("cte_map").List("map") {
		definition := cte.Child("value")
		table := w.query(definition.Child("query_node"), in).withNames(definition.Texts("aliases"))
		in.ctes.fields = append(in.ctes.fields, table.named(cte.Text("key")))
	}
	if node.Kind() != "SELECT_NODE" {
		// A set operation has at least the columns of its first branch.
		for _, branch := range append(node.List("children"), node.Child("left"), node.Child("right")) {
			if branch != nil {
				if table := w.query(branch, in); result.size == 0 {
					result = table
				}
			}
		}
		return result
	}
	w.from(node.Child("from_table"), in)
	for _, item := range node.List("select_list") {
		columns := w.columns(item, in)
		if item.Function() == "unnest" && len(columns) == 1 && columns[0].fields != nil {
			columns = columns[0].fields
		} else if alias := item.Text("alias"); alias != "" && len(columns) == 1 {
			columns = []Column{columns[0].named(alias)}
			in.aliases.fields = append(in.aliases.fields, columns...)
		}
		w.add(&result, item, columns...)
	}
	if w.all += result.size; w.all > maxAllColumns && w.err == nil {
		w.err = &Error{
			Message: fmt.Sprintf("the SELECTs have more than %d columns together", maxAllColumns),
			Hint:    "name the columns that are needed, or " + splitIt,
			Offset:  -1,
		}
	}
	w.subqueries(node.Without("cte_map").Without("from_table").Without("select_list"), in)
	return result
}

// subqueries checks those below a node.
func (w *width) subqueries(node Node, in *visible) {
	for _, query := range node.Find(Node.IsQuery) {
		w.query(query, in)
	}
}

func (w *width) from(node Node, in *visible) {
	var table Column
	switch node.Kind() {
	case "JOIN":
		w.from(node.Child("left"), in)
		left := len(in.from)
		w.from(node.Child("right"), in)
		w.subqueries(node.Child("condition"), in)
		if kind := node.Text("join_type"); kind == "SEMI" || kind == "ANTI" {
			in.from = in.from[:left]
		}
		for i := left; i < len(in.from); i++ {
			right := &in.from[i]
			right.merged = append(right.merged, node.Texts("using_columns")...)
			right.natural = right.natural || node.Text("ref_type") == "NATURAL"
		}
		return
	case "BASE_TABLE":
		name := node.TableName()
		table = w.tables[NameKey(name)]
		for v := in; v != nil && len(name) == 1; v = v.outer {
			if cte, found := v.ctes.at(name...); found {
				table = cte
				break
			}
		}
		table = table.named(node.Text("table_name"))
	case "SUBQUERY":
		table = w.query(node.Child("subquery").Child("node"), in)
	default:
		w.subqueries(node, in)
	}
	table = table.named(node.Text("alias")).withNames(node.Texts("column_name_alias"))
	in.from = append(in.from, joined{Column: table})
}

// columns returns those that an expression stands for. That is one, unless it has a *.
func (w *width) columns(node Node, in *visible) []Column {
	switch {
	case w.err != nil || node == nil:
		return nil
	case node.Class() == "STAR":
		return w.star(node, in)
	case node.Class() == "COLUMN_REF":
		return []Column{in.resolve(node.Texts("column_names"))}
	case node.Text("subquery_type") == "SCALAR":
		table := w.query(node.Child("subquery").Child("node"), in)
		return table.fields[:min(1, len(table.fields))]
	case node.Class() == "CASE":
		widest := plainColumn
		for _, branch := range append(node.List("case_checks"), Node{"then_expr": node["else_expr"]}) {
			w.subqueries(branch.Child("when_expr"), in)
			if result := w.one(branch.Child("then_expr"), in); result.size > widest.size {
				widest = result
			}
		}
		return []Column{widest}
	case node.Class() == "OPERATOR":
		return w.operator(node, in)
	case node.Function() != "" && len(node.Items("arguments")) > 0:
		return w.call(node, in)
	}
	w.subqueries(node, in)
	return []Column{plainColumn}
}

func (w *width) one(node Node, in *visible) Column {
	if columns := w.columns(node, in); len(columns) == 1 {
		return columns[0]
	}
	return plainColumn
}

func (w *width) operator(node Node, in *visible) []Column {
	operands := node.List("children")
	if len(operands) == 0 {
		return []Column{plainColumn}
	}
	first := w.columns(operands[0], in)
	for _, other := range operands[1:] {
		w.subqueries(other, in)
	}
	switch kind := node.Kind(); {
	case kind == "OPERATOR_UNPACK" || kind == "OPERATOR_COALESCE":
		return first
	case len(first) == 1 && len(operands) == 2 && (kind == "STRUCT_EXTRACT" || kind == "ARRAY_EXTRACT"):
		field, _ := first[0].at(operands[1].Child("literal").Text("text"))
		return []Column{field}
	}
	return []Column{plainColumn}
}

func (w *width) call(node Node, in *visible) []Column {
	function, result := node.Function(), Column{}
	for i, argument := range node.Arguments() {
		columns, alias := w.columns(argument, in), argument.Text("alias")
		switch {
		case len(columns) == 0:
		case i == 0 && (slices.Contains(keepsFields, function) || argument.Flag("columns")):
			// The call is made for each of COLUMNS(...).
			if w.subqueries(Node{"rest": node.Items("arguments")[1:]}, in); slices.Contains(keepsFields, function) {
				return columns
			}
			return slices.Repeat([]Column{plainColumn}, len(columns))
		case slices.Contains(addsFields, function) && alias == "":
			w.add(&result, node, columns[0].fields...)
		case slices.Contains(addsFields, function) || slices.Contains(buildsStruct, function):
			w.add(&result, node, columns[0].named(alias))
			w.add(&result, node, columns[1:]...)
		}
	}
	result.size = max(result.size, 1)
	return []Column{result}
}

func (w *width) star(node Node, in *visible) []Column {
	tables := in.from
	if name := node.Text("relation_name"); name != "" {
		at := slices.IndexFunc(tables, func(t joined) bool { return t.name == Fold(name) })
		if at < 0 {
			tables = []joined{{Column: in.resolve([]string{name})}}
		} else {
			tables = []joined{{Column: tables[at].Column}}
		}
	}
	pattern, err := regexp.Compile(node.Child("expr").Child("literal").Text("text"))
	if err != nil || node.Child("expr") != nil && node.Child("expr").Class() != "CONSTANT" {
		return []Column{plainColumn}
	}
	replaced := map[string]Column{}
	for _, entry := range node.List("replace_list") {
		replaced[Fold(entry.Text("key"))] = w.one(entry.Child("value"), in).named(entry.Text("key"))
	}
	var result Column
	for _, table := range tables {
		hidden := map[string]bool{}
		for _, name := range slices.Concat(table.merged, node.Texts("exclude_list")) {
			hidden[Fold(name)] = true
		}
		for _, c := range table.fields {
			if other, found := replaced[c.name]; found {
				c = other
			}
			if !table.natural && !hidden[c.name] && pattern.MatchString(c.name) {
				w.add(&result, node, c)
			}
		}
	}
	return result.fields
}
