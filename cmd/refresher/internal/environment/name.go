package environment

import (
	"errors"
	"regexp"
	"strings"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/lake"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// ParseName reads an environment's name. As in a table's, letter case does not count.
func ParseName(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("the name is empty; to work on production, leave out --env")
	case strings.EqualFold(text, "production"):
		return "", errors.New("to work on production, leave out --env")
	case !validName.MatchString(text):
		return "", errors.New("a name has up to 64 of the characters a to z, 0 to 9, _ and -, and starts with " +
			"a letter or a digit")
	}
	return strings.ToLower(text), nil
}

// checkNamespaces refuses a name that would put the environment's tables among those that the configuration
// defines or reads.
func checkNamespaces(name string, d *project.Definitions, graph *project.Graph) error {
	var stored, used []config.Name
	for _, t := range graph.Tables {
		stored, used = append(stored, t.Name), append(used, t.Name, t.History.StartFrom)
		for _, reference := range t.References {
			used = append(used, config.NewName(reference.Name...))
		}
	}
	for _, view := range d.Views {
		used = append(used, view.Name)
	}
	for _, source := range d.Sources {
		if used = append(used, source.Name, source.Iceberg.Table, source.Files.LandedTable); source.IsLanded() {
			stored = append(stored, source.Files.LandedTable)
		}
	}
	shownAs := map[string]string{}
	for _, table := range stored {
		shownAs[config.Name{lake.EnvironmentPrefix(name) + table[0]}.Key()] = table[0]
	}
	for _, table := range used {
		if len(table) > 2 && strings.EqualFold(table[0], d.Catalog.Name) {
			table = table[1:]
		}
		if len(table) == 0 {
			continue
		}
		if namespace, taken := shownAs[table[:1].Key()]; taken {
			return config.Position{}.Errorf("the environment %s would keep the tables of %s in %s, "+
				"where the configuration has %s", name, namespace, table[0], table).
				WithFix("give the environment another name")
		}
	}
	return nil
}
