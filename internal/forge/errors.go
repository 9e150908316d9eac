package forge

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// Class says what a caller should do about a failure.
type Class int

// The classes of failure.
const (
	// Transient may pass: the network, the server, or a token that has yet to be replaced. Try again.
	Transient Class = iota
	// Throttled is a rate limit. Try again after the wait; until then no call leaves the process.
	Throttled
	// Refused says that the request itself is at fault, as when it names a commit that the forge does not have.
	Refused
	// Denied says that the token may not do this, or that the repository is not found. It is an outage
	// that says nothing about the request: a login lock, an expired single sign-on or a rename looks the same.
	Denied
)

// ErrMoved means that a pull request has a newer head than the one that was listed.
var ErrMoved = errors.New("the pull request has moved")

// Error is a failed call. Its text is one line, and holds no credential.
type Error struct {
	Class Class
	// Wait is how long a Throttled caller must wait.
	Wait time.Duration
	// Code is the HTTP status, or 0 if there was no answer.
	Code    int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Classify returns the class of a failure, and the wait if it is Throttled.
func Classify(err error) (Class, time.Duration) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class, e.Wait
	}
	return Transient, 0
}

// answered reports whether the forge answered a call with an HTTP status.
func answered(err error, code int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// answeredWith is like answered, and also looks for some text in the forge's message.
func answeredWith(err error, code int, text string) bool {
	return answered(err, code) && strings.Contains(err.Error(), text)
}

// failed names the operation, and drops the wrapping that net/http and the SDKs add.
func failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{Message: phrase.OneLine(web.Cause(err).Error(), messageLimit)}
	}
	return fmt.Errorf("%s: %w", operation, e)
}
