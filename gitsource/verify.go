package gitsource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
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
	keys, err := s.trustedKeys()
	if keys == nil || err != nil {
		return "", cmp.Or(err, errors.New("no trusted keys were given"))
	}
	_, unknown := s.commitNamed(sha)
	o, err := s.object(plumbing.NewHash(sha))
	if err := cmp.Or(unknown, err); err != nil {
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

func (s *Source) trustedKeys() (*keyring, error) {
	s.keysMu.Lock()
	defer s.keysMu.Unlock()
	err := reread("trusted keys file", s.options.TrustedKeysFile, &s.keysFile, func(content []byte) (err error) {
		s.keys, err = parseKeyring(content)
		return err
	})
	return s.keys, err
}

// maxSignedHeaders leaves room for the signed tags of a large merge. See decodeCommit for why there is a limit.
const maxSignedHeaders = 64 << 10

// splitSignature returns a commit's signature, and what that covers: all its other bytes, as they are stored.
func splitSignature(data []byte) (payload io.Reader, signature string, err error) {
	headers, _, _ := bytes.Cut(data, []byte("\n\n"))
	if len(headers) > maxSignedHeaders {
		return nil, "", fmt.Errorf("its headers are larger than %d KiB", maxSignedHeaders>>10)
	}
	// No signature covers its own place. Moved up, it would still match, and hide the parents or the author below it.
	if !bytes.Contains(leadingHeaders.Find(data), []byte("\ncommitter ")) {
		return nil, "", errors.New("its headers are out of order")
	}
	c, err := parseCommit(data)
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
	identity := cmp.Or(entity.PrimaryIdentity(), &openpgp.Identity{})
	return signerName(identity.Name, fmt.Sprintf("%X", entity.PrimaryKey.Fingerprint)), nil
}

func signerName(owner, fingerprint string) string {
	if owner == "" {
		return fingerprint
	}
	return owner + " (" + fingerprint + ")"
}

// keyring is the content of a trusted keys file.
type keyring struct {
	ssh []sshSigner
	pgp openpgp.EntityList
}

// sshSigner is a line of allowed_signers, as ssh-keygen(1) describes it, or of authorized_keys.
type sshSigner struct {
	owner                   string
	public                  []byte
	notForGit               bool
	validAfter, validBefore time.Time
}

// fault says why the key may not sign a commit now, or nothing if it may.
func (s sshSigner) fault(now time.Time) string {
	switch {
	case s.notForGit:
		return "is trusted only for other namespaces"
	case now.Before(s.validAfter):
		return "is not valid yet"
	case !s.validBefore.IsZero() && now.After(s.validBefore):
		return "has expired"
	}
	return ""
}

const (
	pgpBegin = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	pgpEnd   = "-----END PGP PUBLIC KEY BLOCK-----"
)

// parseKeyring refuses a line that it cannot read, so that no key or restriction is lost in silence.
func parseKeyring(content []byte) (*keyring, error) {
	k := &keyring{}
	var block []string
	for i, line := range strings.Split(string(content), "\n") {
		var err error
		switch line = strings.TrimSpace(line); {
		case line == pgpEnd:
			err, block = k.addPGP(strings.Join(append(block, line), "\n")), nil
		case line == pgpBegin || block != nil:
			block = append(block, line)
		case strings.Contains(line, "PRIVATE KEY"):
			err = errors.New("this is a private key; give the public one")
		case line != "" && line[0] != '#':
			err = k.addSSH(line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if block != nil {
		return nil, errors.New("an OpenPGP key has no END line")
	} else if len(k.ssh)+len(k.pgp) == 0 {
		return nil, errors.New("it holds no key")
	}
	return k, nil
}

func (k *keyring) addPGP(armored string) error {
	entities, err := openpgp.ReadArmoredKeyRing(strings.NewReader(armored))
	if err != nil {
		return fmt.Errorf("the OpenPGP key that ends here is unreadable: %w", err)
	}
	k.pgp = append(k.pgp, entities...)
	return nil
}

var (
	firstField = regexp.MustCompile(`^("[^"]*"|\S+)\s+(.*)$`)
	// authorizedStart matches how an authorized_keys line starts: with the key's type, or an option.
	authorizedStart = regexp.MustCompile(`^((ssh-(rsa|dss|ed25519)|(sk-)?ecdsa-sha2-\S+|sk-ssh-\S+)\s|[a-zA-Z-]+="|(cert-authority|restrict|no-[a-zA-Z0-9-]+)[,\s])`)
)

func (k *keyring) addSSH(line string) error {
	var principals string
	if fields := firstField.FindStringSubmatch(line); fields != nil && !authorizedStart.MatchString(line) {
		principals, line = strings.Trim(fields[1], `"`), fields[2]
	}
	public, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return errors.New("this is neither an SSH public key nor the start of an OpenPGP one")
	}
	signer := sshSigner{owner: cmp.Or(principals, comment), public: public.Marshal()}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		switch value = strings.Trim(value, `"`); strings.ToLower(name) {
		case "cert-authority":
			err = errors.New("certificate authorities are not supported; list the signers' own keys")
		case "namespaces":
			signer.notForGit = !matchesPatterns(value, signatureNamespace)
		case "valid-after":
			signer.validAfter, err = parseKeyTime(value)
		case "valid-before", "expiry-time":
			signer.validBefore, err = parseKeyTime(value)
		default:
			if principals != "" { // the other options of authorized_keys are about logging in
				err = fmt.Errorf("unknown option %q", name)
			}
		}
		if err != nil {
			return err
		}
	}
	k.ssh = append(k.ssh, signer)
	return nil
}

// matchesPatterns follows OpenSSH: some pattern must match, and none that starts with "!".
func matchesPatterns(list, text string) (matched bool) {
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if match, _ := path.Match(pattern, text); match && negated {
			return false
		} else if match {
			matched = true
		}
	}
	return matched
}

func parseKeyTime(text string) (time.Time, error) {
	const layout = "20060102150405"
	digits, isUTC := strings.CutSuffix(text, "Z")
	zone := time.Local
	if isUTC {
		zone = time.UTC
	}
	if n := len(digits); n == 8 || n == 12 || n == 14 {
		if t, err := time.ParseInLocation(layout[:n], digits, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time of the form YYYYMMDD[HHMM[SS]][Z]", text)
}
