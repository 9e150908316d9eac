package gitsource

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"
)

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
	}
	if len(k.ssh)+len(k.pgp) == 0 {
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
