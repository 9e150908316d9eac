package gitsource

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// signatureNamespace keeps an SSH signature made for another purpose from passing for a commit's.
const signatureNamespace = "git"

// Verify checks a commit's signature against the trusted keys, and names the signer and the key.
// If the commit is at fault, the error matches [ErrUnverified] and gives the reason.
//
// A key must be valid now, not merely at the commit's time, which its signer chooses.
func (s *Source) Verify(sha string) (signer string, err error) {
	if s.keys == nil {
		return "", errors.New("no trusted keys were given")
	}
	keys, err := s.keys()
	if err != nil {
		return "", err
	}
	c, err := s.commitNamed(sha)
	if err != nil {
		return "", err
	}
	o, err := s.object(c.Hash)
	if err != nil {
		return "", err
	}
	payload, signature, err := splitSignature(o.data)
	switch {
	case err != nil:
	case strings.Count(signature, "-----BEGIN ") > 1:
		err = errors.New("it has more than one signature")
	case signature == "":
		err = errors.New("it is not signed")
	case strings.HasPrefix(signature, "-----BEGIN SSH SIGNATURE-----"):
		signer, err = keys.verifySSH(payload, signature, time.Now())
	case strings.HasPrefix(signature, "-----BEGIN PGP SIGNATURE-----"):
		signer, err = keys.verifyPGP(payload, signature)
	default:
		err = errors.New("its signature is neither SSH nor OpenPGP")
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrUnverified, err)
	}
	return validText(signer), nil
}

// maxSignedHeaders leaves room for the signed tags of a large merge. See decodeCommit for why there is a limit.
const maxSignedHeaders = 64 << 10

// splitSignature returns a commit's signature, and what that covers: all its other bytes, as they are stored.
func splitSignature(data []byte) (payload io.Reader, signature string, err error) {
	headers, _ := splitCommit(data)
	if len(headers) > maxSignedHeaders {
		return nil, "", fmt.Errorf("its headers are larger than %d KiB", maxSignedHeaders>>10)
	}
	// No signature covers its own place. Moved up, it would still match, and hide the parents or the author below it.
	if !bytes.Contains(leadingHeaders(headers), []byte("\ncommitter ")) {
		return nil, "", errors.New("its headers are out of order")
	}
	c, err := parseCommit(plumbing.CommitObject, data)
	unsigned := &plumbing.MemoryObject{}
	if err == nil {
		err = c.EncodeWithoutSignature(unsigned)
	}
	if err != nil {
		return nil, "", err
	}
	payload, err = unsigned.Reader()
	return payload, c.PGPSignature, err
}

func (k *keyring) verifySSH(payload io.Reader, armored string, now time.Time) (string, error) {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return "", errors.New("its SSH signature is malformed")
	}
	fingerprint := ssh.FingerprintSHA256(signature.PublicKey)
	if sshsig.Verify(payload, signature, signature.PublicKey, signature.HashAlgorithm, signatureNamespace) != nil {
		return "", fmt.Errorf("its signature by the SSH key %s does not match its content", fingerprint)
	}
	fault := "is not trusted"
	for _, key := range k.ssh {
		if !bytes.Equal(key.public, signature.PublicKey.Marshal()) {
			continue
		}
		if fault = key.fault(now); fault == "" {
			return signerName(key.owner, fingerprint), nil
		}
	}
	return "", fmt.Errorf("it is signed by the SSH key %s, which %s", fingerprint, fault)
}

func (k *keyring) verifyPGP(payload io.Reader, armored string) (string, error) {
	entity, err := openpgp.CheckArmoredDetachedSignature(k.pgp, payload, strings.NewReader(armored), nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return "", errors.New("it is signed by an OpenPGP key that is not trusted")
	} else if err != nil {
		return "", fmt.Errorf("its OpenPGP signature is not good: %w", err)
	}
	var owner string
	if identity := entity.PrimaryIdentity(); identity != nil {
		owner = identity.Name
	}
	return signerName(owner, fmt.Sprintf("%X", entity.PrimaryKey.Fingerprint)), nil
}

func signerName(owner, fingerprint string) string {
	if owner == "" {
		return fingerprint
	}
	return owner + " (" + fingerprint + ")"
}
