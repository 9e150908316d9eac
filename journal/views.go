package journal

import (
	"errors"
	"fmt"
	"strconv"
)

// ResetViews deletes every view, and records that those written from now on have
// the given version, which must be above 0. It does both atomically, and leaves the
// events alone. From then on the journal has format 2, so that a release which knows
// nothing of versions refuses it. A failure stops the journal, as that of an Append does.
func (j *Journal) ResetViews(version int) error {
	if version < 1 {
		return fmt.Errorf("the version of views is %d, and must be above 0", version)
	}
	return j.write(func(w *write, last Link) (Link, error) {
		return last, errors.Join(
			w.put([]byte(formatKey), []byte(strconv.Itoa(versionedFormat))),
			w.put([]byte(viewsVersionKey), []byte(strconv.Itoa(version))),
			w.held.DeleteRange([]byte(viewPrefix), after(viewPrefix), nil),
		)
	})
}

// ViewsVersion returns the version that [Journal.ResetViews] was last given, or 0 if it was never called.
func (s *Snapshot) ViewsVersion() (int, error) {
	text, found, err := get(s.store, viewsVersionKey)
	if !found {
		return 0, err
	}
	version, err := strconv.Atoi(string(text))
	if err != nil || version < 1 {
		return 0, fmt.Errorf("%w: the version of its views is given as %q", ErrCorrupt, text)
	}
	return version, nil
}

// CheckViews returns an error that matches ErrNewerFormat if the version of the views is above newest.
func (s *Snapshot) CheckViews(newest int) error {
	version, err := s.ViewsVersion()
	if version > newest {
		return fmt.Errorf("%w: its views have version %d, and this release reads up to %d; upgrade to open it", ErrNewerFormat, version, newest)
	}
	return err
}
