// Package remote asks a Git server for a ref and for a pack, over HTTP or SSH.
//
// It speaks version 2 of the protocol where the server does, in which a poll names the one
// ref that it wants, and version 0 otherwise. go-git's client has only version 0, opens a
// connection for each fetch that has its own CA, and cannot interrupt an SSH handshake.
package remote

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

var (
	// ErrNotFound means that the server has no such repository.
	ErrNotFound = errors.New("repository not found")
	// ErrDenied means that one side did not accept the other's credentials.
	ErrDenied = errors.New("access denied")
)

// Config says how to reach a repository. Only Address and Timeout are required.
type Config struct {
	Address  Address
	Username string
	Token    func(context.Context) (string, error)

	SSHKeyFile, KnownHostsFile, CAFile, ProxyURL string

	// Timeout is the longest that the server may stay silent.
	Timeout time.Duration
}

// Client keeps one connection to a server. It has one conversation at a time.
type Client struct {
	config    Config
	transport transport
}

type transport interface {
	// open starts a conversation. It returns the server's greeting, or nil
	// if the server is already known to speak version 2.
	open(c *Conversation) (greeting io.Reader, err error)
	// send makes a request and returns the answer.
	send(c *Conversation, request []byte) (io.Reader, error)
	// end finishes the conversation, and may replace its error with a better one.
	end(c *Conversation, err error) error
	close()
}

// New checks the configuration and the files that it names, without using the network.
func New(config Config) (_ *Client, err error) {
	var proxy *url.URL
	if config.ProxyURL != "" {
		proxy, err = url.Parse(config.ProxyURL)
		if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
			return nil, errors.New("the proxy must be a URL that starts with http://, https:// or socks5://")
		}
	}
	client := &Client{config: config}
	switch scheme := config.Address.url.Scheme; scheme {
	case "http", "https":
		client.transport, err = newHTTP(config, proxy)
	case "ssh":
		client.transport, err = newSSH(config, proxy)
	default:
		err = fmt.Errorf("the scheme %s:// is not supported; use https://, http://, ssh:// or a path", scheme)
	}
	return client, err
}

// Close drops the connection.
func (c *Client) Close() { c.transport.close() }

// longestConversation ends one that the server keeps alive without ever finishing.
const longestConversation = time.Hour

// errMoved is a redirect of a request that cannot follow one. A new conversation's greeting can.
var errMoved = errors.New("the repository has moved")

// Talk has a conversation with the server, and a second if the repository has
// just moved. Its error holds no credential.
func (c *Client) Talk(ctx context.Context, talk func(*Conversation) error) error {
	err := c.talkOnce(ctx, talk)
	if errors.Is(err, errMoved) {
		return c.talkOnce(ctx, talk)
	}
	return err
}

func (c *Client) talkOnce(ctx context.Context, talk func(*Conversation) error) error {
	ctx, stop := context.WithTimeoutCause(ctx, longestConversation, errors.New("the server did not finish within an hour"))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	conversation := &Conversation{ctx: ctx, transport: c.transport, timeout: c.config.Timeout}
	conversation.watchdog = time.AfterFunc(longestConversation, func() {
		cancel(fmt.Errorf("the server was silent for %s", c.config.Timeout))
	})
	defer conversation.watchdog.Stop()
	conversation.in = buffers.Get().(*bufio.Reader)
	defer buffers.Put(conversation.in)

	err := conversation.greet()
	if err == nil {
		err = talk(conversation)
	}
	if err = c.transport.end(conversation, err); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return conversation.scrub(err)
}

// wait brackets a wait for the network, as in "defer c.wait()()". Time spent on
// what the server has already sent is not held against it.
func (c *Conversation) wait() (done func()) {
	c.watchdog.Reset(c.timeout)
	return func() { c.watchdog.Stop() }
}

type watchedReader struct {
	io.Reader
	conversation *Conversation
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.conversation.wait()()
	return r.Reader.Read(p)
}

// conceal notes credentials in use, since a server or proxy may echo them.
func (c *Conversation) conceal(user *url.Userinfo) {
	if user == nil {
		return
	}
	secret, _ := user.Password()
	c.secrets = append(c.secrets, basic(user))
	if secret == "" || secret == "x-oauth-basic" {
		secret = user.Username()
	}
	if secret != "" {
		c.secrets = append(c.secrets, secret, url.QueryEscape(secret))
	}
}

func basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// scrub makes an error, which may quote the server, one short line without credentials.
func (c *Conversation) scrub(err error) error {
	const longest = 500
	text := err.Error()
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " ")
	return scrubbedError{strings.ToValidUTF8(text[:min(len(text), longest)], ""), err}
}

// scrubbedError matches what its cause matches, but does not give the cause away.
type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string        { return e.text }
func (e scrubbedError) Is(target error) bool { return errors.Is(e.cause, target) }
