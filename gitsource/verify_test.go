package gitsource

import (
	"os"
	"strings"
	"testing"
)

func (r *repo) signedCommit(config ...string) string {
	r.t.Helper()
	var args []string
	for _, setting := range config {
		args = append(args, "-c", setting)
	}
	return r.git(append(args, "commit-tree", "-S", "-m", "Deploy", emptyTree.String())...)
}

// rewrite stores a copy of a commit with some of its text replaced.
func (r *repo) rewrite(sha, old, replacement string) string {
	text := strings.Replace(r.git("cat-file", "commit", sha)+"\n", old, replacement, 1)
	return r.pipe(text, "hash-object", "-w", "-t", "commit", "--literally", "--stdin")
}

func TestVerifySSH(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	key, public := newSSHKey(t, "ed25519")
	_, other := newSSHKey(t, "ecdsa")
	fingerprint := strings.Fields(run(t, nil, "ssh-keygen", "-l", "-f", key))[1]
	signed := r.signedCommit("gpg.format=ssh", "user.signingKey="+key)
	keys := tempFile(t, public)
	s := open(t, Options{URL: r.dir, TrustedKeysFile: keys})

	for content, owner := range map[string]string{
		public: "role@example.com",
		"\uFEFF# Deployers\r\n\r\n" + other + strings.ReplaceAll(public, "\n", "\r\n"):       "role@example.com",
		`restrict,command="a b" ` + public:                                                   "role@example.com",
		"deployer@example.com " + public:                                                     "deployer@example.com",
		"no-reply@example.com " + public:                                                     "no-reply@example.com",
		`a@example.com,b@example.com namespaces="file,g*",valid-after="20200101Z" ` + public: "a@example.com,b@example.com",
		`old valid-before="20200101" ` + public + "new " + public:                            "new",
	} {
		writeFile(t, keys, content)
		signer, err := s.Verify(signed)
		must(t, err)
		wantEqual(t, signer, owner+" ("+fingerprint+")")
	}
	for content, reason := range map[string]string{
		other:                             fingerprint + ", which is not trusted",
		`a namespaces="*,!git" ` + public: "other namespaces",
		`a valid-before="20200101120000" ` + public: "has expired",
		`a valid-after="299901011200Z" ` + public:   "not valid yet",
		`expiry-time="20200101",restrict ` + public: "has expired",
	} {
		writeFile(t, keys, content)
		_, err := s.Verify(signed)
		wantError(t, err, ErrUnverified, reason)
	}

	writeFile(t, keys, public)
	unsigned := r.git("commit-tree", "-m", "Deploy", emptyTree.String())
	forFiles := run(t, strings.NewReader(r.git("cat-file", "commit", unsigned)+"\n"), "ssh-keygen", "-Y", "sign", "-n", "file", "-f", key)
	for _, c := range []struct{ sha, reason string }{
		{unsigned, "not signed"},
		{r.rewrite(signed, "Deploy", "Delete"), "does not match"},
		{r.rewrite(signed, "\nauthor", "\nparent "+unsigned+"\nauthor"), "does not match"},
		{r.rewrite(signed, "\ngpgsig", "\nextra header\ngpgsig"), "does not match"},
		{r.rewrite(unsigned, "\n\n", "\ngpgsig "+strings.ReplaceAll(forFiles, "\n", "\n ")+"\n\n"), "does not match"},
		{r.rewrite(signed, "\nauthor", "\ngpgsig-sha256 hides the rest\nauthor"), "out of order"},
		{r.rewrite(signed, "\n\n", "\ngpgsig -----BEGIN SSH SIGNATURE-----\n\n"), "more than one"},
		{r.rewrite(signed, "\n\n", strings.Repeat("\n ", maxSignedHeaders)+"\n\n"), "larger than 64 KiB"},
		{r.rewrite(signed, "U1NI", "AAAA"), "malformed"},
		{r.rewrite(signed, "SSH SIGNATURE", "SIGNED MESSAGE"), "neither"},
	} {
		_, err := s.Verify(c.sha)
		wantError(t, err, ErrUnverified, c.reason)
	}
}

func TestVerifyOpenPGP(t *testing.T) {
	// Not t.TempDir: the agent's socket needs a short path.
	home, err := os.MkdirTemp("", "gpg")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	t.Setenv("GNUPGHOME", home)
	run(t, nil, "gpgconf", "--launch", "gpg-agent")
	t.Cleanup(func() { run(t, nil, "gpgconf", "--kill", "gpg-agent") })
	newKey := func(owner string) string {
		run(t, nil, "gpg", "--batch", "--passphrase", "", "--quick-generate-key", owner, "ed25519", "sign", "never")
		return run(t, nil, "gpg", "--armor", "--export", owner) + "\n"
	}
	first, second := newKey("First <first@example.com>"), newKey("Second <second@example.com>")
	_, sshPublic := newSSHKey(t, "ed25519")

	r := newRepo(t)
	signed := r.signedCommit("user.signingKey=second@example.com")
	keys := tempFile(t, first+sshPublic+strings.ReplaceAll(second, "\n", "\r\n"))
	s := open(t, Options{URL: r.dir, TrustedKeysFile: keys})
	signer, err := s.Verify(signed)
	must(t, err)
	fingerprint := r.git("log", "-1", "--format=%GF", signed)
	wantEqual(t, signer, "Second <second@example.com> ("+fingerprint+")")

	_, err = s.Verify(r.rewrite(signed, "Deploy", "Delete"))
	wantError(t, err, ErrUnverified, "not good")
	writeFile(t, keys, first)
	_, err = s.Verify(signed)
	wantError(t, err, ErrUnverified, "not trusted")

	revocation := strings.Replace(readFile(t, home+"/openpgp-revocs.d/"+fingerprint+".rev"), ":-----BEGIN", "-----BEGIN", 1)
	run(t, strings.NewReader(revocation), "gpg", "--batch", "--import")
	writeFile(t, keys, run(t, nil, "gpg", "--armor", "--export"))
	_, err = s.Verify(signed)
	wantError(t, err, ErrUnverified, "revoked")
}

func TestFaultyTrustedKeysAreRefusedByLine(t *testing.T) {
	t.Parallel()
	key, public := newSSHKey(t, "ed25519")
	for content, want := range map[string]string{
		"# none yet\n":                       "holds no key",
		public + public[:30]:                 "line 2: this is neither",
		readFile(t, key):                     "line 1: this is a private key",
		"* cert-authority " + public:         "certificate authorities",
		`a valid-before="soon" ` + public:    `"soon" is not a time`,
		`a valid-befor="20200101" ` + public: `unknown option "valid-befor"`,
		pgpBegin + "\n\nAAAA\n":              "no END line",
		pgpBegin + "\n\nAAAA\n" + pgpEnd:     "line 4: the OpenPGP key",
	} {
		_, err := parseKeyring([]byte(content))
		wantError(t, err, nil, want)
	}
}
