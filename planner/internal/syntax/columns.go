package syntax

import "slices"

// Column is a column, a field of one, or a table as the struct of its columns.
type Column struct {
	name   string
	fields []Column
	// size counts the fields that have none of their own, or is 1.
	size int
}

// NewColumn takes the fields of a struct, or of those in a list.
func NewColumn(name string, fields ...Column) Column {
	return Column{name: Fold(name), fields: fields, size: max(1, sizeOf(fields))}
}

func sizeOf(columns []Column) (size int) {
	for _, c := range columns {
		size += c.size
	}
	return size
}

var plainColumn = NewColumn("")

func (c Column) named(name string) Column {
	if name != "" {
		c.name = Fold(name)
	}
	return c
}

// at follows the names of fields, as far as they are known.
func (c Column) at(path ...string) (_ Column, found bool) {
	for _, name := range path {
		name = Fold(name)
		i := slices.IndexFunc(c.fields, func(field Column) bool { return field.name == name })
		if i < 0 {
			return plainColumn.named(path[len(path)-1]), false
		}
		c = c.fields[i]
	}
	return c, true
}

// withNames gives a table's first columns other names.
func (c Column) withNames(names []string) Column {
	if len(names) > 0 {
		c.fields = slices.Clone(c.fields)
	}
	for i := range min(len(names), len(c.fields)) {
		c.fields[i].name = Fold(names[i])
	}
	return c
}

// visible is what names can mean in one query.
type visible struct {
	outer *visible
	// ctes and aliases have them as their fields.
	ctes, aliases Column
	from          []joined
}

// joined is a table in FROM.
type joined struct {
	Column
	// merged are the columns that a * has from an earlier table. After a NATURAL join that may be any.
	merged  []string
	natural bool
}

// resolve finds a column, a table's whole row or an alias, and then perhaps a field of it.
func (v *visible) resolve(names []string) Column {
	for ; v != nil; v = v.outer {
		for _, table := range v.from {
			if _, found := table.at(names[0]); found {
				c, _ := table.at(names...)
				return c
			}
		}
		for _, table := range v.from {
			if table.name == Fold(names[0]) && table.size > 0 {
				c, _ := table.at(names[1:]...)
				return c
			}
		}
		if c, found := v.aliases.at(names...); found {
			return c
		}
	}
	return plainColumn.named(names[len(names)-1])
}
