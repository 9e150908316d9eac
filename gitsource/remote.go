package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// remote keeps one connection to a server, on which go-git speaks the protocol. It has one conversation at a time.
type remote struct {
	Options
	url, proxy *url.URL
	accepted   *atomic.Value // the Authorization header that last worked, shared by a source's remotes
	http       *http.Transport
	ssh        *ssh.Client

	// files is what the CA, key and known hosts files held when they were parsed into the rest.
	files [3]string
	roots *x509.CertPool // nil means the system's alone
	key   ssh.Signer
	hosts *knownhosts.HostKeyDB
}

// newRemote checks the options and the files that they name, without using the network.
func newRemote(u *url.URL, options Options) (_ *remote, err error) {
	r := &remote{Options: options, url: u, accepted: new(atomic.Value)}
	if options.ProxyURL != "" {
		r.proxy, err = url.Parse(options.ProxyURL)
		if err != nil || r.proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, r.proxy.Scheme) {
			return nil, errors.New("the proxy must be a URL that starts with http://, https:// or socks5://")
		}
	}
	switch {
	case u.Scheme == "http", u.Scheme == "https":
		r.SSHKeyFile, r.KnownHostsFile = "", ""
	case u.Scheme != "ssh":
		return nil, fmt.Errorf("the scheme %s:// is not supported; use https://, http://, ssh:// or a path", u.Scheme)
	case options.SSHKeyFile == "":
		return nil, errors.New("an SSH URL needs a private key file")
	case options.KnownHostsFile == "":
		home, _ := os.UserHomeDir() // without one, the error names a path that is not there
		r.KnownHostsFile = filepath.Join(home, ".ssh", "known_hosts")
	}
	return r, r.readFiles()
}

// readFiles drops the connection if a file has changed, since it must not outlive the trust that it was made with.
func (r *remote) readFiles() error {
	return cmp.Or(
		reread("CA file", r.CAFile, &r.files[0], r.parseRoots),
		reread("SSH key", r.SSHKeyFile, &r.files[1], r.parseKey),
		reread("known hosts file", r.KnownHostsFile, &r.files[2], func([]byte) (err error) {
			r.close()
			r.hosts, err = knownhosts.NewDB(r.KnownHostsFile)
			return err
		}),
	)
}

func (r *remote) parseRoots(pem []byte) error {
	r.close()
	system, _ := x509.SystemCertPool() // a container may have none
	if r.roots = cmp.Or(system, x509.NewCertPool()); !r.roots.AppendCertsFromPEM(pem) {
		return errors.New("it holds no PEM certificate")
	}
	return nil
}

func (r *remote) parseKey(pem []byte) (err error) {
	r.close()
	r.key, err = ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return errors.New("it has a passphrase; use a key without one")
	} else if err != nil {
		return fmt.Errorf("it is not a private key: %w", err)
	}
	return nil
}

// another returns a remote of the same server, with a connection of its own.
func (r *remote) another() *remote {
	return &remote{Options: r.Options, url: r.url, proxy: r.proxy, accepted: r.accepted}
}

func (r *remote) close() {
	if r.http != nil {
		r.http.CloseIdleConnections()
	}
	if r.ssh != nil {
		_ = r.ssh.Close() // nothing is in flight
	}
	r.http, r.ssh = nil, nil
}

// conversation is one exchange with git-upload-pack, which starts with the list of refs.
type conversation struct {
	*remote
	ctx        context.Context
	watchdog   *time.Timer // cancels ctx when the server has been silent for too long
	secrets    []string
	refs       *packp.AdvRefs
	uploadPack func(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)

	filter        bool   // ask the server to leave large files out
	filterFailed  bool   // such a request got no pack
	authorization string // the header for HTTP requests, if any
	multiACK      bool   // the HTTP server offers multi_ack_detailed, which go-git hides
}

// talk has a conversation with the server. Its error holds no credential.
// Some servers offer filters but not the one by size, so a request that fails with it is repeated without.
func (r *remote) talk(ctx context.Context, work func(*conversation) error) error {
	first := &conversation{remote: r, filter: true}
	if err := first.run(ctx, work); !first.filterFailed {
		return err
	}
	return (&conversation{remote: r}).run(ctx, work)
}

func (c *conversation) run(ctx context.Context, work func(*conversation) error) error {
	ctx, stop := context.WithTimeoutCause(ctx, time.Hour, errors.New("the server did not finish within an hour"))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.ctx, c.watchdog = ctx, time.AfterFunc(c.Timeout, func() { cancel(fmt.Errorf("the server was silent for %s", c.Timeout)) })
	defer c.watchdog.Stop()
	over := c.overHTTP
	if c.url.Scheme == "ssh" {
		over = c.overSSH
	}
	err := c.readFiles()
	if err == nil {
		err = over(func(refs *packp.AdvRefs, err error) error {
			if c.refs = refs; errors.Is(err, transport.ErrEmptyRemoteRepository) || errors.Is(err, packp.ErrEmptyAdvRefs) {
				c.refs, err = packp.NewAdvRefs(), nil
			}
			if err == nil {
				err = work(c)
			}
			return explain(err)
		})
	}
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		err, c.filterFailed = context.Cause(ctx), false
	}
	return c.scrub(err)
}

// fetch hands receive a pack of what want needs beyond the commits in haves, and the size above
// which the pack omits files, or 0. There is no negotiation: haves go with the one request.
func (c *conversation) fetch(want plumbing.Hash, haves []plumbing.Hash, receive func(pack io.Reader, omitsOver int64) error) error {
	request := packp.NewUploadPackRequest()
	request.Wants, request.Haves = []plumbing.Hash{want}, haves
	// Azure DevOps insists on multi_ack_detailed, which changes only the acknowledgements.
	for _, name := range []capability.Capability{capability.MultiACKDetailed, capability.Sideband64k, capability.OFSDelta, capability.NoProgress, capability.Filter} {
		if c.refs.Capabilities.Supports(name) {
			_ = request.Capabilities.Set(name) // it fails only for one that takes a value
		}
	}
	var omitsOver int64
	if c.filter && request.Capabilities.Supports(capability.Filter) {
		omitsOver, request.Filter = c.MaxFileSize, packp.FilterBlobLimit(uint64(c.MaxFileSize+1), packp.BlobLimitPrefixNone)
	}
	response, err := c.uploadPack(c.ctx, request)
	if err != nil {
		if strings.Contains(err.Error(), "not our ref") {
			return fmt.Errorf("%w %s: the server does not give it", ErrUnknownCommit, want)
		}
		c.filterFailed = omitsOver > 0 && !errors.As(explain(err), new(ThrottledError))
		return err
	}
	defer response.Close()
	defer io.CopyN(io.Discard, response, 4<<10) //nolint:errcheck // the connection is kept only if the answer is read to its end
	pack := io.Reader(response)
	if request.Capabilities.Supports(capability.Sideband64k) {
		demuxer := sideband.NewDemuxer(sideband.Sideband64k, response)
		pack = readerFunc(func(p []byte) (int, error) {
			// Some servers keep a connection alive with empty packets, which go-git calls
			// invalid but reads past. If real data is skipped this way, the pack fails its checksum.
			n, err := demuxer.Read(p)
			if errors.Is(err, pktline.ErrInvalidPktLen) {
				err = nil
			}
			return n, err
		})
	}
	return receive(pack, omitsOver)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// watched runs the watchdog during each read. Time spent on what the server has already sent is no silence.
func (c *conversation) watched(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		c.watchdog.Reset(c.Timeout)
		defer c.watchdog.Stop()
		return r.Read(p)
	})
}

var (
	errNotGit    = errors.New("the answer is not Git's protocol; is this the URL of a repository?")
	errCutOff    = errors.New("the server's answer is cut off")
	saysNotFound = regexp.MustCompile(`(?i)not appear to be a git repository|repository (not found|does not exist)|could not be found|cannot find repository|does not exist or you do not have permission`)
	saysDenied   = regexp.MustCompile(`(?i)denied|unauthorized|not authorized`)
)

// explain turns an error of go-git's into one that a user can act on.
func explain(err error) error {
	if wrapped, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = wrapped.Err
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, in which a redirect may have put a secret
	} else if line, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		return refusal(line.Text)
	}
	unexpected, isUnexpected := errors.AsType[*packp.ErrUnexpectedData](err)
	switch {
	case isUnexpected && bytes.Contains(unexpected.Data, []byte("object-format=sha256")):
		return errors.New("the repository uses SHA-256 object names, and only SHA-1 is supported")
	case isUnexpected && strings.HasSuffix(unexpected.Msg, "EOF"), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, packp.ErrEmptyInput), errors.Is(err, transport.ErrEmptyUploadPackRequest):
		return errCutOff
	case isUnexpected, errors.Is(err, pktline.ErrInvalidPktLen):
		return errNotGit
	}
	return err
}

// refusal classifies a server's own message, which is all that SSH gives to go on.
func refusal(message string) error {
	switch {
	case saysNotFound.MatchString(message):
		return fmt.Errorf("%w: %s", ErrNotFound, message)
	case saysDenied.MatchString(message):
		return fmt.Errorf("%w: %s", ErrDenied, message)
	}
	return fmt.Errorf("the server says: %s", message)
}

// conceal adds credentials to those that scrub removes, since a server or proxy may echo them.
func (c *conversation) conceal(user *url.Userinfo) {
	secret, _ := user.Password()
	if secret == "" || secret == "x-oauth-basic" {
		secret = user.Username()
	}
	if secret != "" {
		c.secrets = append(c.secrets, basic(user), secret, url.QueryEscape(secret))
	}
}

func basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// scrub makes an error, which may quote the server, one short line without credentials.
func (c *conversation) scrub(err error) error {
	if c.proxy != nil {
		c.conceal(c.proxy.User)
	}
	const longest = 500
	text := err.Error()
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " ")
	return scrubbedError{strings.ToValidUTF8(text[:min(len(text), longest)], ""), err}
}

// scrubbedError matches what its cause matches. It has no Unwrap, since the cause may hold a credential.
type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string        { return e.text }
func (e scrubbedError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e scrubbedError) As(target any) bool {
	throttled, wanted := target.(*ThrottledError)
	return wanted && errors.As(e.cause, throttled)
}
