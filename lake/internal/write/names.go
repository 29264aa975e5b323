package write

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/catalog"
)

// Some object stores accept in a table's folder only names of Iceberg's usual
// forms. So a draft signs its files with something shaped like a UUID: its
// sequence number, part of its snapshot id, and part of the table's UUID.
var signature = regexp.MustCompile(`([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-([0-9a-f]{12})[-.]`)

// draftFile matches the names that the drafts of any table give their files.
var draftFile = regexp.MustCompile(`^(snap-\d+-0-)?0[0-9a-f]{7}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(-\d{5,}(-deletes)?\.(parquet|puffin)|(-m\d+)?\.avro)$`)

func tableTag(metadata table.Metadata) string {
	id := metadata.TableUUID()
	return fmt.Sprintf("%x", id[len(id)-6:])
}

func (d *Draft) signature() string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%s", d.sequence, uint16(d.id>>32), uint16(d.id>>16), uint16(d.id), tableTag(d.metadata))
}

func (d *Draft) newDataLocation(suffix string) string {
	return store.Join(d.metadata.Location(), "data", fmt.Sprintf("%s-%05d%s", d.signature(), d.names.Add(1), suffix))
}

func (d *Draft) newManifestLocation() string {
	return store.Join(d.metadata.Location(), "metadata", fmt.Sprintf("%s-m%d.avro", d.signature(), d.names.Add(1)))
}

func (d *Draft) manifestListLocation() string {
	return store.Join(d.metadata.Location(), "metadata", fmt.Sprintf("snap-%d-0-%s.avro", d.id, d.signature()))
}

// SequenceOf returns the sequence number of the draft of this table that wrote
// a file. It reports false for any other file.
func SequenceOf(metadata table.Metadata, location string) (int64, bool) {
	parts := signature.FindStringSubmatch(path.Base(location))
	if parts == nil || parts[2] != tableTag(metadata) {
		return 0, false
	}
	sequence, err := strconv.ParseInt(parts[1], 16, 64)
	return sequence, err == nil
}

// CheckHome refuses a copy of a table. Its metadata still names the original's
// folder and files, which writing and upkeep would then change.
func CheckHome(t *catalog.Table) error {
	if _, elsewhere := t.Metadata.Properties()[table.WriteMetadataPathKey]; elsewhere || t.Staged() {
		return nil
	}
	folder := t.MetadataLocation[:strings.LastIndex(t.MetadataLocation, "/")+1]
	if strings.HasPrefix(realLocation(folder)+"/", realLocation(t.Metadata.Location())+"/") {
		return nil
	}
	return fmt.Errorf("%s was copied or moved: its metadata is at %s, but names the folder %s; "+
		"move it back, or drop it so that it is built again", t.Name, t.MetadataLocation, t.Metadata.Location())
}

func realLocation(location string) string {
	location = strings.TrimRight(store.Canonical(location), "/")
	if !store.IsLocal(location) {
		return location
	}
	if resolved, err := filepath.EvalSymlinks(location); err == nil {
		return resolved
	}
	return location
}
