package journal

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// To Pebble, damage at the end of its log looks like a crash, and the events there are dropped
// in silence. So the sequence of the last synced event is also noted in a file of its own. The
// note is written after the sync and is not synced itself: it may be behind, and is never ahead.
const (
	noteName = "last-event"
	noteSize = sequenceSize + crc32.Size
)

// Lost returns how many synced events [Open] found to be missing from the end of the journal.
// Their sequences will be used again, so it returns 0 once an event has been appended.
func (j *Journal) Lost() uint64 { return j.lost.Load() }

func encodeNote(sequence uint64) []byte {
	note := binary.BigEndian.AppendUint64(nil, sequence)
	return binary.BigEndian.AppendUint32(note, crc32.ChecksumIEEE(note))
}

func (j *Journal) notePath() string { return j.disk.PathJoin(j.dir, noteName) }

// readNote returns the noted sequence, or 0 if there is no sound note.
func (j *Journal) readNote() uint64 {
	file, err := j.disk.Open(j.notePath())
	if err != nil {
		return 0
	}
	defer file.Close()
	note := make([]byte, noteSize)
	_, _ = io.ReadFull(file, note) // a short note fails its checksum
	if sequence := binary.BigEndian.Uint64(note); string(note) == string(encodeNote(sequence)) {
		return sequence
	}
	return 0
}

// writeNote goes past the disk's guard, and ignores a failure: the events are safe without it.
func (j *Journal) writeNote(sequence uint64) {
	if j.note == nil {
		note, err := j.disk.OpenReadWrite(j.notePath(), vfs.WriteCategoryUnspecified)
		if err != nil {
			return
		}
		j.note = note
	}
	_, _ = j.note.WriteAt(encodeNote(sequence), 0)
}
