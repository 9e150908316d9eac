// Package web holds the rules that all of sorsa's HTTP clients share.
package web

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// Transport returns Go's default transport, with pings and with TLS settings, which may be nil. Without pings, an
// HTTP/2 connection that a proxy or a NAT has silently dropped is used for every later request, and is never dialled again.
func Transport(trust *tls.Config) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.TLSClientConfig = trust.Clone()
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second}
	return t
}

// Client returns a client that follows no redirect. One would take the credentials along, most
// often to a sign-in page, and could turn a write into a read whose success passes for the write's.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Cause drops the URL that net/http puts in an error. It is long, and may hold a key.
func Cause(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Parse returns an http or https URL with a host, and nil for any other text.
func Parse(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil
	}
	return address
}

// IsPlain reports whether text is a URL to which a path can be added, and which is safe to publish.
func IsPlain(text string) bool {
	address := Parse(text)
	return address != nil && address.User == nil && !strings.ContainsAny(text, "?#")
}

// IsLoopback reports whether a host's name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives an address that is not loopback
	return address.IsLoopback() || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
