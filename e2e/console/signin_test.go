package console

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/server/signin"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// startProvider starts a provider with two accounts, member in the group platform and outsider in another.
// It returns a client for each, which is logged in to the provider.
func startProvider(t *testing.T, console string) (provider *testbed.Provider, member, outsider *http.Client) {
	provider = testbed.StartProvider(t, testenv.Program(t, "glewlwyd"), console+signin.CallbackPath)
	return provider, provider.Account("member", "platform"), provider.Account("outsider", "platform-guests")
}

// signIn goes through the provider's own pages, as someone who is not yet logged in there.
func (b *tab) signIn(name string) {
	b.t.Helper()
	b.await("document.activeElement.id", "sign-in")
	if _, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, chromedp.Void{}); err != nil {
		b.t.Fatal(err)
	}
	b.click("#sign-in")
	b.click("#username")
	b.press(name + kb.Tab + testbed.ProviderPassword + kb.Enter)
	b.click("button[title^=Continue]")
}

// signingIn is the part of TestTheBuiltProgram that signs in to a control plane that runs shop/cart.
func signingIn(t *testing.T, p *rig.Plane) {
	b := openTab(t, p.URL()+"/services/shop/cart")
	for _, width := range []int64{1280, 390} {
		b.do(chromedp.EmulateViewport(width, 720))
		b.signIn("outsider")
		b.see(".failure", "in no group that may use this console")
		b.await(`document.body.textContent.includes("cart")`, "false")
		b.await(legible(".entry", "Your account is in no group"), "true")
		b.photograph("refused-" + b.eval("innerWidth"))

		b.do(chromedp.Navigate(p.URL() + "/services/shop/cart"))
		b.await("document.activeElement.id", "sign-in")
		b.eval(`sessionStorage.setItem("sorsa:/:token", "revoked")`)
		b.signIn("member")
		b.await(texts("h1, .reader"), "shop/cart|member@example.com")
		b.await("document.cookie.includes('sorsa')", "false")
		b.click("#sign-out")
		b.await("document.activeElement.id", "sign-in")
		b.do(chromedp.Reload())
	}
	if log := p.Process.Output(); !strings.Contains(log, "platform-guests") || strings.Contains(log, testbed.ProviderClientSecret) {
		t.Errorf("want the refused account's groups, and no secret, in the log:\n%s", log)
	}
}

// pass follows a sign-in through the provider, and returns the callback that it ends in, which it does not call.
func pass(t *testing.T, account *http.Client, begin string) (callback *url.URL) {
	t.Helper()
	account.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == signin.CallbackPath {
			callback = next.URL
			return http.ErrUseLastResponse
		}
		next.URL.RawQuery += "&g_continue" // what the provider's Continue button adds
		return nil
	}
	if call(t, account, http.MethodGet, begin, nil); callback == nil {
		t.Fatal("the provider did not send the browser back")
	}
	account.CheckRedirect = nil
	return callback
}

// call returns the status of the last response, and the address that gave it.
func call(t *testing.T, client *http.Client, method, address string, header http.Header) (code int, final string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	testbed.Must(t, err)
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Request.URL.String()
}

func TestASessionOnlyReadsAndAFailedSignInGivesNone(t *testing.T) {
	f, console := readyFleet(t, 1)
	provider, member, outsider := startProvider(t, console)
	var log bytes.Buffer
	restart := func(secret, claim string) {
		f.Stop()
		f.Serve(server.Config{SignIn: signin.New(signin.Config{
			Issuer: provider.Issuer, ClientID: testbed.ProviderClientID, ClientSecret: func() (string, error) { return secret, nil },
			PublicURL: console, Groups: []string{"platform"}, GroupsClaim: claim, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})})
	}
	begin := console + "/auth/sign-in?return="
	finish := func(what string, account *http.Client, callback *url.URL, wantPage string, wantCode int) {
		t.Helper()
		_, page := call(t, account, http.MethodGet, callback.String(), nil)
		if code, _ := call(t, account, http.MethodGet, console+"/api/v1/status", nil); page != console+wantPage || code != wantCode {
			t.Errorf("%s: ended at %s, and the API then answered %d", what, page, code)
		}
	}

	restart("wrong-s3cret", "groups")
	finish("with a wrong client secret", member, pass(t, member, begin), "/?signin=failed", http.StatusUnauthorized)
	restart(testbed.ProviderClientSecret, "roles")
	finish("with a claim that neither the ID token nor UserInfo has", member, pass(t, member, begin), "/?signin=refused", http.StatusUnauthorized)
	restart(testbed.ProviderClientSecret, "groups")
	finish("outside the groups", outsider, pass(t, outsider, begin), "/?signin=refused", http.StatusUnauthorized)
	finish("in another browser", outsider, pass(t, member, begin), "/?signin=expired", http.StatusUnauthorized)
	mixed := pass(t, outsider, begin)
	mixed.RawQuery = url.Values{"state": mixed.Query()["state"], "code": pass(t, member, begin).Query()["code"]}.Encode()
	finish("with the code of another sign-in", outsider, mixed, "/?signin=failed", http.StatusUnauthorized)
	finish("with a page that is not the console's", member, pass(t, member, begin+url.QueryEscape(provider.Issuer)), "/", http.StatusOK)
	callback := pass(t, member, begin+url.QueryEscape("/commits?before=2"))
	finish("a member", member, callback, "/commits?before=2", http.StatusOK)

	request := &http.Request{Header: http.Header{}}
	for _, cookie := range member.Jar.Cookies(callback) {
		request.AddCookie(cookie)
	}
	if code, _ := call(t, member, http.MethodPost, console+"/auth/sign-out", http.Header{"Sec-Fetch-Site": {"same-site"}}); code != http.StatusForbidden {
		t.Errorf("signing out from another site's page gave %d", code)
	}
	late := pass(t, outsider, begin)
	provider.Process.Kill()
	finish("with the provider down", outsider, late, "/?signin=unavailable", http.StatusUnauthorized)
	servertest.CheckScopes(t, console, request.Header, []api.Scope{api.ReadScope}, http.StatusForbidden)
	// That ended by signing out, so a copy of the cookie is now worth nothing.
	servertest.CheckScopes(t, console, request.Header, nil, http.StatusUnauthorized)
	if f.Stop(); strings.Contains(log.String(), "s3cret") || !strings.Contains(log.String(), "check --oidc-client-id") {
		t.Errorf("want the fix for a wrong secret, and no secret, in the log:\n%s", &log)
	}
}
