package gitsource

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeema/knownhosts"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// newSSHKey returns the file of a private key, and the public key with the comment "role@example.com".
func newSSHKey(t testing.TB, kind string) (file, public string) {
	file = filepath.Join(t.TempDir(), "key")
	run(t, nil, "ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "role@example.com", "-f", file)
	return file, readFile(t, file+".pub")
}

// listen serves each connection to a new local port, until the test ends.
func listen(t *testing.T, serve func(*net.TCPConn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var served sync.WaitGroup
	served.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			served.Go(func() {
				defer conn.Close()
				serve(conn.(*net.TCPConn))
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		served.Wait()
	})
	return listener.Addr().String()
}

// sshd is OpenSSH's server, started for each connection as inetd would.
type sshd struct {
	address, authorizedKeys string
	options                 Options
	connections             atomic.Int64
	latest                  atomic.Pointer[net.TCPConn]
}

func serveSSH(t *testing.T, r *repo, extraConfig string) *sshd {
	program, err := exec.LookPath("/usr/sbin/sshd")
	if err != nil {
		program = testenv.Program(t, "sshd")
	}
	account, err := user.Current()
	must(t, err)
	if account.Uid == "0" { // sshd then needs the empty folder that its service would make
		must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	// The client's library prefers the kind of host key that is not listed as known.
	unlisted, _ := newSSHKey(t, "ecdsa")
	hostKey, hostPublic := newSSHKey(t, "ed25519")
	key, public := newSSHKey(t, "ed25519")
	s := &sshd{authorizedKeys: tempFile(t, public)}
	config := tempFile(t, fmt.Sprintf("HostKey %q\nHostKey %q\nAuthorizedKeysFile %q\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\nSetEnv HOME=%s\n%s\n",
		unlisted, hostKey, s.authorizedKeys, filepath.Dir(key), extraConfig))
	s.address = listen(t, func(conn *net.TCPConn) {
		s.connections.Add(1)
		s.latest.Store(conn)
		socket, err := conn.File()
		if err != nil {
			return
		}
		defer socket.Close()
		cmd := exec.Command(program, "-i", "-e", "-f", config)
		cmd.Stdin, cmd.Stdout = socket, socket
		_ = cmd.Run() // it fails whenever the client hangs up
	})
	s.options = Options{
		URL:            "ssh://" + account.Username + "@" + s.address + r.dir,
		SSHKeyFile:     key,
		KnownHostsFile: tempFile(t, knownhosts.Normalize(s.address)+" "+hostPublic),
	}
	return s
}

func TestSSH(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	quoted := filepath.Join(filepath.Dir(r.dir), "it's $HOME.git")
	must(t, os.Rename(r.dir, quoted))
	r.dir = quoted
	server := serveSSH(t, r, "")
	s := open(t, server.options)
	wantError(t, fetchError(t, s), ErrEmpty, "")

	tip := r.commit(put("a", "1"))
	wantTip(t, s, tip)
	wantTip(t, s, tip)
	tip = r.commit(parent(tip), put("b", "2"))
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": "1", "b": "2"})
	wantEqual(t, server.connections.Load(), 1)

	must(t, server.latest.Load().CloseWrite())
	wantTip(t, s, tip)

	must(t, os.RemoveAll(r.dir))
	wantError(t, fetchError(t, s), ErrNotFound, "does not appear to be a git repository")
}

func TestSSHKeysAreCheckedAndReadAgain(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server := serveSSH(t, r, "")
	proxy, tunnels := tunnelProxy(t, server.address)
	server.options.ProxyURL = withUser(proxy, "proxy:open-sesame")
	s := open(t, server.options)
	wantTip(t, s, tip)
	wantEqual(t, tunnels.Load(), 1)

	key, public := newSSHKey(t, "ed25519")
	writeFile(t, server.options.SSHKeyFile, readFile(t, key))
	wantError(t, fetchError(t, s), ErrDenied, "does not accept the key SHA256:")
	writeFile(t, server.authorizedKeys, public)
	wantTip(t, s, tip)

	known := readFile(t, server.options.KnownHostsFile)
	for content, want := range map[string]string{
		"git.example.com " + public:                         "has no key for [127.0.0.1]",
		knownhosts.Normalize(server.address) + " " + public: "is not one that the known hosts file accepts",
		known + "@revoked " + known:                         "is not one that the known hosts file accepts",
	} {
		writeFile(t, server.options.KnownHostsFile, content)
		wantError(t, fetchError(t, s), ErrDenied, want)
	}
	writeFile(t, server.options.KnownHostsFile, known)
	wantTip(t, s, tip)
}

func TestSSHThroughSOCKS(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a", "1"))
	server := serveSSH(t, r, "")
	var used atomic.Bool
	server.options.ProxyURL = "socks5://" + listen(t, func(conn *net.TCPConn) {
		// RFC 1928: a greeting with one method, then a request for an IPv4 address.
		_, _ = io.CopyN(io.Discard, conn, 3)
		fmt.Fprint(conn, "\x05\x00")
		_, _ = io.CopyN(io.Discard, conn, 10)
		fmt.Fprint(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
		used.Store(true)
		relay(conn, server.address)
	})
	wantTip(t, open(t, server.options), tip)
	wantEqual(t, used.Load(), true)
}

func TestSilenceEndsAnSSHFetch(t *testing.T) {
	t.Parallel()
	server := serveSSH(t, newRepo(t), "ForceCommand cat")
	server.options.Timeout = time.Second
	mute := listen(t, func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) })
	inHandshake, inProxy, inTLS := server.options, server.options, server.options
	inHandshake.URL = "ssh://" + mute + "/deploy"
	inProxy.ProxyURL = "socks5://" + mute
	inTLS.URL = "https://" + mute + "/deploy"

	var fetches sync.WaitGroup
	errs := make([]error, 4)
	for i, options := range []Options{server.options, inHandshake, inProxy, inTLS} {
		s := open(t, options)
		fetches.Go(func() { errs[i] = fetchError(t, s) })
	}
	fetches.Wait()
	for _, err := range errs {
		wantError(t, err, nil, "silent for 1s")
	}
}
