package web

import "testing"

func TestWhichURLsArePlain(t *testing.T) {
	for text, want := range map[string]bool{
		"https://example.com": true, "http://127.0.0.1:8080/sorsa/": true, "HTTPS://example.com": true,
		"": false, "example.com": false, "ftp://example.com": false, "https://": false, "https://:443": false,
		"https://me@example.com": false, "https://example.com?": false, "https://example.com/#top": false,
	} {
		if IsPlain(text) != want {
			t.Errorf("IsPlain(%q) is not %t", text, want)
		}
	}
}

func TestWhichHostsAreThisMachine(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost.": true, "127.0.0.2": true, "::1": true,
		"": false, "localhost.example.com": false, "127.0.0.1.example.com": false, "0.0.0.0": false,
	} {
		if IsLoopback(host) != want {
			t.Errorf("IsLoopback(%q) is not %t", host, want)
		}
	}
}
