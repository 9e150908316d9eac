package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/web"
)

// Kind is a forge's API.
type Kind string

// The kinds. Forgejo has Gitea's API.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

// kinds maps each name that a flag, a route or the first label of a host may use.
var kinds = map[string]Kind{"github": GitHub, "gitlab": GitLab, "gitea": Gitea, "forgejo": Gitea}

var apiPaths = map[Kind]string{GitHub: "/api/v3", GitLab: "/api/v4", Gitea: "/api/v1"}

func unknownKind(kind Kind) error {
	return fmt.Errorf("unknown forge %q: use github, gitlab, or gitea (for Forgejo too)", kind)
}

// Location is a repository on a forge.
type Location struct {
	Kind Kind
	// API is the root of the forge's API.
	API string
	// Repository is OWNER/NAME. On GitLab it may have more parts, or be a number.
	Repository string
}

func (l Location) ownerAndName() (owner, name string) {
	owner, name, _ = strings.Cut(l.Repository, "/")
	return owner, name
}

// Serves reports whether a Git URL leads to this forge over HTTP, with no password
// of its own, so that the forge's token may be sent to it.
func (l Location) Serves(gitURL string) bool {
	git, errGit := url.Parse(gitURL)
	api, errAPI := url.Parse(l.API)
	if errGit != nil || errAPI != nil {
		return false
	}
	_, hasPassword := git.User.Password()
	sameHost := strings.EqualFold(git.Host, api.Host) || strings.EqualFold("api."+git.Host, api.Host)
	return sameHost && git.Scheme == api.Scheme && !hasPassword
}

// Locate fills in what is not given from the repository's Git URL, where that is
// plain, and checks the whole. Its errors name the flag to set, and quote no URL.
func Locate(gitURL string, given Location) (Location, error) {
	site, path := splitGitURL(gitURL)
	var api *url.URL
	if given.API != "" {
		var err error
		if api, err = parseAPI(given.API); err != nil {
			return Location{}, err
		}
	}

	kind := cmp.Or(kindOf(api), kindOf(site))
	if given.Kind != "" {
		if kind = kinds[strings.ToLower(string(given.Kind))]; kind == "" {
			return Location{}, unknownKind(given.Kind)
		}
	}
	if kind == "" {
		return Location{}, errors.New("the repository's URL does not say which forge it is on: set --forge to github, gitlab or gitea")
	}

	root, repository := splitRoot(kind, api, path)
	if api == nil {
		if site == nil {
			return Location{}, errors.New("the repository's URL names no host: set --forge-url to the root of the forge's API")
		}
		api = apiOf(kind, *site, root)
	}
	// GitHub's root may have any path, so it is taken as given.
	if suffix := apiPaths[kind]; kind != GitHub && !strings.HasSuffix(api.Path, suffix) {
		api.Path += suffix
	}
	if given.Repository == "" && site == nil {
		repository = ""
	}
	location := Location{Kind: kind, API: api.String(), Repository: cmp.Or(strings.Trim(given.Repository, "/"), repository)}
	return location, location.checkRepository()
}

var repositoryPattern = regexp.MustCompile(`^[\w.+-]+(/[\w.+-]+)*$`)

func (l Location) checkRepository() error {
	parts := strings.Split(l.Repository, "/")
	numeric := strings.Trim(l.Repository, "0123456789") == ""
	shaped := len(parts) == 2 || l.Kind == GitLab && (len(parts) > 2 || numeric)
	if !shaped || !repositoryPattern.MatchString(l.Repository) || slices.Contains(parts, "..") || slices.Contains(parts, ".") {
		return errors.New("the repository's name on the forge is missing or malformed: set --forge-repo to OWNER/NAME")
	}
	return nil
}

func parseAPI(text string) (*url.URL, error) {
	api := web.Parse(strings.TrimRight(text, "/"))
	switch {
	case api == nil:
		return nil, errors.New("--forge-url must be an http or https URL, such as https://git.example.com/api/v1")
	case !web.IsPlain(text):
		return nil, errors.New("--forge-url must hold no credentials, query or fragment: put the token in --forge-token-file")
	}
	return api, nil
}

var scpPattern = regexp.MustCompile(`^(?:[^/]+@)?([^/:@]{2,}):(.+)$`)

// splitGitURL returns the likely address of the forge's web pages, or nil for a local repository, and the path.
func splitGitURL(gitURL string) (site *url.URL, path string) {
	if match := scpPattern.FindStringSubmatch(gitURL); match != nil && !strings.Contains(gitURL, "://") {
		site, path = &url.URL{Scheme: "https", Host: match[1]}, match[2]
	} else if parsed, err := url.Parse(gitURL); err == nil && parsed.Host != "" {
		site, path = &url.URL{Scheme: parsed.Scheme, Host: parsed.Host}, parsed.Path
		if parsed.Scheme != "http" && parsed.Scheme != "https" {
			site.Scheme, site.Host = "https", strings.TrimSuffix(parsed.Host, ":"+parsed.Port()) // the port is SSH's
		}
	} else {
		return nil, ""
	}
	site.Host = strings.ToLower(site.Host)
	if host, ok := hostAliases[site.Host]; ok {
		site.Host = host
	}
	return site, strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}

var hostAliases = map[string]string{"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}

// kindOf knows the hosted services, hosts named after their forge, and the paths of their APIs.
func kindOf(address *url.URL) Kind {
	if address == nil {
		return ""
	}
	for kind, suffix := range apiPaths {
		if strings.HasSuffix(address.Path, suffix) {
			return kind
		}
	}
	switch host := address.Hostname(); {
	case host == "api.github.com" || strings.HasSuffix(host, ".ghe.com"):
		return GitHub
	case host == "codeberg.org":
		return Gitea
	default:
		label, _, _ := strings.Cut(host, ".")
		return kinds[label]
	}
}

// splitRoot separates the folder that a forge is served under from the repository's name.
// GitLab's groups nest, so there only the API's address can tell.
func splitRoot(kind Kind, api *url.URL, path string) (root, repository string) {
	if kind == GitLab {
		if api != nil {
			root = strings.TrimSuffix(api.Path, apiPaths[GitLab])
		}
		return root, strings.TrimPrefix(strings.TrimPrefix("/"+path, root+"/"), "/")
	}
	parts := strings.Split(path, "/")
	if len(parts) <= 2 {
		return "", path
	}
	return "/" + strings.Join(parts[:len(parts)-2], "/"), strings.Join(parts[len(parts)-2:], "/")
}

func apiOf(kind Kind, site url.URL, root string) *url.URL {
	if kind == GitHub && (site.Host == "github.com" || strings.HasSuffix(site.Host, ".ghe.com")) {
		return &url.URL{Scheme: "https", Host: "api." + site.Host}
	}
	site.Path = root + apiPaths[kind]
	return &site
}
