package server_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestACertificateIsRenewedWithNoRestartAndNoBrokenStream(t *testing.T) {
	cert, key := testenv.Certificate(t, "old")
	newCert, newKey := testenv.Certificate(t, "new")
	trustOld, trustNew := must(secret.Trust("", cert)), must(secret.Trust("", newCert))
	var log bytes.Buffer
	plane, _ := serve(t, server.Config{TLS: must(secret.Serve(cert, key, slog.New(slog.NewTextHandler(&log, nil))))})
	url := strings.Replace(plane.URL, "http:", "https:", 1)
	served := func() []bool {
		return []bool{must(api.Connect(url, nil, trustOld)).Ping(t.Context()) == nil, must(api.Connect(url, nil, trustNew)).Ping(t.Context()) == nil}
	}

	events, done := 0, errors.New("done")
	err := must(api.Connect(url, nil, trustOld)).Watch(t.Context(), func() error {
		if events++; events > 1 {
			return done
		}
		equal(t, "at first", served(), []bool{true, false})
		equal(t, "error", os.Rename(newCert, cert), nil)
		equal(t, "with only the certificate renewed", [][]bool{served(), served()}, [][]bool{{true, false}, {true, false}})
		equal(t, "error", os.Rename(newKey, key), nil)
		equal(t, "renewed", served(), []bool{false, true})
		plane.Push("a1", "Start", "shop/cart=cart:1")
		return nil
	})
	if !errors.Is(err, done) {
		t.Errorf("the stream that began before the renewal ended: %v", err)
	}
	plane.Stop()
	equal(t, "warnings", strings.Count(log.String(), "still serving the previous"), 1)
}
