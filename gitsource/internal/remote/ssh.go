package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/reread"
)

// sshTransport runs git-upload-pack in a new session for each conversation, on a kept connection.
type sshTransport struct {
	config Config
	dialer dialer
	key    *reread.File[*sshKey]
	hosts  *reread.File[*knownhosts.HostKeyDB]

	client      *ssh.Client
	clientKey   *sshKey
	clientHosts *knownhosts.HostKeyDB

	session *sshSession
}

// sshKey is compared by address, to tell when the file has changed.
type sshKey struct{ ssh.Signer }

type sshSession struct {
	*ssh.Session
	stdin     io.WriteCloser
	stdout    io.Reader
	complaint chan string // the start of stderr, once that has ended
	unwatch   func() bool
}

func newSSH(config Config, proxy *url.URL) (transport, error) {
	if config.SSHKeyFile == "" {
		return nil, errors.New("an SSH URL needs a private key file")
	}
	hostsFile := config.KnownHostsFile
	if hostsFile == "" {
		home, _ := os.UserHomeDir() // without one, the error below names a path that is not there
		hostsFile = filepath.Join(home, ".ssh", "known_hosts")
	}
	t := &sshTransport{
		config: config,
		dialer: dialer{proxy, trustedRoots(config.CAFile)},
		key:    reread.New("SSH key", config.SSHKeyFile, parseKey),
		hosts:  reread.New("known hosts file", hostsFile, func([]byte) (*knownhosts.HostKeyDB, error) { return knownhosts.NewDB(hostsFile) }),
	}
	_, _, err := t.credentials()
	return t, err
}

func parseKey(pem []byte) (*sshKey, error) {
	signer, err := ssh.ParsePrivateKey(pem)
	if locked := new(ssh.PassphraseMissingError); errors.As(err, &locked) {
		return nil, errors.New("it has a passphrase; use a key without one")
	} else if err != nil {
		return nil, fmt.Errorf("it is not a private key: %w", err)
	}
	return &sshKey{signer}, nil
}

func (t *sshTransport) credentials() (*sshKey, *knownhosts.HostKeyDB, error) {
	key, err := t.key.Get()
	if err != nil {
		return nil, nil, err
	}
	hosts, err := t.hosts.Get()
	return key, hosts, err
}

func (t *sshTransport) open(c *Conversation) (io.Reader, error) {
	key, hosts, err := t.credentials()
	if err != nil {
		return nil, err
	}
	// A kept connection may have been closed by the server since, which is no failure.
	if t.client == nil || key != t.clientKey || hosts != t.clientHosts || t.start(c.ctx) != nil {
		t.close()
		if t.client, err = t.connect(c, key, hosts); err != nil {
			return nil, err
		}
		t.clientKey, t.clientHosts = key, hosts
		if err := t.start(c.ctx); err != nil {
			return nil, err
		}
	}
	return t.session.stdout, nil
}

// closeWhenDone is the only way to interrupt the ssh package, which takes no context.
func closeWhenDone(ctx context.Context, c io.Closer) (unwatch func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

func (t *sshTransport) connect(c *Conversation, key *sshKey, hosts *knownhosts.HostKeyDB) (*ssh.Client, error) {
	u := t.config.Address.url
	address := net.JoinHostPort(u.Hostname(), port(u))
	conn, err := t.dialer.dial(c, address)
	if err != nil {
		return nil, err
	}
	defer closeWhenDone(c.ctx, conn)()
	user := cmp.Or(u.User.Username(), t.config.Username, "git")
	secured, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User:            user,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(key.Signer)},
		HostKeyCallback: hosts.HostKeyCallback(),
		// Otherwise the server may pick a kind of key that the file does not list.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(address),
	})
	switch {
	case err == nil:
		return ssh.NewClient(secured, channels, requests), nil
	case knownhosts.IsHostUnknown(err):
		return nil, fmt.Errorf("%w: the known hosts file has no key for %s", ErrDenied, knownhosts.Normalize(address))
	case knownhosts.IsHostKeyChanged(err), strings.Contains(err.Error(), "no common algorithm for host key"), strings.Contains(err.Error(), "revoked"):
		return nil, fmt.Errorf("%w: the host key of %s is not one that the known hosts file accepts", ErrDenied, knownhosts.Normalize(address))
	case strings.Contains(err.Error(), "unable to authenticate"):
		return nil, fmt.Errorf("%w: the server does not accept the key %s for the user %s", ErrDenied, ssh.FingerprintSHA256(key.PublicKey()), user)
	}
	return nil, err
}

func (t *sshTransport) start(ctx context.Context) (err error) {
	s := &sshSession{complaint: make(chan string, 1), unwatch: closeWhenDone(ctx, t.client)}
	defer func() {
		if err != nil {
			s.unwatch()
		}
	}()
	if s.Session, err = t.client.NewSession(); err != nil {
		return err
	}
	// The pipes fail only on a session that has started. A server that drops the variable speaks version 0.
	s.stdin, _ = s.StdinPipe()
	s.stdout, _ = s.StdoutPipe()
	stderr, _ := s.StderrPipe()
	if _, err := s.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{"GIT_PROTOCOL", "version=2"})); err != nil {
		return err
	}
	if err := s.Start("git-upload-pack " + shellQuote(t.config.Address.url.Path)); err != nil {
		return err
	}
	go func() {
		text, _ := io.ReadAll(io.LimitReader(stderr, 4<<10))
		_, _ = io.Copy(io.Discard, stderr)
		s.complaint <- string(bytes.TrimSpace(text))
	}()
	t.session = s
	return nil
}

func shellQuote(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

func (t *sshTransport) send(_ *Conversation, request []byte) (io.Reader, error) {
	_, err := t.session.stdin.Write(request)
	return t.session.stdout, cutOff(err)
}

func (t *sshTransport) end(c *Conversation, err error) error {
	defer c.wait()()
	if s := t.session; s != nil {
		t.session = nil
		if errors.Is(err, errCutOff) {
			if complaint := <-s.complaint; complaint != "" {
				err = refusal(complaint)
			}
		}
		_, _ = io.WriteString(s.stdin, flush) // says goodbye, if the server still listens
		_ = s.Close()
		s.unwatch()
	}
	if err != nil {
		t.close()
	}
	return err
}

func (t *sshTransport) close() {
	if t.client != nil {
		_ = t.client.Close() // nothing is in flight
		t.client = nil
	}
}
