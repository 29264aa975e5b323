package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/refresher/refresher/internal/paging"
	"github.com/refresher/refresher/internal/scratch"
	"github.com/refresher/refresher/internal/sq"
)

// Options configure a Kernel. The zero value is valid.
type Options struct {
	// MemoryLimit is in bytes; 0 leaves DuckDB's default.
	MemoryLimit int64
	// TimeZone is an IANA name; the default is UTC.
	TimeZone string
	// SpillDir is the parent of the spill folder; the default is the system's.
	SpillDir string
	// Threads is how many serve one statement; 0 is as many as the cores and the MemoryLimit allow.
	Threads int
	// Optimizers, if not nil, are the only optimizers left on. Otherwise all sound ones are.
	Optimizers []string
	// Paged is for rows that have not fitted in the MemoryLimit. The kernel then has one thread and many times the
	// limit, in paged memory. It needs CanPage.
	Paged bool
}

// Kernel is a connection to an embedded DuckDB. It is not for concurrent use, but
// for Connect and Stream.
type Kernel struct {
	db      mapping.Database
	conn    mapping.Connection
	spill   *scratch.Folder
	options Options
	// guest numbers a connection that does not own the database.
	guest int64
	// input is where Load puts each stream, in C's memory. hasView is set once a view reads from there.
	input   unsafe.Pointer
	hasView bool

	wholeBlocks *wholeBlocks
	// endPaging is set while the kernel is Paged.
	endPaging func()
}

var guests atomic.Int64

// Connect returns another connection, which sees the same tables. Close it first.
func (k *Kernel) Connect() (*Kernel, error) {
	other := &Kernel{db: k.db, spill: k.spill, options: k.options, wholeBlocks: k.wholeBlocks, guest: guests.Add(1)}
	if mapping.Connect(k.db, &other.conn) != mapping.StateSuccess {
		return nil, errors.New("cannot connect to the kernel")
	}
	return other, nil
}

// Version is DuckDB's version. It starts nothing.
func Version() string { return mapping.LibraryVersion() }

// Open starts a kernel.
func Open(options Options) (*Kernel, error) {
	spill, err := scratch.Make(options.SpillDir, scratch.Spill)
	if err != nil {
		return nil, fmt.Errorf("making a spill folder (set TMPDIR to a writable one): %w", err)
	}
	k := &Kernel{spill: spill, options: options, wholeBlocks: &wholeBlocks{wanted: map[int64]bool{}}}
	if CanPage() && options.Paged {
		k.options.MemoryLimit, k.options.Threads = paging.Stretched(options.MemoryLimit), 1
		k.endPaging = paging.Prefer()
	}
	if err := k.start(); err != nil {
		k.Close()
		return nil, fmt.Errorf("starting the SQL kernel: %w", err)
	}
	return k, nil
}

// Revive starts the kernel again, empty, if an internal error has made it unusable.
func (k *Kernel) Revive(ctx context.Context) error {
	if k.Run(ctx, "SELECT 1") == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	k.stop()
	return k.start()
}

func (k *Kernel) start() error {
	options := k.options
	var config mapping.Config
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	settings := map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		// Local copies of files are filled in column by column.
		"enable_external_file_cache": "false",
		"temp_directory":             k.spill.Path,
	}
	maps.Copy(settings, memorySettings(options.MemoryLimit, options.Threads))
	if limit := options.MemoryLimit; limit > 0 {
		// The allocator keeps freed memory for seconds, outside the limit, unless this much adds up.
		settings["allocator_bulk_deallocation_flush_threshold"] = fmt.Sprintf("%dB", min(limit/8, 512<<20))
	}
	for name, value := range settings {
		if mapping.SetConfig(config, name, value) != mapping.StateSuccess {
			return fmt.Errorf("%s cannot be %q", name, value)
		}
	}
	var message string
	if mapping.OpenExt(":memory:", &k.db, config, &message) != mapping.StateSuccess {
		return errors.New(message)
	}
	if mapping.Connect(k.db, &k.conn) != mapping.StateSuccess {
		return errors.New("cannot connect")
	}
	if err := registerExact(k.conn); err != nil {
		return err
	}
	return k.confine(options)
}

// confine makes the last settings, and locks all but those of Resize and ExpectManyRows.
func (k *Kernel) confine(options Options) error {
	ctx := context.Background()
	statements := []sq.SQL{
		sq.F("SET GLOBAL TimeZone = %s", sq.String(cmp.Or(options.TimeZone, "UTC"))),
		// Otherwise the host's locale chooses the calendar.
		"SET GLOBAL Calendar = 'gregorian'",
		"SET GLOBAL errors_as_json = true",
		// These two concern only a catalog OnDisk.
		"SET GLOBAL force_compression = 'uncompressed'",
		"SET GLOBAL write_buffer_row_group_count = 1",
		"SET GLOBAL allowed_configs = ['memory_limit', 'threads', 'operator_memory_limit', " +
			"'initial_column_segment_size']",
		// Models that were written for DuckDB 1 have x -> x + 1.
		"SET GLOBAL lambda_syntax = 'ENABLE_SINGLE_ARROW'",
	}
	// Together with statistics, this one gives wrong rows for some queries, such as
	// those that update quantiles beside other aggregates.
	disabled := "projection_pullup"
	if options.Optimizers != nil {
		others, err := k.Text(ctx, sq.F("SELECT string_agg(name, ',') FROM duckdb_optimizers() WHERE name NOT IN (%s)",
			sq.List(sq.Each(options.Optimizers, sq.String)...)))
		if err != nil {
			return err
		}
		disabled = others[0][0]
	}
	statements = append(statements, sq.F("SET disabled_optimizers = %s", sq.String(disabled)),
		"SET enable_external_access = false", "SET lock_configuration = true")
	return k.Run(ctx, statements...)
}

// Close frees the kernel and its spill folder. Release its streams first. It does not wait for an
// abandoned call, whose connection keeps the database open until the call ends.
func (k *Kernel) Close() {
	if k.guest != 0 {
		k.endManyRows()
		mapping.Disconnect(&k.conn)
		k.forgetInput()
		return
	}
	k.stop()
	if k.endPaging != nil {
		k.endPaging()
		k.endPaging = nil
	}
	_ = k.spill.Remove() // a later run sweeps what is left
}

func (k *Kernel) stop() {
	mapping.Disconnect(&k.conn)
	mapping.Close(&k.db)
	k.forgetInput()
}

// Run runs statements in order, and stops at the first that fails.
func (k *Kernel) Run(ctx context.Context, statements ...sq.SQL) error {
	for _, statement := range statements {
		if err := k.query(ctx, statement, func(*mapping.Result) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Create stores a query's rows as a table, and counts them.
func (k *Kernel) Create(ctx context.Context, table, query sq.SQL) (int64, error) {
	count, err := k.Numbers(ctx, sq.F("CREATE TABLE %s AS %s", table, query))
	if err != nil {
		return 0, err
	}
	return count[0], nil
}

// Numbers runs a statement whose result is one row of BIGINTs that are not NULL.
func (k *Kernel) Numbers(ctx context.Context, statement sq.SQL) (numbers []int64, err error) {
	err = k.query(ctx, statement, func(result *mapping.Result) error {
		chunk := fetch(result)
		defer mapping.DestroyDataChunk(&chunk)
		for i := range mapping.ColumnCount(result) {
			if chunk.Ptr == nil || mapping.ColumnType(result, i) != mapping.TypeBigInt {
				return errors.New("the statement gave no count")
			}
			numbers = append(numbers, *(*int64)(mapping.VectorGetData(mapping.DataChunkGetVector(chunk, i))))
		}
		return nil
	})
	return numbers, err
}

// Text runs a statement with a small result, and returns its values as text.
// NULL comes back empty.
func (k *Kernel) Text(ctx context.Context, statement sq.SQL) (rows [][]string, err error) {
	err = k.query(ctx, statement, func(result *mapping.Result) error {
		rows, err = readText(result)
		return err
	})
	return rows, err
}

// Describe binds a query, and returns its columns' names and types.
func (k *Kernel) Describe(ctx context.Context, query sq.SQL) (names []string, types []sq.Type, err error) {
	rows, err := k.Text(ctx, "DESCRIBE "+query)
	for _, row := range rows {
		names, types = append(names, row[0]), append(types, sq.Type(row[1]))
	}
	return names, types, err
}

func (k *Kernel) query(ctx context.Context, statement sq.SQL, read func(*mapping.Result) error) error {
	if err := runnable(ctx, statement); err != nil {
		return err
	}
	var result mapping.Result
	var state mapping.State
	conn, input := k.conn, k.input
	returned := call{
		run:       func() { state = mapping.Query(conn, string(statement), &result) },
		interrupt: func() { mapping.Interrupt(conn) },
		free: func() {
			mapping.DestroyResult(&result)
			mapping.Disconnect(&conn)
			freeInput(input)
		},
	}.await(ctx)
	if !returned {
		return cmp.Or(k.reconnect(), ctx.Err())
	}
	defer mapping.DestroyResult(&result)
	if state != mapping.StateSuccess {
		return cmp.Or(ctx.Err(), resultError(&result, statement))
	}
	return read(&result)
}

// reconnect leaves the connection to an abandoned call, and goes on with another.
func (k *Kernel) reconnect() error {
	k.conn, k.input, k.hasView = mapping.Connection{}, nil, false
	if mapping.Connect(k.db, &k.conn) != mapping.StateSuccess {
		return errors.New("cannot connect to the kernel")
	}
	return nil
}

func runnable(ctx context.Context, statement sq.SQL) error {
	if strings.ContainsRune(string(statement), 0) {
		// C would read the statement only up to there.
		return &Error{Message: "the SQL holds a NUL character", Offset: -1}
	}
	return ctx.Err()
}
