package secret

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// Trust returns a client's TLS settings that trust the authorities in a PEM file
// besides the system's; or nil, the default settings, with no file.
func Trust(flag, file string) (*tls.Config, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := readPEM(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s: %s holds no certificate in PEM form", flag, file)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func readPEM(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

// Serve returns a server's TLS settings. The files are read at each handshake, so that
// a renewed certificate needs no restart.
func Serve(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	pair := &keyPair{certFile: certFile, keyFile: keyFile, logger: logger}
	return &tls.Config{GetCertificate: pair.current}, pair.load()
}

type keyPair struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu sync.Mutex
	// good is the last pair that loaded, from cert and key.
	good      *tls.Certificate
	cert, key []byte
	warned    bool
}

// current keeps to the last good pair, because a renewal writes one file before the other.
func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.load()
	if err != nil && !p.warned {
		p.logger.Warn("still serving the previous TLS certificate", "error", err)
	}
	p.warned = err != nil
	return p.good, nil
}

func (p *keyPair) load() error {
	cert, err := readPEM(p.certFile)
	if err != nil {
		return err
	}
	key, err := readPEM(p.keyFile)
	if err != nil {
		return err
	}
	if p.good != nil && bytes.Equal(cert, p.cert) && bytes.Equal(key, p.key) {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%s and %s must hold a certificate and its key, in PEM: %w", p.certFile, p.keyFile, err)
	}
	p.good, p.cert, p.key = &pair, cert, key
	return nil
}
