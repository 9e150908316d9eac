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
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/utils/ioutil"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"
)

// overHTTP asks for the refs through go-git's HTTP transport, and hands the outcome to work.
func (c *conversation) overHTTP(work func(*packp.AdvRefs, error) error) error {
	if c.http == nil {
		// HTTP/1.1 only: there, cancelling a stalled request also closes its connection.
		c.http = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     &tls.Config{RootCAs: c.roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: 2 * c.Timeout, // a dial outlives the request that started it
			IdleConnTimeout:     5 * time.Minute,
		}
		if c.proxy != nil {
			c.http.Proxy = http.ProxyURL(c.proxy)
		}
	}
	user, bearer := c.url.User, ""
	if c.conceal(user); c.Token != nil {
		token, err := c.Token(c.ctx)
		if err != nil {
			return fmt.Errorf("get the token: %w", err)
		} else if token = strings.TrimSpace(token); token != "" {
			user, bearer = url.UserPassword(cmp.Or(c.Username, user.Username(), "x-access-token"), token), "Bearer "+token
			c.conceal(user)
		}
	}
	// A token goes as a password, and if that is refused as a bearer token. Once a form has worked, only that one is sent.
	if bearer != "" && c.accepted.Load() == bearer {
		c.authorization = bearer
	} else if user != nil {
		c.authorization = "Basic " + basic(user)
	}
	// go-git gets no credentials, and so cannot put them in an error or pass them on.
	endpoint := &transport.Endpoint{Protocol: c.url.Scheme, Host: c.url.Host, Path: strings.TrimRight(c.url.EscapedPath(), "/")}
	session, err := githttp.NewClient(&http.Client{Transport: c}).NewUploadPackSession(endpoint, nil)
	if err != nil {
		return err
	}
	c.uploadPack = session.UploadPack
	refs, err := session.AdvertisedReferencesContext(c.ctx)
	if errors.Is(err, ErrDenied) && bearer != "" && c.accepted.Load() != c.authorization {
		c.authorization = bearer
		if again, againErr := session.AdvertisedReferencesContext(c.ctx); !errors.Is(againErr, ErrDenied) {
			refs, err = again, againErr
		}
	}
	if err == nil && c.multiACK {
		err = refs.Capabilities.Set(capability.MultiACKDetailed)
	}
	return work(refs, err)
}

// RoundTrip carries go-git's HTTP requests, and each hop of their redirects.
func (c *conversation) RoundTrip(request *http.Request) (*http.Response, error) {
	c.watchdog.Reset(c.Timeout)
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "git/2.0 (sorsa)") // some servers serve the protocol only to "git/"
	request.Header.Set("Cache-Control", "no-cache")     // an old list of refs would look like a rewind
	request.Header["Idempotency-Key"] = nil             // not sent: it lets net/http repeat a POST if a kept connection was closed

	// The credentials go only to the server that the user named, or to that host over TLS.
	named, asked := c.url, request.URL
	upgraded := named.Scheme == "http" && asked.Scheme == "https" && asked.Port() == ""
	sameServer := strings.EqualFold(asked.Hostname(), named.Hostname()) && (port(asked) == port(named) || upgraded)
	if c.authorization != "" && sameServer {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return nil, err
	} else if err := checkResponse(response); err != nil {
		_ = response.Body.Close() // err matters more
		return nil, err
	}
	body := c.watched(response.Body)
	if request.Method == http.MethodGet && response.StatusCode == http.StatusOK {
		refs, err := io.ReadAll(body)
		if err != nil {
			return nil, err
		}
		c.accepted.Store(c.authorization)
		body, c.multiACK = bytes.NewReader(refs), bytes.Contains(refs[:min(len(refs), 4<<10)], []byte(capability.MultiACKDetailed))
	}
	response.Body = ioutil.NewReadCloser(body, response.Body)
	return response, nil
}

func port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443", "ssh": "22"}[u.Scheme])
}

// checkResponse lets through an answer in Git's protocol, and a redirect that may be followed.
func checkResponse(response *http.Response) error {
	code, request := response.StatusCode, response.Request
	status := fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))
	if request.Header.Get("Authorization") == "" && code/100 == 4 {
		status += ", to a request without credentials"
	}
	if code >= http.StatusBadRequest {
		status += reason(response)
	}
	retryAfter := response.Header.Get("Retry-After")
	switch target, _ := response.Location(); {
	case code == http.StatusTooManyRequests, code >= http.StatusForbidden && retryAfter != "":
		wait, _ := time.ParseDuration(retryAfter + "s")
		if date, err := http.ParseTime(retryAfter); err == nil {
			wait = time.Until(date)
		}
		return fmt.Errorf("%w: %s", ThrottledError{max(wait, 0)}, status)
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusNonAuthoritativeInfo: // 203 is Azure DevOps' sign-in page
		return fmt.Errorf("%w: %s", ErrDenied, status)
	case code == http.StatusNotFound, code == http.StatusGone:
		return fmt.Errorf("%w: %s", ErrNotFound, status)
	case code/100 == 3 && target != nil && request.Method == http.MethodGet:
		if request.URL.Scheme == "https" && target.Scheme != "https" {
			return errors.New("the server redirects from HTTPS to plain HTTP")
		}
	case code != http.StatusOK:
		return fmt.Errorf("the server answered %s", status)
	case !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-upload-pack-"):
		return errNotGit
	}
	return nil
}

// reason returns the plain text with which a forge explains a refusal, such as a token that has
// expired. A long one is left out whole, since half of a credential could not be concealed.
func reason(response *http.Response) string {
	const longest = 2 << 10
	text, err := io.ReadAll(io.LimitReader(response.Body, longest+1))
	if err != nil || len(text) > longest || len(bytes.TrimSpace(text)) == 0 || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return ""
	}
	return "; it says: " + string(text)
}

// overSSH runs git-upload-pack on the kept connection, and hands the refs to work. go-git reads and writes the
// messages. Its own SSH transport would log in again for every poll, ignore the context meanwhile, and read ~/.ssh/config.
func (c *conversation) overSSH(work func(*packp.AdvRefs, error) error) error {
	session, err := c.newSession()
	if err != nil {
		return err
	}
	defer closeWhenDone(c.ctx, c.ssh)()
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
	answers := bufio.NewReader(c.watched(stdout))
	c.uploadPack = func(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
		err := cmp.Or(request.UploadRequest.Encode(stdin), request.UploadHaves.Encode(stdin, false), pktline.NewEncoder(stdin).EncodeString("done\n"))
		response := packp.NewUploadPackResponse(request)
		return response, cmp.Or(response.Decode(io.NopCloser(answers)), err)
	}
	refs := packp.NewAdvRefs()
	err = work(refs, refs.Decode(answers))
	_, _ = stdin.Write(pktline.FlushPkt) // says goodbye, if the server still listens
	if errors.Is(err, errCutOff) {
		if message, _ := io.ReadAll(io.LimitReader(c.watched(stderr), 4<<10)); len(bytes.TrimSpace(message)) > 0 {
			return refusal(string(message))
		}
	}
	return err
}

// newSession connects if there is no kept connection, or if the server has closed it since the last poll.
func (c *conversation) newSession() (_ *ssh.Session, err error) {
	kept := c.ssh != nil
	if !kept {
		if c.ssh, err = c.logIn(); err != nil {
			return nil, err
		}
	}
	defer closeWhenDone(c.ctx, c.ssh)()
	session, err := c.ssh.NewSession()
	if err != nil && kept {
		c.close()
		return c.newSession()
	}
	return session, err
}

// closeWhenDone is the only way to interrupt the ssh package, which takes no context.
func closeWhenDone(ctx context.Context, c io.Closer) (unwatch func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

func (c *conversation) logIn() (*ssh.Client, error) {
	address, user := net.JoinHostPort(c.url.Hostname(), port(c.url)), cmp.Or(c.url.User.Username(), c.Username, "git")
	conn, err := c.dial(address)
	if err != nil {
		return nil, err
	}
	defer closeWhenDone(c.ctx, conn)()
	secured, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)}, // its defaults, and the two that those lack
		User:              user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(c.key)},
		HostKeyCallback:   c.hosts.HostKeyCallback(),
		HostKeyAlgorithms: c.hosts.HostKeyAlgorithms(address), // or the server may pick a kind of key that the file lacks
	})
	switch {
	case err == nil:
		return ssh.NewClient(secured, channels, requests), nil
	case knownhosts.IsHostUnknown(err):
		return nil, fmt.Errorf("%w: the known hosts file has no key for %s", ErrDenied, knownhosts.Normalize(address))
	case knownhosts.IsHostKeyChanged(err), strings.Contains(err.Error(), "no common algorithm for host key"), strings.Contains(err.Error(), "revoked"):
		return nil, fmt.Errorf("%w: the host key of %s is not one that the known hosts file accepts", ErrDenied, knownhosts.Normalize(address))
	case strings.Contains(err.Error(), "unable to authenticate"):
		return nil, fmt.Errorf("%w: the server does not accept the key %s for the user %s", ErrDenied, ssh.FingerprintSHA256(c.key.PublicKey()), user)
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
		conn = tls.Client(conn, &tls.Config{ServerName: c.proxy.Hostname(), RootCAs: c.roots, MinVersion: tls.VersionTLS12})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if c.proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+basic(c.proxy.User))
	}
	// One byte at a time, so that nothing of what the SSH server says next is taken.
	in := bufio.NewReader(readerFunc(func(p []byte) (int, error) { return conn.Read(p[:1]) }))
	_ = request.Write(conn)                         // if it fails, so does the read
	response, err := http.ReadResponse(in, request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode == http.StatusOK {
		return conn, nil
	} else if _ = conn.Close(); err == nil {
		err = fmt.Errorf("it answered HTTP %s", response.Status)
	}
	return nil, fmt.Errorf("proxy: %w", err)
}

// scpForm is [user@]host:path. As in Git, a slash before the colon makes it a local path.
var scpForm = regexp.MustCompile(`^(?:([^/]+)@)?(\[[^/\]]+\]|[^/:@]+):(.*)$`)

// bareCredentials is how a URL starts when it has a password but its scheme was left out.
var bareCredentials = regexp.MustCompile(`^[^/@]*:[^/]*@`)

// parseAddress understands what "git clone" does. It returns a local repository as a file URL with an absolute path.
func parseAddress(text string) (*url.URL, error) {
	if text == "" {
		return nil, errors.New("the repository's URL is empty")
	}
	if !strings.Contains(text, "://") {
		parts := scpForm.FindStringSubmatch(text)
		if parts == nil || filepath.VolumeName(text) != "" {
			return localAddress(text)
		} else if bareCredentials.MatchString(text) {
			return nil, fmt.Errorf("%s has credentials but no scheme; start it with https://", Redact(text))
		}
		return &url.URL{Scheme: "ssh", User: url.User(parts[1]), Host: parts[2], Path: parts[3]}, nil
	}
	u, err := url.Parse(text)
	// A "/" or "#" in a password can also make it parse as a host and a path.
	if err != nil || u.User == nil && u.Scheme != "file" && strings.Contains(text, "@") { // err would quote the credentials
		return nil, fmt.Errorf("%s is not a valid URL; percent-encode special characters in a password, and any @ in the path", Redact(text))
	}
	switch u.Scheme {
	case "file":
		return localAddress(filepath.FromSlash(u.Path))
	case "ssh", "git+ssh", "ssh+git":
		u.Scheme = "ssh"
		if strings.HasPrefix(u.Path, "/~") {
			u.Path = u.Path[1:]
		}
	}
	if u.Hostname() == "" {
		return nil, fmt.Errorf("%s names no host", Redact(text))
	}
	return u, nil
}

func localAddress(dir string) (*url.URL, error) {
	dir, err := filepath.Abs(dir)
	if filepath.Base(dir) == ".git" {
		dir = filepath.Dir(dir)
	}
	return &url.URL{Scheme: "file", Path: dir}, err
}

// Identity returns the same text for every spelling of one repository: its host and path, without
// scheme, user, port, ".git" or a last slash. For a local repository it is the absolute path.
func Identity(url string) string {
	u, err := parseAddress(url)
	if err != nil {
		return Redact(url)
	} else if u.Scheme == "file" {
		return u.Path
	}
	// Two web ports on one host are two servers, while an SSH port is only another way in.
	host := strings.ToLower(u.Hostname())
	if port := u.Port(); u.Scheme != "ssh" && port != "" && port != "80" && port != "443" {
		host = net.JoinHostPort(host, port)
	}
	return host + strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+u.Path), ".git"), "/")
}

// Redact returns a URL, even a malformed one, without whatever could be a credential.
func Redact(url string) string {
	scheme, rest, isURL := strings.Cut(url, "://")
	if !isURL {
		return bareCredentials.ReplaceAllString(url, "")
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 && scheme != "file" {
		// Over HTTP a token may stand alone as the user; over SSH the user is no secret.
		if !strings.Contains(scheme, "ssh") || strings.Contains(rest[:at], ":") {
			rest = rest[at+1:]
		}
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}
