package prometheus

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const oneSeries = `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"pod":"a"},"values":[[1000.5,"7"]]}]}`

func trustOf(server *httptest.Server) *tls.Config {
	return server.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestAQueryCarriesTheLatestTokenToATrustedServer(t *testing.T) {
	var got string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got = r.URL.Path + " " + r.Header.Get("Authorization") + " " + r.FormValue("query")
		fmt.Fprint(w, oneSeries+"}")
	}))
	defer server.Close()
	token := "old"
	client, err := New(server.URL+"/prefix", func() (string, error) { return token, nil }, trustOf(server))
	if err != nil {
		t.Fatal(err)
	}
	token = "new"
	answer, err := client.Samples(t.Context(), `up{a="&b"}[1m]`)
	if want := `/prefix/api/v1/query Bearer new up{a="&b"}[1m]`; err != nil || got != want {
		t.Fatalf("the server got %q, want %q; the error is %v", got, want, err)
	}
	if sample := answer[0].Samples[0]; answer[0].Labels["pod"] != "a" || sample.Value != 7 || sample.At.UnixMilli() != 1000500 {
		t.Errorf("got %+v", answer)
	}

	distrustful, _ := New(server.URL, nil, nil)
	if err := distrustful.Check(t.Context()); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the authority, got the error %v", err)
	}
}

func TestWhatIsNotAWholeAnswerIsAnError(t *testing.T) {
	for want, answer := range map[string]struct {
		code int
		body string
	}{
		"may be partial: a store is down": {200, oneSeries + `,"warnings":["a store is down"]}`},
		"not a range":                     {200, `{"status":"success","data":{"resultType":"vector","result":[]}}`},
		"bad_response":                    {200, "<html>Sign in</html>"},
		"401":                             {401, "no"},
		"302":                             {302, ""},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(answer.code)
			fmt.Fprint(w, answer.body)
		}))
		client, _ := New(server.URL, nil, nil)
		if _, err := client.Samples(t.Context(), "up[1m]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
		server.Close()
	}
}

func TestABadAddressIsRefusedAndNotRepeated(t *testing.T) {
	for _, address := range []string{"prometheus:9090", "ftp://prometheus", "http://", "http://user:hunter2@prometheus"} {
		if _, err := New(address, nil, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got the error %v", address, err)
		}
	}
}

func TestAnErrorRepeatsNoCredential(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"refused Bearer (the token)": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"status":"error","errorType":"bad_data","error":"refused %s"}`, r.Header.Get("Authorization"))
		},
		"old Bearer (the token)": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, oneSeries+`,"warnings":["old %s"]}`, r.Header.Get("Authorization"))
		},
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(answer)
		client, _ := New(server.URL+"?key=hunter2", func() (string, error) { return "hunter2", nil }, nil)
		if err := client.Check(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got the error %v, want %q", err, want)
		}
		server.Close()
	}
}
