package landing

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/owner"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/scratch"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake"
)

// Options say what to land, and where.
type Options struct {
	Source *config.Source
	// Sources are all those of the configuration.
	Sources []*config.Source
	// Catalog holds the landed table, which belongs to Owner.
	Catalog *lake.Catalog
	Owner   owner.Owner
	// Storage reaches the files and the owner's state folder, and was opened with Properties.
	Storage    store.Store
	Properties map[string]string
	Kernel     kernel.Options
	Clock      func() time.Time
	Log        *slog.Logger
	// Keep returns the snapshots that readers last saw. Without it there is no upkeep.
	Keep func(context.Context) ([]int64, error)
	// AllowDeletes permits the loss of rows and values that the files cannot give again.
	AllowDeletes bool
	// OnLoss, if set, is told of such a loss in a preview, which then goes on.
	OnLoss func(Loss)
	// Starting, if set, is called before files are decoded.
	Starting func()
}

// Landing is a source's landed table. It serves one goroutine, and one command.
type Landing struct {
	Options
	spec config.Files
	// undefined is set if the configuration does not have the source, so that Source is made up.
	undefined bool
	// catalog and name are where commits go.
	catalog *lake.Catalog
	name    lake.Name
	head    head
	// seen is the metadata file that was last loaded or committed.
	seen string
	// stateFolder is where the source's rows are if they have not been migrated.
	stateFolder string
	// preview is set while the catalog must not be written, and scratch once there is a folder to
	// write to in its place.
	preview bool
	scratch *scratch.Folder
	opened  []*lake.Catalog
}

// maxTries bounds the races that a landing may lose.
const maxTries = 10

// Open makes no request.
func Open(options Options) *Landing {
	source := options.Source
	return &Landing{
		Options: options, spec: source.Files, catalog: options.Catalog, name: lakeName(source.Files.LandedTable),
		stateFolder: stateFolderOf(options.Owner, source.Name),
	}
}

func lakeName(name config.Name) lake.Name {
	return lake.Name{Namespace: name[:len(name)-1], Table: name[len(name)-1]}
}

func configName(name lake.Name) config.Name { return append(slices.Clone(name.Namespace), name.Table) }

func (l *Landing) openWarehouse(ctx context.Context, folder string) (*lake.Catalog, error) {
	catalog, err := lake.OpenCatalog(ctx, lake.CatalogConfig{
		Warehouse: folder, Properties: l.Properties, Fence: l.Catalog.Fence(),
	})
	if err == nil {
		l.opened = append(l.opened, catalog)
	}
	return catalog, err
}

// Close ends the use of the snapshots that the Landing gave.
func (l *Landing) Close() error {
	var failures []error
	if l.scratch != nil {
		failures = append(failures, l.scratch.Remove())
	}
	for _, catalog := range l.opened {
		failures = append(failures, catalog.Close())
	}
	return errors.Join(failures...)
}

// Land reads the files that are new, and returns the source's rows.
func (l *Landing) Land(ctx context.Context) (*lake.Snapshot, error) {
	return l.pin(ctx, All)
}

func (l *Landing) pin(ctx context.Context, reach Reach) (*lake.Snapshot, error) {
	if err := l.onHead(ctx, func() error { return l.catchUpWithinMemory(ctx, reach) }); err != nil {
		return nil, err
	}
	if move := l.head.record.Move; move.First != 0 {
		return l.head.table.PinMoved(move)
	}
	return l.head.table.Pin()
}

// onHead loads the head and calls do, again whenever a failure may be due to another runner's commit.
func (l *Landing) onHead(ctx context.Context, do func() error) error {
	err := l.load(ctx)
	for tries := 1; ; tries++ {
		if err == nil {
			if err = do(); err == nil {
				return nil
			}
		}
		if tries == maxTries || l.scratch != nil {
			return l.explain(err)
		}
		failedOn, failure := l.seen, err
		if err = l.load(ctx); l.seen == failedOn {
			return l.explain(failure)
		}
	}
}

// catchUpWithinMemory goes on with a paged kernel if the files have rows too long for an ordinary one.
func (l *Landing) catchUpWithinMemory(ctx context.Context, reach Reach) error {
	err := l.catchUp(ctx, reach)
	if errors.Is(err, kernel.ErrOutOfMemory) && !l.Kernel.Paged && kernel.CanPage() {
		l.Kernel.Paged = true
		return l.catchUp(ctx, reach)
	}
	return err
}

// catchUp checks that the table is the source's to write, and brings it up to date.
func (l *Landing) catchUp(ctx context.Context, reach Reach) error {
	if reach == None && l.head.table != nil {
		return nil
	}
	// Any configuration may query the rows. A sample tells what a run would do.
	if !l.preview || reach == Sample {
		if err := l.checkOwner(); err != nil {
			return err
		}
	}
	if err := l.checkDefinition(); err != nil {
		return err
	}
	if err := l.checkNotRenamed(ctx); err != nil {
		return err
	}
	if err := l.checkRows(ctx); err != nil {
		return err
	}
	if l.head.inState && !l.preview {
		if err := l.commit(ctx, (*attempt).migrate); err != nil {
			return err
		}
	}
	if l.spec.Mirror && l.head.table != nil && !l.head.mirrors() && !l.preview {
		// A mirror forgets the files that were read, by which rows in the state folder are known to be a copy.
		if err := l.clearState(ctx); err != nil {
			return err
		}
	}
	listing, err := l.list(ctx)
	if err != nil {
		return err
	}
	if err := l.landFiles(ctx, listing, reach); err != nil || l.preview {
		return err
	}
	return l.clearState(ctx)
}

// landFiles commits a batch at a time, so that a backlog needs little scratch space.
func (l *Landing) landFiles(ctx context.Context, listing []*file, reach Reach) error {
	if l.spec.Mirror {
		return l.mirrorFiles(ctx, listing)
	}
	waiting, err := l.unread(ctx, listing)
	if err != nil {
		return err
	}
	if l.head.record.Mirror != "" {
		if err := l.commit(ctx, (*attempt).leaveMirror); err != nil {
			return err
		}
	}
	if l.head.table != nil && !l.declarationsRecorded() {
		if err := l.commit(ctx, (*attempt).redeclare); err != nil {
			return err
		}
	}
	if landed, err := l.landAgain(ctx, waiting, listing); err != nil || landed {
		return err
	}
	if err := l.undoTails(ctx, waiting, listing); err != nil {
		return err
	}
	for len(waiting) > 0 || l.head.table == nil {
		batch := waiting[:batchSize(waiting)]
		err := l.commit(ctx, func(a *attempt, ctx context.Context) error { return a.land(ctx, batch, listing) })
		if errors.Is(err, errChanged) {
			return l.adviseOnChanged(ctx, err, listing)
		}
		if waiting = waiting[len(batch):]; err != nil || reach != All {
			return err
		}
	}
	if l.preview || l.head.record.Columns.Index(zset.SourceFile) >= 0 {
		return nil
	}
	// Queries may name _file, although no file has come since the table was landed without it.
	return l.commit(ctx, func(a *attempt, ctx context.Context) error {
		a.next.Columns = a.next.Columns.WithSourceFile()
		return a.begin(ctx)
	})
}
