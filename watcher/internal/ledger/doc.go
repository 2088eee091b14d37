// Package ledger saves the watcher's state and the sinks' backlog in Secrets, so that no crash can tear them.
// They are Secrets because they hold text from every watched namespace.
//
// # Commits
//
// The state is a list of parts, and a commit writes only those that have changed:
//
//  1. It writes the new chunks, which never change afterwards.
//  2. It replaces the head, which names the chunks, if the head's resourceVersion is as it last saw it.
//  3. It deletes the chunks that the new head does not name.
//
// A crash at any point leaves the old state or the new one. Parts that have just changed go into the head itself,
// so most commits are a single write. A new leader rewrites the head before it sends anything, which fences the
// former one. No chunk's name is used twice, so a former leader that wakes up late can harm nothing.
//
// A leader has the whole state in memory, and writes again whatever someone deletes. If it finds chunks without a head,
// it salvages what it can, records the loss in the manifest, and keeps each chunk as NAME-leftover for good.
//
// # The stored format
//
// The Secrets have the type jobherald/state. The head, INSTANCE-state, has these keys:
//
//	format      the number of the format
//	manifest    JSON: the writer, a sequence number, the time, the number of shards ("sheets"), and the parts in order
//	checksum    the manifest's SHA-256
//	SHA256      one for each part that has no chunks: that part
//
// A chunk, INSTANCE-state-RANDOM, has up to 768 KiB of one part under the key gzip. Each part is gzipped JSON:
//
//   - The first has the scope and the cursors. Under "outdated" it marks the records that no longer count: for each shard,
//     numbered from 1, a bitmap in base64 with a bit for each record in the order of its JSON, the lowest bit first.
//   - The shards follow. Each has records of one kind that the rules remember. A change in a large shard only marks
//     the record, and puts its new value in a new shard. So a commit costs what has changed, however many Jobs are in flight.
//   - The rest are the dispatcher's pages, which the ledger does not read.
//
// Format 1 has no shards, and keeps its records in the first part. Format 2 keeps Slack's alerts with its threads.
// Format 3 keeps a set of alerts for each sink. Format 4 has one set, in the shards, and a log for each sink.
// Every release opens all earlier formats, and refuses later ones.
package ledger
