package gitsource

import (
	"bufio"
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

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

// trustedRoots gives the system's authorities and those of a file. Nil means the system's alone.
func trustedRoots(path string) func() (*x509.CertPool, error) {
	if path == "" {
		return func() (*x509.CertPool, error) { return nil, nil }
	}
	return reread("CA file", path, func(pem []byte) (*x509.CertPool, error) {
		system, _ := x509.SystemCertPool() // a container may have none
		pool := cmp.Or(system, x509.NewCertPool())
		if !pool.AppendCertsFromPEM(pem) {
			return nil, errors.New("it holds no PEM certificate")
		}
		return pool, nil
	})
}

// overHTTP asks for the refs through go-git's HTTP transport, and hands the outcome to work.
func (c *conversation) overHTTP(work func(*packp.AdvRefs, error) error) error {
	if c.http == nil {
		// HTTP/1.1 only: there, cancelling a stalled request also closes its connection.
		c.http = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     &tls.Config{RootCAs: c.trust.roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: 2 * c.Timeout, // a dial outlives the request that started it
			IdleConnTimeout:     5 * time.Minute,
		}
		if c.proxy != nil {
			c.http.Proxy = http.ProxyURL(c.proxy)
		}
	}
	requests := &httpRequests{conversation: c, user: c.url.User}
	if c.conceal(c.url.User); c.Token != nil {
		token, err := c.Token(c.ctx)
		if err != nil {
			return fmt.Errorf("get the token: %w", err)
		} else if token = strings.TrimSpace(token); token != "" {
			requests.user = url.UserPassword(cmp.Or(c.Username, c.url.User.Username(), "x-access-token"), token)
			c.conceal(requests.user)
		}
	}
	// go-git gets no credentials, and so cannot put them in an error or pass them on.
	endpoint := &transport.Endpoint{Protocol: c.url.Scheme, Host: c.url.Host, Path: strings.TrimRight(c.url.EscapedPath(), "/")}
	session, err := githttp.NewClient(&http.Client{Transport: requests}).NewUploadPackSession(endpoint, nil)
	if err != nil {
		return err
	}
	c.uploadPack = session.UploadPack
	refs, err := session.AdvertisedReferencesContext(c.ctx)
	if err == nil && requests.multiACK {
		err = refs.Capabilities.Set(capability.MultiACKDetailed)
	}
	return work(refs, err)
}

// httpRequests carries go-git's requests, and each hop of their redirects.
type httpRequests struct {
	*conversation
	user *url.Userinfo
	// multiACK says that the server offers multi_ack_detailed, which go-git hides.
	multiACK bool
}

func (h *httpRequests) RoundTrip(request *http.Request) (*http.Response, error) {
	h.watchdog.Reset(h.Timeout)
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "git/2.0 (sorsa)") // some servers serve the protocol only to "git/"
	request.Header.Set("Cache-Control", "no-cache")     // an old list of refs would look like a rewind
	request.Header["Idempotency-Key"] = nil             // not sent: it lets net/http repeat a POST if a kept connection was closed

	// The credentials go only to the server that the user named, or to that host over TLS.
	named, asked := h.url, request.URL
	upgraded := named.Scheme == "http" && asked.Scheme == "https" && asked.Port() == ""
	sameServer := strings.EqualFold(asked.Hostname(), named.Hostname()) && (port(asked) == port(named) || upgraded)
	if h.user != nil && sameServer {
		request.Header.Set("Authorization", "Basic "+basic(h.user))
	}
	response, err := h.http.RoundTrip(request)
	if err != nil {
		return nil, err
	} else if err := checkResponse(response); err != nil {
		_ = response.Body.Close() // err matters more
		return nil, err
	}
	body := bufio.NewReader(watchedReader{response.Body, h.conversation})
	start, _ := body.Peek(body.Size()) // the capabilities come with the first ref
	h.multiACK = bytes.Contains(start, []byte(capability.MultiACKDetailed))
	response.Body = drainedBody{body, response.Body}
	return response, nil
}

// drainedBody reads what little is left before it closes, without which the connection is not kept.
type drainedBody struct {
	io.Reader
	body io.Closer
}

func (b drainedBody) Close() error {
	_, _ = io.CopyN(io.Discard, b, 4<<10)
	return b.body.Close()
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
	switch target, _ := response.Location(); {
	// Azure DevOps may answer a bad token with 203 and its sign-in page.
	case code == http.StatusUnauthorized, code == http.StatusNonAuthoritativeInfo, code == http.StatusForbidden && response.Header.Get("Retry-After") == "":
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
