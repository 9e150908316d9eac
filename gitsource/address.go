package gitsource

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

// scpForm is [user@]host:path. As in Git, a slash before the colon makes it a local path.
var scpForm = regexp.MustCompile(`^(?:([^/]+)@)?(\[[^/\]]+\]|[^/:@]+):(.*)$`)

// bareCredentials is how a URL starts when it has a password but its scheme was left out.
var bareCredentials = regexp.MustCompile(`^[^/@]*:[^/]*@`)

// parseAddress understands what "git clone" does. It returns a local repository as a file URL with an absolute path.
func parseAddress(text string) (*url.URL, error) {
	if text == "" {
		return nil, errors.New("the repository's URL is empty")
	}
	if !strings.Contains(text, "://") {
		parts := scpForm.FindStringSubmatch(text)
		if parts == nil || filepath.VolumeName(text) != "" {
			return localAddress(text)
		}
		if bareCredentials.MatchString(text) {
			return nil, fmt.Errorf("%s has credentials but no scheme; start it with https://", Redact(text))
		}
		return &url.URL{Scheme: "ssh", User: url.User(parts[1]), Host: parts[2], Path: parts[3]}, nil
	}
	u, err := url.Parse(text)
	// A "/" or "#" in a password can also make it parse as a host and a path.
	if err != nil || u.User == nil && u.Scheme != "file" && strings.Contains(text, "@") { // err would quote the credentials
		return nil, fmt.Errorf("%s is not a valid URL; percent-encode special characters in a password, and any @ in the path", Redact(text))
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
		return nil, fmt.Errorf("%s names no host", Redact(text))
	}
	return u, nil
}

func localAddress(dir string) (*url.URL, error) {
	dir, err := filepath.Abs(dir)
	if filepath.Base(dir) == ".git" {
		dir = filepath.Dir(dir)
	}
	return &url.URL{Scheme: "file", Path: dir}, err
}

// Identity returns the same text for every spelling of one repository: its host and path, without
// scheme, user, port, ".git" or a last slash. For a local repository it is the absolute path.
func Identity(url string) string {
	u, err := parseAddress(url)
	if err != nil {
		return Redact(url)
	} else if u.Scheme == "file" {
		return u.Path
	}
	// Two web ports on one host are two servers, while an SSH port is only another way in.
	host := strings.ToLower(u.Hostname())
	if port := u.Port(); u.Scheme != "ssh" && port != "" && port != "80" && port != "443" {
		host = net.JoinHostPort(host, port)
	}
	return host + strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+u.Path), ".git"), "/")
}

// Redact returns a URL, even a malformed one, without whatever could be a credential.
func Redact(url string) string {
	scheme, rest, isURL := strings.Cut(url, "://")
	if !isURL {
		return bareCredentials.ReplaceAllString(url, "")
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
