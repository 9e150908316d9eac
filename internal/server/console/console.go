// Package console serves the browser console: static files that hold no data, and
// so need no token. All that a page shows, it asks the API for.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed index.html
var index string

//go:embed assets
var assets embed.FS

// policy lets a page run our own files and talk to our own API, and nothing else.
// With Trusted Types required and no policy allowed, the browser refuses to parse any string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'self'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's own table may lack these, or be wrong, and a browser runs no module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// pages are the addresses that the scripts can draw. Each may also end in a slash.
var pages = []string{"/services", "/services/{project}", "/services/{project}/{name}", "/commits", "/commits/{sha}", "/environments"}

// Handler serves the pages and /assets/. Any other address gets a page that says there is none, with status 404.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", page)
	for _, pattern := range pages {
		mux.HandleFunc("GET "+pattern, page)
		mux.HandleFunc("GET "+pattern+"/{$}", page)
	}
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		describe(w.Header(), "index.html")
		w.WriteHeader(http.StatusNotFound)
		_, _ = w.Write(indexFor(r)) // it fails only if the client has gone
	})
	err := fs.WalkDir(assets, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := assets.ReadFile(name)
		mux.Handle("GET /"+name, file(name, content))
		return err
	})
	if err != nil {
		panic(fmt.Sprintf("read the embedded console: %v", err))
	}
	return mux
}

func page(w http.ResponseWriter, r *http.Request) { file("index.html", indexFor(r))(w, r) }

// indexFor returns a page that finds the root by climbing, so that it works under whatever prefix a proxy strips.
func indexFor(r *http.Request) []byte {
	root := "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
	return []byte(strings.Replace(index, "{root}", root, 1))
}

func file(name string, content []byte) http.HandlerFunc {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		describe(w.Header(), name)
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}

// describe sets a file's headers. A browser must check it again at each use, so that an upgrade never mixes two versions.
func describe(header http.Header, name string) {
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
}
