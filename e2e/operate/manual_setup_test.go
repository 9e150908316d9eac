package operate

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	account "os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/server/signin"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// These follow the pages about setting a control plane up.

func withToken(t *testing.T, server string, trust *tls.Config) *api.Client {
	client, err := api.Connect(server, func() (string, error) { return token, nil }, trust)
	testbed.Must(t, err)
	return client
}

// followGit starts each of the page's three control planes on a repository and a journal of its own.
func followGit(u user) {
	overSSH, onDisk := testbed.NewRepo(u.t), testbed.NewRepo(u.t)
	overSSH.Write(rig.File("ssh/cart"), rig.Descriptor("cart", "cart:1"))
	onDisk.Git("checkout", "-b", "production")
	onDisk.Write("clusters/eu/"+rig.File("disk/cart"), rig.Descriptor("cart", "cart:1"))
	tips := []string{u.pushShop(), overSSH.CommitAndPush("Add a cart"), onDisk.Commit("Add a cart")}
	u.Write("git-token", token)
	u.Own["/run/secrets/git-token"], u.Own["./deploy"] = "git-token", onDisk.Dir
	u.Own["https://git.example.com/acme/deploy.git"] = u.Repo.Serve(testbed.GitServerOptions{Username: "x-access-token", Password: token}).URL
	u.Own["git@git.example.com:acme/deploy.git"] = u.startSSH() + overSSH.Remote
	u.Background = func(cmd *exec.Cmd) string {
		cmd.Env = append(cmd.Env, "SORSA_DATA_DIR="+u.t.TempDir())
		u.Process = testbed.StartCommand(u.t, cmd)
		if commit := u.Verdict(tips[0], state.Succeeded); len(commit.Services) == 0 {
			u.t.Errorf("%s deployed nothing", cmd)
		}
		u.Process.Stop(u.t)
		tips = tips[1:]
		return u.Process.Output()
	}
	u.page.Next()

	var armored strings.Builder
	key, err := openpgp.NewEntity("Release", "", "release@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	testbed.Must(u.t, err)
	w, err := armor.Encode(&armored, openpgp.PublicKeyType, nil)
	testbed.Must(u.t, err)
	testbed.Must(u.t, key.Serialize(w))
	testbed.Must(u.t, w.Close())
	u.Own["-----BEGIN PGP PUBLIC KEY BLOCK-----\n…\n-----END PGP PUBLIC KEY BLOCK-----"] = armored.String()
	u.Own["AAAAC3Nza…"] = strings.Fields(u.Repo.Read("deploy_key.pub"))[1]
	u.Write("signers", u.page.Take("text"))
	u.Run("git -c gpg.format=ssh -c user.signingKey=deploy_key commit -S --allow-empty -m Signed; git push")
	u.Start("--adopt", "--trusted-keys", filepath.Join(u.Dir, "signers")).Verdict(u.Repo.Head(), state.Succeeded)
}

// startSSH starts OpenSSH's server, saves deploy_key and known_hosts for it, and returns its URL.
func (u user) startSSH() string {
	me, err := account.Current()
	testbed.Must(u.t, err)
	if me.Uid == "0" { // sshd then needs the empty folder that its service would make
		testbed.Must(u.t, os.MkdirAll("/run/sshd", 0o755))
	}
	address := testbed.FreeAddress(u.t)
	u.Run(`for key in deploy_key host_key; do ssh-keygen -q -t ed25519 -N "" -f $key; done`)
	u.Write("known_hosts", "["+strings.Replace(address, ":", "]:", 1)+" "+u.Repo.Read("host_key.pub"))
	u.Write("sshd_config", fmt.Sprintf("ListenAddress %s\nHostKey %[2]s/host_key\nAuthorizedKeysFile %[2]s/deploy_key.pub\nSetEnv HOME=%[2]s\n"+
		"PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\n", address, u.Dir))
	testbed.Start(u.t, testenv.Program(u.t, "sshd"), "-D", "-e", "-f", filepath.Join(u.Dir, "sshd_config")).AwaitOutput(u.t, "listening")
	return "ssh://" + me.Username + "@" + address
}

func followForges(u user) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testbed.Must(u.t, err)
	github := forgetest.New(forge.GitHub)
	github.Change(func(s *forgetest.State) {
		s.App = &forgetest.App{ID: "12345", Slug: "sorsa", InstallationID: 1, Key: &key.PublicKey}
	})
	git, err := url.Parse(strings.TrimSuffix(u.Git.URL, "/deploy.git"))
	testbed.Must(u.t, err)
	routes := http.NewServeMux()
	routes.Handle("/api/v3/", github)
	routes.Handle("/acme/", http.StripPrefix("/acme", httputil.NewSingleHostReverseProxy(git)))
	server := httptest.NewTLSServer(routes)
	u.t.Cleanup(server.Close)
	u.Own["https://github.com"], u.Own["https://sorsa.example.com"] = server.URL, u.URL()
	// The real GitHub needs neither: its name gives the kind of forge, and the system trusts its certificate.
	u.Env = append(u.Env, "SORSA_FORGE=github", "SORSA_CA_FILE=ca.pem")
	u.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	u.Write("app.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	u.Write("token", forgetest.Token)
	awaitGreen := func(name, link string) {
		head := u.Repo.Head()
		u.Process.Await(u.t, name+" is green", func() error {
			statuses := github.State().Statuses
			if !slices.ContainsFunc(statuses, func(s forgetest.Status) bool {
				return s.SHA == head && s.Name == name && s.State == "success" && s.Link == link
			}) {
				return fmt.Errorf("the forge has %+v", statuses)
			}
			return nil
		})
	}
	first := u.pushShop("prod")
	u.page.Next()
	awaitGreen("sorsa/prod", u.URL()+"/commits/"+first)

	// The App's example is of another installation, with no environments.
	u.Process.Stop(u.t)
	u.Env = append(u.Env, "SORSA_DATA_DIR="+u.t.TempDir(), "SORSA_ADOPT=true")
	u.Repo.Remove("sorsa.yaml")
	u.Repo.Remove("projects/shop/environments")
	u.Push("Have one environment")
	u.page.Next()
	awaitGreen("sorsa/default", "")
	if len(github.State().App.Issued) == 0 {
		u.t.Error("sorsa did not act as the App")
	}
}

func followAccess(u user) {
	u.pushShop()
	console := "https://" + u.Address
	provider := testbed.StartProvider(u.t, testenv.Program(u.t, "glewlwyd"), console+signin.CallbackPath)
	certificate, key := testenv.Certificate(u.t, "sorsa")
	u.Own["https://sorsa.example.com"], u.Own[":8443"], u.Own["https://id.example.com"] = console, u.Address, provider.Issuer
	u.Own["tls.crt"], u.Own["tls.key"], u.Own["TOKEN_"] = certificate, key, strings.TrimSuffix(token, "1")
	u.Env = append(u.Env, "SORSA_SERVER_CA_FILE="+certificate)
	u.Write("client-secret", testbed.ProviderClientSecret)
	u.Write("ci-token", token)
	u.page.Save("tokens.yaml")
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM([]byte(u.Run("cat " + certificate)))
	u.API = withToken(u.t, console, trust)
	u.page.Rest(`succeeded`)

	for group, want := range map[string]int{"developers": http.StatusOK, "guests": http.StatusUnauthorized} {
		browser := provider.Account(group, group)
		browser.Transport = &http.Transport{TLSClientConfig: trust}
		browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
			next.URL.RawQuery += "&g_continue" // what the provider's Continue button adds
			return nil
		}
		var code int
		for _, path := range []string{"/auth/sign-in", "/api/v1/services"} {
			response, err := browser.Get(console + path)
			testbed.Must(u.t, err)
			response.Body.Close()
			code = response.StatusCode
		}
		if code != want {
			u.t.Errorf("after signing in, a member of %s gets %d", group, code)
		}
	}
}

func followNotices(u user) {
	var received sync.Map // the last body that each receiver got
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.Store(strings.Split(r.URL.Path, "/")[1], string(body))
	}))
	u.t.Cleanup(chat.Close)
	heard := func(receiver, pattern string) (body string) {
		u.t.Helper()
		testbed.Eventually(u.t, receiver+" hears "+pattern, func() error {
			last, _ := received.Load(receiver)
			if body, _ = last.(string); !regexp.MustCompile(pattern).MatchString(body) {
				return fmt.Errorf("it has heard %q", body)
			}
			return nil
		})
		return body
	}
	u.Own["https://hooks.slack.com"], u.Own["https://example.logic.azure.com"] = chat.URL+"/slack", chat.URL+"/teams"
	u.Own["https://discord.com"], u.Own["https://deploys.example.com"] = chat.URL+"/discord", chat.URL+"/webhook"
	u.Own["https://sorsa.example.com"] = u.URL()
	u.pushShop()
	u.page.Next()
	heard("slack", `(?i)test`)

	// One failure serves all three files, once they are joined and sorsa has read them.
	receivers := u.Repo.Read("notify.yaml")
	for range 2 {
		u.page.Save("notify.yaml")
		receivers += u.Repo.Read("notify.yaml")
	}
	u.Write("notify.yaml", receivers)
	u.Process.Stop(u.t)
	u.Start("--notify-file", filepath.Join(u.Dir, "notify.yaml"), "--public-url", u.URL(), "--failure-grace", "1s")
	u.Deploy("shop/cart", "registry.example.com/cart:crash", "rollout: {failureThreshold: 1}")
	title := "Rolled back in default: " + u.Push("Ship the new cart")[:7]
	for _, receiver := range []string{"slack", "teams", "discord"} {
		heard(receiver, title)
	}
	u.page.Shows(heard("webhook", title))
}

func followJournal(u user) {
	u.pushShop()
	u.Own["/mnt/archive"] = filepath.Join(u.t.TempDir(), "archive")
	u.page.Next(`The journal is intact`)
	u.Run("sorsa journal restore --data-dir restored sorsa.backup; sorsa journal export --data-dir restored", u.Repo.Head())
}

func followMonitoring(u user) {
	u.Write("sorsa-token", token)
	u.Flags, u.API = append(u.Flags, "--token-file", filepath.Join(u.Dir, "sorsa-token")), withToken(u.t, u.URL(), nil)
	u.runShop()
	u.Own["/etc/prometheus"], u.Own["sorsa.example.com:8080"] = u.Dir, u.Address
	u.Own["scrape_configs:"] = "global: {scrape_interval: 1s}\nscrape_configs:" // The default is a minute.
	u.page.Save("prometheus.yml")
	u.Run("cp " + testbed.Path("examples/alerts.yaml") + " .")
	address := testbed.FreeAddress(u.t)
	testbed.Start(u.t, testenv.Program(u.t, "prometheus"), "--config.file="+filepath.Join(u.Dir, "prometheus.yml"),
		"--storage.tsdb.path="+u.t.TempDir(), "--web.listen-address="+address).AwaitOutput(u.t, "Server is ready")
	u.Run("curl -s "+address+"/api/v1/rules", `"SorsaDown"`)
	u.await("curl -s "+address+"/api/v1/query?query=sorsa_git_reachable", `"job":"sorsa".*"1"`)
}

func followMigrating(u user) {
	plant(u.t, u.Plane, "cart", "cart:1", "port: 9000")
	u.Resource("shop/cart", "is Ready", func(live *resource.AnkkaService) bool { return live.Status.Lifecycle == resource.LifecycleReady })
	pods := u.Pods("shop")
	u.besideDeploy()
	u.Own["prod.kubeconfig"] = cluster.Kubeconfig
	u.page.Next(`Services found: 1`, `will roll no pod`)
	u.Push("Import")
	u.page.Next()
	u.Ready("shop/cart", 7)
	if now := u.Pods("shop"); len(pods) != 1 || !slices.Equal(pods, now) {
		u.t.Errorf("the pods were %v, and are %v", pods, now)
	}
}

// besideDeploy starts the shell in a folder in which the working copy is named deploy.
func (u user) besideDeploy() {
	u.Dir = u.t.TempDir()
	testbed.Must(u.t, os.Symlink(u.Repo.Dir, filepath.Join(u.Dir, "deploy")))
}

const chartTemplate = `{{range list "cart" "checkout" "frontend"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{.}}}
spec:
  selector: {matchLabels: {app: {{.}}}}
  template:
    metadata: {labels: {app: {{.}}}}
    spec: {containers: [{name: {{.}}, image: "registry.example.com/{{.}}:{{$.Values.tag}}"}]}
{{end}}`

func (u user) writeChart() {
	testenv.Program(u.t, "helm")
	for name, content := range map[string]string{
		"chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "chart/templates/all.yaml": chartTemplate,
		"chart/values.yaml": "tag: v1", "staging.yaml": "tag: v3", "prod.yaml": "tag: v2",
	} {
		u.Write(name, content)
	}
}

func followMovingIn(u user) {
	u.besideDeploy()
	u.writeChart()
	u.page.Next(`Valid: 3 services`)
	u.Repo.Write("projects/shop/environments/default.yaml", u.page.Take("yaml"))
	first := u.Push("Move the cart in")
	u.Start().Verdict(first, state.Succeeded)
	u.Run("kubectl get deployments -o yaml -n "+u.Own["ankka-shop"], `redis\.shop\.svc:6379`)
	if pods := u.Pods("shop"); len(pods) != 1 {
		u.t.Errorf("%d pods run, want only the cart's", len(pods))
	}

	u.Run("rm deploy") // The last section is another way to begin.
	u.Own[`# add "prod: {}" under environments in deploy/sorsa.yaml`] = `sed -i.old 's/^  staging: {}$/&\n  prod: {}/' deploy/sorsa.yaml`
	u.page.Next()
	u.Run("for e in staging prod; do sorsa render deploy -e $e -o table; done", `cart:v3.*cart:v2`)
}
