// Package journal stores an append-only, hash-chained list of events, together
// with views: keys and values that the caller derives from those events, so that
// a restart need not replay them. It does not know what either means.
//
// [Journal.Append] writes events and views atomically and returns once they are
// on disk, holding little of a large batch in memory meanwhile. [Journal.Read]
// shows only what such a call has made durable.
//
// # Versions of views
//
// A caller that changes what it derives from events calls [Journal.ResetViews] with a
// new version, and writes its views afresh. [Snapshot.ViewsVersion] says whether it must.
//
// # The chain
//
// An event's body is its compact JSON form without the hash:
//
//	{"sequence":1,"time":"2026-01-05T10:00:00Z","type":"applied","actor":{},"data":{}}
//
// Sequences start at 1 and have no gaps. An event's hash is the lower-case hex
// SHA-256 of the previous event's hash, as text, followed by the body; the first
// event has no previous hash. A line of [Snapshot.Export] is the body, byte for
// byte, with a last member "hash" added, so an export can be checked without this
// package. The chain shows damage and careless edits. It has no secret: to notice
// a journal that was rewritten whole, keep a recent hash somewhere else.
//
// # Pruning
//
// [Journal.Prune] deletes the oldest events, and keeps in their place a base: whatever the
// caller needs to carry on without them. It adds an event that holds the hash of the base and
// of the last deleted event, so the rest of the chain can still be checked. Sequences go on as
// they were. [Snapshot.Archive] copies the events first, and [VerifyArchive] checks such a copy.
//
// # The store
//
// A journal is a Pebble database, pinned to Pebble's FormatWALSyncChunks, the first
// that tells a damaged log from one that a crash cut short. Its keys are:
//
//	b<part>            the base, in parts of 64 KiB, from part 0
//	e<sequence>        the hash (64 hex digits), then the body
//	e<sequence><part>  more of the same, from part 1, after each value of exactly 64 KiB
//	mformat            the format, in decimal; a higher one is refused
//	mhead              the last event's sequence, then its hash
//	mpruned            the key of the event that recorded the last pruning; only in format 2
//	mrestoring         present while a restore is unfinished
//	mviews             the version of the views, in decimal; only in format 2
//	v<key>             a view's value
//
// A sequence is stored as 8 bytes and a part as 4, big-endian. A journal has
// format 1 until its views are given a version or it is pruned, and format 2 from then on.
//
// # The backup
//
// A backup is the line "sorsa journal backup N", where N is the store's format, then
// every entry but mformat, in key order (key and value each preceded by its
// length as an unsigned varint), then a zero byte, then the SHA-256 of all that came before.
//
// # Failure
//
// The first write that fails, or the first damage that a read meets, stops the
// journal: nothing more is written, as if the machine had lost power there, and
// every Append from then on returns that cause. Reads go on where they can. A
// batch whose Append failed is found whole or not at all by the next [Open].
//
// If a journal was not closed, and its newest log is then deleted, shortened, or altered in
// its last 32 KiB or so, it opens as an earlier, consistent journal. [Journal.Lost] counts
// the events that went, from a note in the file "last-event". The note is not synced, so after
// a power failure it can miss the last half minute or so, and a loss there cannot be seen.
package journal
