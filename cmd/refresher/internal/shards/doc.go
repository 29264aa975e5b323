// Package shards lets the processes of a job share one refresh of one table, through the state folder alone.
//
// The process that has claimed the table stores a [Split], which fixes all that the shards must agree on, and
// invites the others. Each then claims shards, writes their files, and stores an [Outcome] that lists them. The
// first process commits one outcome of each shard. Where the shards get their rows from an exchange, its pieces are
// claimed and stored in the same way, before them. Package refresh does the computing and the commit.
//
// A split is named after the commit that it is for and the work that it does, and not after the job. So a later
// job that has the same work to do finds it, with the shards that were finished.
//
// # Invariants
//
//   - A split never changes. Any outcome of one of its shards is as good as any other. Two of the first shard may
//     plan different indexes, whose tasks then have different names.
//   - Nothing refers to a shard's files before the commit, which succeeds only on the head that the split began from.
//   - A shard's files are deleted only under the verdict to discard, and committed only under the verdict to commit.
//     A split gets one verdict, which stays until the table has moved on or three days have passed.
//
// # Crashes
//
// A process that dies loses the shard that it was computing. That shard's files, like those of one that was
// overtaken, are collected as those of any failed attempt are. [Collect] removes the split.
package shards
