package gitsource

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"
)

func parseKey(pem []byte) (*ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("it has a passphrase; use a key without one")
	} else if err != nil {
		return nil, fmt.Errorf("it is not a private key: %w", err)
	}
	return &signer, nil
}

func knownHosts(path string) func() (*knownhosts.HostKeyDB, error) {
	home, _ := os.UserHomeDir() // without one, the error names a path that is not there
	path = cmp.Or(path, filepath.Join(home, ".ssh", "known_hosts"))
	return reread("known hosts file", path, func([]byte) (*knownhosts.HostKeyDB, error) { return knownhosts.NewDB(path) })
}

// overSSH runs git-upload-pack on the kept connection, and hands the refs to work. go-git reads and writes the
// messages. Its own SSH transport would log in again for every poll, ignore the context meanwhile, and read ~/.ssh/config.
func (c *conversation) overSSH(work func(*packp.AdvRefs, error) error) error {
	session, unwatch, err := c.newSession()
	if err != nil {
		return err
	}
	defer unwatch()
	defer session.Close()
	stdin, _ := session.StdinPipe() // the pipes fail only on a session that has started
	stdout, _ := session.StdoutPipe()
	stderr, _ := session.StderrPipe()
	path := c.url.Path
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if err := session.Start("git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'"); err != nil {
		return err
	}
	answers := bufio.NewReader(watchedReader{stdout, c})
	c.uploadPack = func(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
		err := cmp.Or(request.UploadRequest.Encode(stdin), request.UploadHaves.Encode(stdin, false), pktline.NewEncoder(stdin).EncodeString("done\n"))
		response := packp.NewUploadPackResponse(request)
		return response, cmp.Or(response.Decode(io.NopCloser(answers)), err)
	}
	refs := packp.NewAdvRefs()
	err = work(refs, refs.Decode(answers))
	_, _ = stdin.Write(pktline.FlushPkt) // says goodbye, if the server still listens
	if errors.Is(err, errCutOff) {
		if message, _ := io.ReadAll(io.LimitReader(watchedReader{stderr, c}, 4<<10)); len(bytes.TrimSpace(message)) > 0 {
			return refusal(string(message))
		}
	}
	return err
}

// newSession connects if there is no kept connection, or if the server has closed it since the last poll.
func (c *conversation) newSession() (session *ssh.Session, unwatch func() bool, err error) {
	if c.ssh != nil {
		unwatch = closeWhenDone(c.ctx, c.ssh)
		if session, err = c.ssh.NewSession(); err == nil {
			return session, unwatch, nil
		}
		c.close()
	}
	if c.ssh, err = c.logIn(); err == nil {
		unwatch = closeWhenDone(c.ctx, c.ssh)
		session, err = c.ssh.NewSession()
	}
	return session, unwatch, err
}

// closeWhenDone is the only way to interrupt the ssh package, which takes no context.
func closeWhenDone(ctx context.Context, c io.Closer) (unwatch func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

func (c *conversation) logIn() (*ssh.Client, error) {
	address, user, key := net.JoinHostPort(c.url.Hostname(), port(c.url)), cmp.Or(c.url.User.Username(), c.Username, "git"), *c.trust.key
	conn, err := c.dial(address)
	if err != nil {
		return nil, err
	}
	defer closeWhenDone(c.ctx, conn)()
	secured, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User:              user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyCallback:   c.trust.hosts.HostKeyCallback(),
		HostKeyAlgorithms: c.trust.hosts.HostKeyAlgorithms(address), // or the server may pick a kind of key that the file lacks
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

// dial connects directly, through SOCKS, or through an HTTP proxy's tunnel.
func (c *conversation) dial(address string) (net.Conn, error) {
	direct := &net.Dialer{}
	if c.proxy == nil {
		return direct.DialContext(c.ctx, "tcp", address)
	} else if socks, err := proxy.FromURL(c.proxy, direct); err == nil {
		return socks.(proxy.ContextDialer).DialContext(c.ctx, "tcp", address)
	}
	conn, err := direct.DialContext(c.ctx, "tcp", net.JoinHostPort(c.proxy.Hostname(), port(c.proxy)))
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	defer closeWhenDone(c.ctx, conn)()
	if c.proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: c.proxy.Hostname(), RootCAs: c.trust.roots, MinVersion: tls.VersionTLS12})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if c.proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+basic(c.proxy.User))
	}
	in := bufio.NewReader(conn)
	_ = request.Write(conn)                         // if it fails, so does the read
	response, err := http.ReadResponse(in, request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode == http.StatusOK {
		return bufferedConn{conn, in}, nil
	} else if _ = conn.Close(); err == nil {
		err = fmt.Errorf("it answered HTTP %s", response.Status)
	}
	return nil, fmt.Errorf("proxy: %w", err)
}

// bufferedConn keeps what the SSH server said while the proxy's answer was being read.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
