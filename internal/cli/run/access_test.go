package run

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// configured runs all that comes before a start, in a folder with some files. It opens no connection to Git or the cluster.
func configured(t *testing.T, args string) (*process, error) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"kubeconfig": `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]}`,
		"token":      "s3cret\n", "other": "other\n", "empty": "",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var o options
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	o.addFlags(flags)
	if err := flags.Parse(strings.Fields("--repo . --kubeconfig kubeconfig --log-level error " + args)); err != nil {
		t.Fatal(err)
	}
	return o.configure(t.Context())
}

const signInWith = "--oidc-client-id sorsa --oidc-groups ops --public-url https://sorsa.example.com --oidc-issuer "

// discovery answers as a provider does at the start, and in some wrong ways.
func discovery(w http.ResponseWriter, r *http.Request) {
	switch realm, _, _ := strings.Cut(r.URL.Path[1:], "/"); realm {
	case "page":
		fmt.Fprint(w, "<html>\n<body>Welcome")
	case "down":
		w.WriteHeader(http.StatusBadGateway)
	case "bare":
		fmt.Fprintf(w, `{"issuer": "http://%s/bare"}`, r.Host)
	case "realm":
		fmt.Fprintf(w, `{"issuer": "http://%s/realm/", "authorization_endpoint": "a", "token_endpoint": "t"}`, r.Host)
	default:
		http.NotFound(w, r)
	}
}

func TestWrongAccessOrPeersStopTheStartWithThePlaceAndTheFix(t *testing.T) {
	provider, untrusted := httptest.NewServer(http.HandlerFunc(discovery)), httptest.NewTLSServer(http.HandlerFunc(discovery))
	defer provider.Close()
	defer untrusted.Close()
	cert, _ := testenv.Certificate(t, "one")
	_, otherKey := testenv.Certificate(t, "other")
	const peer = "--peer a=https://a.invalid "
	for args, want := range map[string]string{
		"--tokens-file absent":  "--tokens-file: open absent",
		"--tokens-file token":   "--tokens-file: token:1:1: this must be a list",
		"--tls-cert-file token": "give both --tls-cert-file and --tls-key-file",
		"--tls-cert-file " + cert + " --tls-key-file " + otherKey: "must hold a certificate and its key",

		"--peer https://me:s3cret@a.invalid":       "--peer number 1 must be NAME=URL",
		peer + "--peer https://b.invalid?t=s3cret": "--peer number 2 must be NAME=URL",
		"--peer a=https://me:s3cret@a.invalid":     "--peer a: the server's URL must not hold a user or password",
		"--peer a=a.invalid:8080":                  "write one like http://",
		peer + "--peer a=https://b.invalid":        "--peer a repeats",
		peer + "--peer b=https://a.invalid/":       "--peer b repeats",
		peer + "--peer-token-file a=empty":         "--peer-token-file of a: empty is empty",
		peer + "--peer-token-file b=token":         "is for no peer: add --peer b=URL",
		peer + "--peer-token-file token,other":     "two files for all peers",
		"--peer-token-file token":                  "is for no peer",
		strings.Repeat(peer, 65):                   "the limit is 64",

		"--oidc-groups ops":             "needs --oidc-issuer",
		"--oidc-issuer " + provider.URL: "needs --oidc-client-id",
		"--oidc-client-id a --oidc-groups , --oidc-issuer " + provider.URL:     "needs --oidc-groups",
		"--oidc-client-id a --oidc-groups ops --oidc-issuer " + provider.URL:   "needs --public-url",
		signInWith + "http://id.invalid":                                       "must use https",
		signInWith + provider.URL + "/realm/ --oidc-client-secret-file absent": "--oidc-client-secret-file: open absent",
		signInWith + provider.URL + "/realm":                                   `calls itself "` + provider.URL + `/realm/"; give exactly that`,
		signInWith + provider.URL + "/absent":                                  "is not an OpenID Connect provider (404",
		signInWith + provider.URL + "/page":                                    "is not an OpenID Connect provider",
		signInWith + provider.URL + "/bare":                                    "lacks an authorization_endpoint",
		signInWith + untrusted.URL:                                             "name that with --ca-file",
	} {
		if _, err := configured(t, args); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.200s\n got: %v\nwant one line with %q", args, err, want)
		}
	}
	// A provider that is down may be waiting for sorsa to deploy it.
	for _, path := range []string{"/realm/", "/down"} {
		if p, err := configured(t, signInWith+provider.URL+path); err != nil || p.server.SignIn == nil {
			t.Errorf("with the provider at %s: %v", path, err)
		}
	}
}

func TestEachPeerIsSentItsOwnToken(t *testing.T) {
	calls := make(chan string, 2)
	peer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		calls <- r.URL.Path[:2] + " " + r.Header.Get("Authorization")
	}))
	defer peer.Close()
	p, err := configured(t, fmt.Sprintf("--peer a=%[1]s/a,b=%[1]s/b --peer-token-file b=other --peer-token-file token", peer.URL))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"/a Bearer s3cret", "/b Bearer other"} {
		_ = p.server.Peers[i].Client.Ping(t.Context()) // the stand-in gives no proper answer
		if got := <-calls; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
