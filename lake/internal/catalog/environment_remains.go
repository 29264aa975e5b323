package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/refresher/refresher/internal/store"
)

// registerFolder, in an environment's state folder, has a file for each table that it ever staged, named by the
// table's UUID. So what a killed first build or a drop leaves behind can be found without a catalog entry.
const registerFolder = "_tables"

// registration is one of those files.
type registration struct {
	uuid      string
	Namespace []string `json:"namespace"`
	Table     string   `json:"table"`
	// Folder is "" if only the catalog can delete the table's files.
	Folder string `json:"folder,omitempty"`
}

func (e *EnvironmentCatalog) register(ctx context.Context, t *Table) error {
	r := registration{Namespace: t.Name.Namespace, Table: t.Name.Table}
	if !t.Limits.Purges && t.Store == e.files {
		r.Folder = t.Metadata.Location()
	}
	data, _ := json.Marshal(r) // Strings always encode.
	return store.Put(ctx, e.files, store.Join(e.Folder, registerFolder, t.Metadata.TableUUID().String()), data)
}

func (e *EnvironmentCatalog) registrations(ctx context.Context) (all []registration, _ error) {
	const uuidLength = 36
	files, err := e.files.Children(ctx, store.Join(e.Folder, registerFolder), "")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := e.files.Read(ctx, file.Location)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		r := registration{uuid: path.Base(file.Location)}
		if json.Unmarshal(data, &r) == nil && len(r.Namespace) > 0 && len(r.uuid) == uuidLength {
			all = append(all, r)
		}
	}
	return all, nil
}

// Staged lists the names that the environment has ever begun a table under. It does not ask the catalog.
func (e *EnvironmentCatalog) Staged(ctx context.Context) ([]Name, error) {
	all, err := e.registrations(ctx)
	byText := map[string]Name{}
	for _, r := range all {
		name := Name{r.Namespace, r.Table}
		byText[name.String()] = name
	}
	var names []Name
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		names = append(names, byText[text])
	}
	return names, err
}

// Own lists the environment's tables from the catalog, whether or not its state folder knows them.
func (e *EnvironmentCatalog) Own(ctx context.Context) (names []Name, _ error) {
	namespaces, err := e.shared.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		tables, err := e.marked(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			names = append(names, Name{e.shownNamespace(namespace), table})
		}
	}
	return names, nil
}

// RemoveRemains is for an environment whose tables are dropped. It deletes the files that they have left, and the
// namespaces that are then empty. It returns the catalog's refusals to drop those, which do no harm.
func (e *EnvironmentCatalog) RemoveRemains(ctx context.Context) (refusals []error, _ error) {
	all, err := e.registrations(ctx)
	if err != nil {
		return nil, err
	}
	var namespaces [][]string
	for _, r := range all {
		if err := e.removeFiles(ctx, r); err != nil {
			return nil, fmt.Errorf("delete the last files of %s: %w", Name{r.Namespace, r.Table}, err)
		}
		for depth := range r.Namespace {
			namespaces = append(namespaces, e.storedNamespace(r.Namespace[:depth+1]))
		}
	}
	slices.SortFunc(namespaces, slices.Compare)
	for _, namespace := range slices.Backward(slices.CompactFunc(namespaces, slices.Equal)) {
		tables, err := e.shared.Tables(ctx, namespace)
		if err == nil && len(tables) == 0 {
			err = store.Do(ctx, store.Call{Op: "catalog-drop", Location: dotted(namespace)}, func() error {
				return e.kind.dropNamespace(ctx, namespace)
			})
		}
		if err != nil {
			refusals = append(refusals, fmt.Errorf("drop the namespace %s: %w", dotted(namespace), err))
		}
	}
	return refusals, nil
}

// removeFiles knows a table's files by its UUID, since another table may have had the folder since.
func (e *EnvironmentCatalog) removeFiles(ctx context.Context, r registration) error {
	_, err := e.shared.Load(ctx, e.storedName(Name{r.Namespace, r.Table}))
	if r.Folder == "" || !errors.Is(err, ErrNotFound) {
		return ctx.Err()
	}
	files, err := e.files.List(ctx, r.Folder)
	if err != nil {
		return err
	}
	var doomed, marks []string
	for _, file := range files {
		switch name := path.Base(file.Location); {
		case strings.Contains(name, signatureOf(r.uuid)), e.isMetadataOf(ctx, file, r.uuid):
			doomed = append(doomed, file.Location)
		case floorFile.MatchString(name), store.IsTemporary(name):
			marks = append(marks, file.Location)
		}
	}
	empties := len(doomed)+len(marks) == len(files)
	if empties {
		doomed = append(doomed, marks...)
	}
	e.fence.Allow(r.Folder)
	for _, location := range doomed {
		if err := e.files.Delete(ctx, location); err != nil {
			return err
		}
	}
	if empties && store.IsLocal(r.Folder) {
		_ = e.files.Delete(ctx, r.Folder) // An empty folder that stays does no harm.
	}
	return nil
}

func (e *EnvironmentCatalog) isMetadataOf(ctx context.Context, file store.Object, uuid string) bool {
	if !isMetadataFile(file) {
		return false
	}
	metadata, err := ReadMetadata(ctx, e.files, file.Location)
	return err == nil && metadata.TableUUID().String() == uuid
}
