// Bench times refresher beside DuckDB recomputing the same tables.
//
//	go run ./bench --scale 10 --only tpch,scattered
//
// It prints Markdown, writes every measurement as JSON, and draws the sweep as SVG. It exits
// with 1 if a table fails or differs from the peer's, or if a process passes the peak
// memory that its memory_limit promises. --help lists the flags.
//
// # Workloads
//
//	tpch       The 22 queries. The oldest 0.1% of orders go, with their line items, and as many
//	           come at new keys.
//	scattered  The same queries. 0.1% of facts and 0.01% of dimension rows are updated at
//	           uniformly random keys.
//	latest     The last event of each user, among 5 million events per unit of scale. 0.1% more
//	           are appended.
//	sessions   The same events, grouped into sessions by gaps of 30 minutes.
//	star       1.5 million sales per unit of scale, left joined to four dimensions: 23 columns.
//	           0.05% of sales are new and 0.05% updated, as are 0.01% of customers.
//	everyday   The ten queries of everyday.sql, over 5 million payments of one year per unit of
//	           scale, and as many folders in a tree. 0.1% more are appended to every source, and
//	           one payment in a hundred is up to an hour late. Accounts, payers and devices are
//	           drawn uniformly.
//	warehouse  The 40 chained models of warehouse.sql, in the shape of TPC-DI: staging, type-2
//	           dimensions, range joins, 52-week highs and running balances. Three years of a
//	           broker's logs, 7.9 million rows per unit of scale, grow by one day in each round.
//	scaling    tpch at a tenth of the scale, and the same number of changed orders at full scale.
//	sweep      Queries 1, 3, 9 and 13 in each refresh_mode, with 0.01% to 100% of orders replaced.
//	shares     everyday in the modes auto and full, with 0.01%, 1%, 10% and 100% appended, and
//	           then 30%, 3% and 0.1%. Use --tables to judge one table.
//	idle       100 tables, and no change.
//	trickle    100 small tables with joins, at any scale, and one changed row that reaches them all.
//	storage    tpch on a folder, on MinIO, and on MinIO behind a proxy that adds 20 ms.
//	memory     tpch with a memory_limit of 2GiB by default.
//	edits      Queries 1, 3 and 9 of tpch, each built alone and then edited four times above its aggregate:
//	           a final expression, HAVING, a join and a rename. It ignores --rounds.
//	pace       An hour of runs, one every 5 minutes, on 300,000 payments per unit of scale. 0.1% more are
//	           appended before each. A fresh table joins them to a ranking of accounts that is wanted
//	           once an hour: with independent, and without. It ignores --rounds.
//	limits     Rows that are hard on memory, at scale 1 at most: 40,000 values of 10 KB (long), 12,000
//	           of 100 KB (longer), 400 of 1 MB (longest), six operators over 3,000 of 100 KB (documents),
//	           1,000 columns (wide), and a join, a window and an aggregate in which nine rows in ten
//	           have one key (skewed). Each is built, refreshed once, maintained, verified and queried
//	           under 512MiB; long also under 1GiB, and longer under 2GiB. --tables takes these names.
//	pods       The first builds of latest, sessions and star by 1, 2, 8 and 16 pods of one job, which
//	           taskset keeps to one core each, and then one refresh by a single process. Then a
//	           backfill of star in 16 chunks, by 1, 2 and 8 shards. With more pods than cores only
//	           CPU time counts. It ignores --rounds.
//	postgres   A table of a million accounts per unit of scale, on the server that --postgres names,
//	           and their sums by branch. 0.1% are updated at uniformly random keys. Mode changes is
//	           timed in every round, and mode mirror in the last --recomputes. Both are checked
//	           against the server's own answer. The memory_limit is 1GiB by default.
//	files      One file of 3 million events per unit of scale, as CSV, JSON and Parquet, in the modes
//	           append and mirror. Then 0.1% more arrive in a second file, or the mirrored one is
//	           written again, and changes prints the landed table. It reports only peak memory,
//	           under a memory_limit of 1GiB by default. --tables chooses among the formats.
//
// In latest, sessions and star, nine changed keys in ten are among the newest 1%, and the tenth
// is any. Every workload also times the first build.
//
// # Sources
//
// Sources are Iceberg tables of format 2, sorted by key and not partitioned. DuckDB writes their
// files, with zstd and its default row groups of 122,880 rows, one file per table and unit of
// scale; iceberg-go writes their metadata. Refresher's own writer is not used, as its small row
// groups would speed up lookups and slow down the peer. A change is one commit per table, of a
// data file and position deletes. Sources are never compacted.
//
// # What is timed
//
// A round commits a change, and times "refresher run" from the start of the process to its end,
// so commits and upkeep count. Its temporary and cache folders start empty. The system's page
// cache is not emptied, for either side. Figures are medians over the rounds; the mean shows
// what the occasional upkeep adds.
//
// The peer is a new process too, of the same DuckDB, with all cores and no lowered memory limit.
// It runs the same SQL on the same Parquet files and writes each result as Parquet, for the first
// build and the last --recomputes rounds. It is spared whatever can be spared:
//
//   - It applies no deletes. For a file that has some, it is given a copy without those rows, in
//     the same order and format, made before the clock starts.
//   - Its clock runs from opening DuckDB to writing the last result, and so leaves out the start
//     of the process, in which this program initializes libraries that DuckDB does not need.
//   - It reads no Iceberg metadata, commits nothing and syncs nothing.
//   - It always uses the local disk, even when the lake is on S3.
//
// Before the last round of tpch comes one in which each table has a process of its own, and before
// that of everyday three.
//
// Rows, bytes and requests are as refresher reports them. Peak memory is the
// system's figure for the process, and is never below the size of this program at its start,
// about 120 MiB. State is all that its folder holds, including files not yet collected.
//
// # The check
//
// Whenever the peer runs, each dynamic table is read without refresher's reader, and its row
// count and sum of row hashes must equal those of the peer's result. Doubles count to ten digits.
//
// # The work folder
//
// Generated data stays in data/ and is reused; delete it after editing a generator. It appears
// whole or not at all. Each lake is made afresh in lakes/, so two benchmarks cannot share a work
// folder. With --leave a lake stays, with one change pending and a script, rewind, that undoes
// its refresh: that is the way to profile.
package main
