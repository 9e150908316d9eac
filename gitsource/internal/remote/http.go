package remote

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/reread"
)

// httpTransport is Git's smart HTTP; see gitprotocol-http(5).
type httpTransport struct {
	config Config
	proxy  *url.URL
	roots  func() (*x509.CertPool, error)

	client      *http.Client
	clientRoots *x509.CertPool
	base        *url.URL // the repository, after redirects
	version2    bool     // learnt in the last conversation, which went well

	user *url.Userinfo
	body io.ReadCloser
}

func newHTTP(config Config, proxy *url.URL) (transport, error) {
	t := &httpTransport{config: config, proxy: proxy, roots: trustedRoots(config.CAFile)}
	_, err := t.roots()
	return t, err
}

// trustedRoots gives the system's authorities and those of a file. Nil means the system's alone.
func trustedRoots(path string) func() (*x509.CertPool, error) {
	if path == "" {
		return func() (*x509.CertPool, error) { return nil, nil }
	}
	return reread.New("CA file", path, func(pem []byte) (*x509.CertPool, error) {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM(pem) {
			return nil, errors.New("it holds no PEM certificate")
		}
		return pool, nil
	}).Get
}

func (t *httpTransport) open(c *Conversation) (io.Reader, error) {
	if err := t.prepareClient(); err != nil {
		return nil, err
	}
	if err := t.prepareUser(c); err != nil || t.version2 {
		return nil, err
	}
	base := *t.config.Address.url
	base.User, base.RawQuery, base.Fragment = nil, "", ""
	target := base.JoinPath("info/refs")
	target.RawQuery = "service=git-upload-pack"
	final, err := t.do(c, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	t.base = final.JoinPath("../..")
	t.base.RawQuery = ""
	return t.body, nil
}

func (t *httpTransport) prepareClient() error {
	roots, err := t.roots()
	if err != nil || t.client != nil && roots == t.clientRoots {
		return err
	}
	t.close()
	proxy := http.ProxyFromEnvironment
	if t.proxy != nil {
		proxy = http.ProxyURL(t.proxy)
	}
	// HTTP/1.1 only: there a stalled request takes its connection with it.
	t.clientRoots, t.client = roots, &http.Client{CheckRedirect: t.checkRedirect, Transport: &http.Transport{
		Proxy:               proxy,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 2 * t.config.Timeout, // a dial outlives the request that started it
		IdleConnTimeout:     5 * time.Minute,
	}}
	return nil
}

func (t *httpTransport) prepareUser(c *Conversation) error {
	t.user = t.config.Address.url.User
	c.conceal(t.user)
	if t.proxy != nil {
		c.conceal(t.proxy.User)
	}
	if t.config.Token == nil {
		return nil
	}
	token, err := t.config.Token(c.ctx)
	if err != nil {
		return fmt.Errorf("get the token: %w", err)
	}
	if token = strings.TrimSpace(token); token != "" {
		t.user = url.UserPassword(cmp.Or(t.config.Username, t.user.Username(), "x-access-token"), token)
		c.conceal(t.user)
	}
	return nil
}

// authorize gives the credentials only to the server that the user named, or to that host over TLS.
func (t *httpTransport) authorize(request *http.Request) {
	named, asked := t.config.Address.url, request.URL
	upgraded := named.Scheme == "http" && asked.Scheme == "https" && asked.Port() == ""
	request.Header.Del("Authorization")
	if t.user != nil && strings.EqualFold(asked.Hostname(), named.Hostname()) && (port(asked) == port(named) || upgraded) {
		request.Header.Set("Authorization", "Basic "+basic(t.user))
	}
}

func port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443", "ssh": "22"}[u.Scheme])
}

func (t *httpTransport) checkRedirect(request *http.Request, via []*http.Request) error {
	switch last := via[len(via)-1]; {
	case last.Method != http.MethodGet || len(via) >= 10:
		return http.ErrUseLastResponse
	case last.URL.Scheme == "https" && request.URL.Scheme != "https":
		return errors.New("the server redirects from HTTPS to plain HTTP")
	}
	t.authorize(request)
	return nil
}

func (t *httpTransport) send(c *Conversation, request []byte) (io.Reader, error) {
	_, err := t.do(c, http.MethodPost, t.base.JoinPath("git-upload-pack"), request)
	return t.body, err
}

// do makes a request, leaves the answer in t.body, and returns the URL that gave it.
func (t *httpTransport) do(c *Conversation, method string, target *url.URL, body []byte) (*url.URL, error) {
	t.finishBody()
	request, err := http.NewRequestWithContext(c.ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "git/2.0 (sorsa)") // some servers serve the protocol only to "git/"
	request.Header.Set("Cache-Control", "no-cache")     // an old list of refs would pass for a rewind
	if method == http.MethodGet || c.version2 {
		request.Header.Set("Git-Protocol", "version=2")
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		request.Header.Set("Accept", "application/x-git-upload-pack-result")
		// Not sent; it lets net/http try again when a kept connection turns out to be closed.
		request.Header["Idempotency-Key"] = nil
	}
	t.authorize(request)
	response, err := t.client.Do(request) //nolint:bodyclose // finishBody closes it
	if failed := new(url.Error); errors.As(err, &failed) {
		return nil, failed.Err // without the URL, which a redirect may have put a secret in
	} else if err != nil {
		return nil, err
	}
	t.body = response.Body
	return response.Request.URL, t.checkResponse(response)
}

func (t *httpTransport) checkResponse(response *http.Response) error {
	code := response.StatusCode
	status := fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))
	if response.Request.Header.Get("Authorization") == "" && code/100 == 4 {
		status += ", to a request without credentials"
	}
	if code >= http.StatusBadRequest {
		status += reason(response)
	}
	switch {
	// Azure DevOps may answer a bad token with 203 and its sign-in page.
	case code == http.StatusUnauthorized, code == http.StatusNonAuthoritativeInfo, code == http.StatusForbidden && response.Header.Get("Retry-After") == "":
		return fmt.Errorf("%w: %s", ErrDenied, status)
	case code == http.StatusNotFound, code == http.StatusGone:
		return fmt.Errorf("%w: %s", ErrNotFound, status)
	case code/100 == 3 && response.Request.Method == http.MethodPost:
		return fmt.Errorf("%w: %s", errMoved, status)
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
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return ""
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, longest+1))
	if err != nil || len(text) > longest || len(bytes.TrimSpace(text)) == 0 {
		return ""
	}
	return "; it says: " + string(text)
}

// finishBody reads the last answer to its end, without which the connection is not kept.
func (t *httpTransport) finishBody() {
	if t.body != nil {
		_, _ = io.CopyN(io.Discard, t.body, maxPacket)
		_ = t.body.Close()
		t.body = nil
	}
}

func (t *httpTransport) end(c *Conversation, err error) error {
	defer c.wait()()
	if err != nil && t.body != nil {
		_ = t.body.Close() // there may be a whole pack still to come
	}
	t.finishBody()
	t.user, t.version2 = nil, err == nil && c.version2
	return err
}

func (t *httpTransport) close() {
	if t.client != nil {
		t.client.CloseIdleConnections()
	}
}
