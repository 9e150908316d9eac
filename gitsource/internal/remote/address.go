package remote

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Address is where a repository is.
type Address struct {
	// Local is the absolute path of a repository on this machine, or else empty.
	Local string
	url   *url.URL
}

// scpForm is [user@]host:path. As in Git, a slash before the colon makes it a local path.
var scpForm = regexp.MustCompile(`^(?:([^/]+)@)?(\[[^/\]]+\]|[^/:@]+):(.*)$`)

// bareCredentials is how a URL starts when it has a password but its scheme was left out.
var bareCredentials = regexp.MustCompile(`^[^/@]*:[^/]*@`)

// ParseAddress understands what "git clone" does, for HTTP, SSH and local paths.
func ParseAddress(text string) (Address, error) {
	if text == "" {
		return Address{}, errors.New("the repository's URL is empty")
	}
	if !strings.Contains(text, "://") {
		parts := scpForm.FindStringSubmatch(text)
		if parts == nil || filepath.VolumeName(text) != "" {
			return localAddress(text)
		}
		if bareCredentials.MatchString(text) {
			return Address{}, fmt.Errorf("%s has credentials but no scheme; start it with https://", Redact(text))
		}
		return Address{url: &url.URL{Scheme: "ssh", User: url.User(parts[1]), Host: parts[2], Path: parts[3]}}, nil
	}
	u, err := url.Parse(text)
	// A "/" or "#" in a password can also make it parse as a host and a path.
	if err != nil || u.User == nil && u.Scheme != "file" && strings.Contains(text, "@") { // err would quote the credentials
		return Address{}, fmt.Errorf("%s is not a valid URL; percent-encode special characters in a password, and any @ in the path", Redact(text))
	}
	switch u.Scheme {
	case "file":
		return localAddress(filepath.FromSlash(u.Path))
	case "ssh", "git+ssh", "ssh+git":
		u.Scheme = "ssh"
		if strings.HasPrefix(u.Path, "/~") {
			u.Path = u.Path[1:]
		}
	}
	if u.Hostname() == "" {
		return Address{}, fmt.Errorf("%s names no host", Redact(text))
	}
	return Address{url: u}, nil
}

func localAddress(dir string) (Address, error) {
	dir, err := filepath.Abs(dir)
	if filepath.Base(dir) == ".git" {
		dir = filepath.Dir(dir)
	}
	return Address{Local: dir}, err
}

// Identity is the same for every spelling of the address.
func (a Address) Identity() string {
	if a.Local != "" {
		return a.Local
	}
	// Two web ports on one host are two servers, while an SSH port is only another way in.
	host := strings.ToLower(a.url.Hostname())
	if port := a.url.Port(); a.url.Scheme != "ssh" && port != "" && port != "80" && port != "443" {
		host = net.JoinHostPort(host, port)
	}
	return host + strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+a.url.Path), ".git"), "/")
}

// Redact removes whatever could be a credential from a URL, even a malformed one.
func Redact(text string) string {
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		return bareCredentials.ReplaceAllString(text, "")
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 && scheme != "file" {
		// Over HTTP a token may stand alone as the user; over SSH the user is no secret.
		if !strings.Contains(scheme, "ssh") || strings.Contains(rest[:at], ":") {
			rest = rest[at+1:]
		}
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}
