package catalog

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// stateFolder is the folder of a warehouse that holds state by default, and no tables.
const stateFolder = "_refresher"

// folderName returns the folder for one part of a name. Ordinary names, with dots, spaces or
// capitals, are kept, as other engines expect. What could leave the parent folder, or be mistaken
// for part of a URL or a pattern, is percent-encoded.
func folderName(part string) string {
	var name strings.Builder
	for i, r := range part {
		atEdge := i == 0 || i == len(part)-1
		if r < unicode.MaxASCII+1 && unicode.IsControl(r) || strings.ContainsRune(`/\%#?:*"<>|[]{}`, r) ||
			atEdge && (r == '.' || r == ' ') || i == 0 && strings.EqualFold(part, stateFolder) {
			fmt.Fprintf(&name, "%%%02X", r)
		} else {
			name.WriteRune(r)
		}
	}
	return name.String()
}

// namePart reverses folderName, and reports false for a folder that no name leads to.
func namePart(folder string) (string, bool) {
	part, err := url.PathUnescape(folder)
	return part, err == nil && folderName(part) == folder
}
