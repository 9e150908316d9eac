package testbed

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The provider's one client, and the password of each of its accounts.
const (
	ProviderClientID     = "sorsa"
	ProviderClientSecret = "client-s3cret"
	ProviderPassword     = "password"
)

// Provider is a real OpenID Connect provider on loopback: Debian's Glewlwyd, with its own sign-in pages.
// It insists on PKCE, and puts each account's groups in the claim "groups".
type Provider struct {
	Issuer  string
	Process *Process

	t     T
	url   string
	admin *http.Client
}

const providerConfig = `
bind_address="127.0.0.1"
port=%[1]s
external_url="http://127.0.0.1:%[1]s"
api_prefix="api"
login_url="login.html"
cookie_secure=0
log_mode="console"
log_level="INFO"
database={type="sqlite3" path="%[2]s/database"}
static_files_path="%[2]s/pages/"
static_files_mime_types=(
	{extension=".html" mime_type="text/html"}, {extension=".css" mime_type="text/css"},
	{extension=".js" mime_type="text/javascript"}, {extension=".json" mime_type="application/json"})
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
`

// providerSetup fills a new database, and gives accounts a list of groups.
const providerSetup = `
PRAGMA synchronous = OFF;
.read /usr/share/dbconfig-common/data/glewlwyd/install/sqlite3
UPDATE g_user_module_instance SET gumi_parameters = json_set(gumi_parameters, '$.data-format.groups', json('{"multiple": true, "read": true, "write": true}'));
UPDATE g_scope SET gs_password_required = 1;
`

const providerPlugin = `{"module": "oidc", "name": "oidc", "display_name": "OpenID Connect", "enabled": true, "parameters": {
	"iss": %q, "jwt-type": "rsa", "jwt-key-size": "256", "key": %q, "cert": %q,
	"access-token-duration": 600, "refresh-token-duration": 600, "code-duration": 600, "pkce-allowed": true, "pkce-required": true,
	"auth-type-code-enabled": true, "auth-type-id-token-enabled": true, "auth-type-token-enabled": false, "auth-type-none-enabled": false,
	"auth-type-password-enabled": false, "auth-type-client-enabled": false, "auth-type-refresh-enabled": false,
	"email-claim": "mandatory", "claims": [{"name": "groups", "user-property": "groups", "type": "string", "mandatory": true}]}}`

// StartProvider starts the program, with a client that may send browsers back to one address.
func StartProvider(t T, program, redirect string) *Provider {
	t.Helper()
	dir, address := t.TempDir(), FreeAddress(t)
	p := &Provider{t: t, url: "http://" + address, Issuer: "http://" + address + "/api/oidc"}
	setup := exec.Command("sqlite3", filepath.Join(dir, "database"))
	setup.Stdin = strings.NewReader(providerSetup)
	Must(t, setup.Run())
	// The packaged pages hold links, which it will not follow, and a folder where their config.json should be.
	const copyPages = `cp -RL /usr/share/glewlwyd/webapp "$0" && rm -r "$0/config.json" && cp /usr/share/glewlwyd/templates/config.json "$0"`
	Must(t, exec.Command("sh", "-c", copyPages, filepath.Join(dir, "pages")).Run())
	Must(t, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil, providerConfig, strings.TrimPrefix(address, "127.0.0.1:"), dir), 0o600))
	p.Process = Start(t, program, "--config-file", filepath.Join(dir, "config"))
	p.Process.AwaitOutput(t, "Glewlwyd started")

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	Must(t, err)
	p.admin = p.logIn("admin")
	p.call(p.admin, http.MethodPost, "/mod/plugin/", providerPlugin, p.Issuer,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
	p.call(p.admin, http.MethodPost, "/client/", `{"client_id": %q, "name": "sorsa", "enabled": true, "confidential": true, "client_secret": %q, "scope": [],
		"redirect_uri": [%q], "authorization_type": ["code"], "token_endpoint_auth_method": ["client_secret_basic"]}`, ProviderClientID, ProviderClientSecret, redirect)
	return p
}

// Account adds NAME@example.com in a group, with its consent to the client already given.
// It returns an HTTP client that is logged in to the provider as that account.
func (p *Provider) Account(name, group string) *http.Client {
	p.t.Helper()
	p.call(p.admin, http.MethodPost, "/user/", `{"username": %[1]q, "email": "%[1]s@example.com", "password": %[2]q, "enabled": true,
		"scope": ["openid", "g_profile"], "groups": ["everyone", %[3]q]}`, name, ProviderPassword, group)
	client := p.logIn(name)
	p.call(client, http.MethodPut, "/auth/grant/"+ProviderClientID, `{"scope": "openid"}`)
	return client
}

func (p *Provider) logIn(name string) *http.Client {
	p.t.Helper()
	jar, err := cookiejar.New(nil)
	Must(p.t, err)
	client := &http.Client{Jar: jar}
	p.call(client, http.MethodPost, "/auth/", `{"username": %q, "password": %q}`, name, ProviderPassword)
	return client
}

func (p *Provider) call(client *http.Client, method, path, format string, args ...any) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.url+"/api"+path, strings.NewReader(fmt.Sprintf(format, args...)))
	Must(p.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	Must(p.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		p.t.Fatalf("the provider answered %s %s with %s", method, path, response.Status)
	}
}
