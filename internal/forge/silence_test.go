package forge_test

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

// pipes is a network in memory.
type pipes struct {
	accepted chan net.Conn
	dialled  []*droppable
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.accepted <- server
	p.dialled = append(p.dialled, &droppable{Conn: client})
	return p.dialled[len(p.dialled)-1], nil
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error   { close(p.accepted); return nil }
func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }

// droppable is a connection that can lose all that is sent, with no error, as behind a NAT that has forgotten it.
type droppable struct {
	net.Conn
	dropped atomic.Bool
}

func (d *droppable) Write(data []byte) (int, error) {
	if d.dropped.Load() {
		return len(data), nil
	}
	return d.Conn.Write(data)
}

func TestASilentHTTP2ConnectionIsDialledAgain(t *testing.T) {
	on(t, forge.GitHub, func(t *testing.T, server *forgetest.Server, _ forge.Forge) {
		var http2 http.Protocols
		http2.SetUnencryptedHTTP2(true)
		network, listener := &pipes{accepted: make(chan net.Conn)}, &http.Server{Handler: server, Protocols: &http2}
		go listener.Serve(network) //nolint:errcheck // it ends when it is closed
		defer listener.Close()
		transport := web.Transport(nil)
		transport.Proxy, transport.DialContext, transport.Protocols = nil, network.dial, &http2
		config := server.Config()
		config.API, config.Transport = "http://forge.example.com/api/v3", transport
		client, err := forge.New(config)
		must(t, err)

		must(t, client.SetStatus(t.Context(), pending))
		network.dialled[0].dropped.Store(true)
		start := time.Now()
		for client.SetStatus(t.Context(), pending) != nil {
			if time.Since(start) > time.Minute {
				t.Fatal("the silent connection is still in use")
			}
		}
		equal(t, "connections", len(network.dialled), 2)
	})
}
