package remote

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/proxy"
)

// dialer makes the connection for SSH, through a proxy if there is one.
type dialer struct {
	proxy *url.URL
	roots func() (*x509.CertPool, error)
}

func (d dialer) dial(c *Conversation, address string) (net.Conn, error) {
	direct := &net.Dialer{}
	if d.proxy == nil {
		return direct.DialContext(c.ctx, "tcp", address)
	}
	c.conceal(d.proxy.User)
	if strings.HasPrefix(d.proxy.Scheme, "socks5") {
		socks, err := proxy.FromURL(d.proxy, direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(c.ctx, "tcp", address)
	}
	roots, err := d.roots()
	if err != nil {
		return nil, err
	}
	conn, err := direct.DialContext(c.ctx, "tcp", net.JoinHostPort(d.proxy.Hostname(), port(d.proxy)))
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	defer closeWhenDone(c.ctx, conn)()
	if d.proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: d.proxy.Hostname(), RootCAs: roots, MinVersion: tls.VersionTLS12})
	}
	in := bufio.NewReader(conn)
	if err := d.tunnel(conn, in, address); err != nil {
		_ = conn.Close() // err matters more
		return nil, fmt.Errorf("proxy: %w", err)
	}
	return bufferedConn{conn, in}, nil
}

func (d dialer) tunnel(out io.Writer, in *bufio.Reader, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if d.proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+basic(d.proxy.User))
	}
	if err := request.Write(out); err != nil {
		return err
	}
	response, err := http.ReadResponse(in, request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered HTTP %s", response.Status)
	}
	return err
}

// bufferedConn keeps what the SSH server said while the proxy's answer was being read.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
