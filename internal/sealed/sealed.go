// Package sealed is the format of a secret that is kept in Git. It does no I/O.
//
// A sealed value is the base64 of an age file (https://age-encryption.org). Its plaintext is the
// project's name, a newline, and the value. The name keeps one project from having the
// operator open what was sealed for another.
//
// No error from this package quotes a key or any plaintext.
package sealed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
)

// The reasons why a value cannot be opened.
var (
	ErrMalformed    = errors.New("it is not the base64 of a whole age file")
	ErrNoKey        = errors.New("it was sealed to none of the operator's keys")
	ErrOtherProject = errors.New("it was not sealed for this project")
)

var errRecipient = errors.New("it is not an age public key, which starts with age1")

// Seal encrypts a project's value, so that the key of any one recipient opens it.
func Seal(recipients []string, project string, value []byte) (string, error) {
	parsed, err := age.ParseRecipients(strings.NewReader(strings.Join(recipients, "\n")))
	if err != nil {
		return "", errRecipient
	}
	var file bytes.Buffer
	w, err := age.Encrypt(&file, parsed...)
	if err != nil {
		return "", fmt.Errorf("encrypt: %w", err)
	}
	_, err = w.Write(append([]byte(project+"\n"), value...))
	if err := errors.Join(err, w.Close()); err != nil {
		return "", fmt.Errorf("encrypt: %w", err)
	}
	return base64.StdEncoding.EncodeToString(file.Bytes()), nil
}

// CheckRecipient returns an error unless text is one age public key.
func CheckRecipient(text string) error {
	if parsed, err := age.ParseRecipients(strings.NewReader(text)); err != nil || len(parsed) != 1 {
		return errRecipient
	}
	return nil
}

// Check returns ErrMalformed unless text has the form of a sealed value. It needs no key.
func Check(text string) error {
	if _, err := age.ExtractHeader(decode(text)); err != nil {
		return ErrMalformed
	}
	return nil
}

// decode ignores white space, which base64 tools and YAML add to a long value.
func decode(text string) io.Reader {
	return base64.NewDecoder(base64.StdEncoding, strings.NewReader(strings.Join(strings.Fields(text), "")))
}

// Keys are the private keys that open values.
type Keys struct{ identities []age.Identity }

// ParseKeys reads a key file as age-keygen writes it. It may hold several keys, one on each line.
func ParseKeys(file []byte) (Keys, error) {
	identities, err := age.ParseIdentities(bytes.NewReader(file))
	if err != nil {
		return Keys{}, errors.New("it must hold age private keys (AGE-SECRET-KEY-…), one on each line, and otherwise only # comments")
	}
	return Keys{identities}, nil
}

// Open returns the value that text holds, if it was sealed for the project.
func (k Keys) Open(project, text string) ([]byte, error) {
	r, err := age.Decrypt(decode(text), k.identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, ErrNoKey
	}
	if err != nil {
		return nil, ErrMalformed
	}
	plaintext, err := io.ReadAll(r)
	if err != nil {
		return nil, ErrMalformed
	}
	value, ok := bytes.CutPrefix(plaintext, []byte(project+"\n"))
	if !ok {
		return nil, ErrOtherProject
	}
	return value, nil
}
