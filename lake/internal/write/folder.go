package write

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/catalog"
)

// tableFile matches, below a table's folder, the places where writers put its
// files. It leaves out those of a table whose folder happens to lie inside this one.
var tableFile = regexp.MustCompile(`^(data/([^/]+=[^/]*/)*[^/]+\.(parquet|puffin)|metadata/[^/]+\.(avro|stats|puffin))$`)

// Folder is a listing of a table's folder.
type Folder struct {
	// Files are data, delete and statistics files, manifests and their lists.
	Files []store.Object
	// Unfinished are the temporary files of writes that are under way, or were killed.
	Unfinished []store.Object
	// Metadata has the locations of the metadata files.
	Metadata []string
}

// ListFolder lists a table's folder, and leaves out what no table would put there.
func ListFolder(ctx context.Context, t *catalog.Table) (Folder, error) {
	var folder Folder
	root := strings.TrimRight(t.Metadata.Location(), "/")
	objects, err := t.Store.List(ctx, root)
	for _, object := range objects {
		name := strings.TrimPrefix(object.Location, root+"/")
		switch parent := path.Dir(name); {
		case tableFile.MatchString(name):
			folder.Files = append(folder.Files, object)
		case store.IsTemporary(name) && (parent == "data" || parent == "metadata"):
			folder.Unfinished = append(folder.Unfinished, object)
		case parent == "metadata" && strings.Contains(name, ".metadata.json"):
			folder.Metadata = append(folder.Metadata, object.Location)
		}
	}
	return folder, err
}

// folderWasInUse reports whether a new table's folder may hold files that upkeep
// would take for orphans, but that no draft wrote.
func folderWasInUse(ctx context.Context, t *catalog.Table) (bool, error) {
	folder, err := ListFolder(ctx, t)
	if store.Refused(err) {
		return true, nil
	}
	return slices.ContainsFunc(folder.Files, func(file store.Object) bool { return !draftFile.MatchString(path.Base(file.Location)) }), err
}
