package resolve

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/core/series"
	"github.com/sorsa-gitops/sorsa/internal/wallclock"
)

// A textRule returns what is wrong with one value, worded to follow the field's name, or "".
type textRule func(text string) string

// serviceField finds a field of a service by its dotted path, looking through lists and maps.
func serviceField(dotted string) (field *shape.Field) {
	s := manifest.ServiceShape
	for name := range strings.SplitSeq(dotted, ".") {
		for s.Elem != nil {
			s = s.Elem
		}
		field = s.Field(name)
		s = field.Shape
	}
	return field
}

var (
	imageField = serviceField("image")
	envField   = serviceField("env")
)

// textRules holds the rules that check and keys tags name.
var textRules = map[string]textRule{
	"base64":          base64Text,
	"baseDomain":      baseDomain,
	"bucketName":      matching(`[a-z0-9-]+`, 32, "use lower-case letters, digits and -"),
	"caller":          caller,
	"capability":      matching(`[A-Z][A-Z_]*`, 64, "write a Linux capability in upper case, such as NET_BIND_SERVICE"),
	"clock":           matching(`([01]\d|2[0-3]):[0-5]\d`, 16, "write a time from 00:00 to 23:59"),
	"cron":            cronSchedule,
	"date":            date,
	"days":            days,
	"deletePattern":   deletePattern,
	"dnsLabel":        matching(dnsLabel, 63, dnsLabelAdvice),
	"endpoint":        endpoint,
	"environmentName": environmentName,
	"filePath":        filePath,
	"headerName":      matching(`[-A-Za-z0-9]+`, 256, "use letters, digits and -"),
	"headerValue":     headerValue,
	"histogram":       selectorRule(series.ParseHistogram),
	"hostname":        hostname,
	"image":           image,
	"labelValue":      labelValue,
	"metricName":      matching(`[A-Za-z0-9_][-A-Za-z0-9_.:|]*`, 253, "use letters, digits and _-.:|"),
	"mountPath":       matching(`(/[A-Za-z0-9._~-]+)+`, 1024, "write a path such as /api/cart, with no trailing /, in letters, digits and ._~-"),
	"need":            need,
	"oneLine":         matching(`\PC*`, 256, "write one line"),
	"origin":          origin,
	"ownSecret":       ownSecret,
	"projectName":     projectName,
	"protocol":        matching(`\d{1,9}\.\d{1,9}`, 128, "write a version such as 1.22"),
	"qualifiedName":   qualifiedName,
	"recipient":       recipient,
	"resourceName":    resourceName,
	"sealed":          sealedValue,
	"secretKey":       secretKey,
	"secretName":      secretName,
	"selector":        selectorRule(series.Parse),
	"serviceName":     serviceName,
	"sourcePath":      sourcePath,
	"stepName":        matching(dnsLabel, 50, dnsLabelAdvice),
	"timezone":        timezone,
	"urlPath":         matching(`/[!-~]*`, 1024, "write a path such as /healthz"),
	"variableName":    variableName,
	"variableValue":   variableValue,
	"version":         matching(`\d{1,9}\.\d{1,9}\.\d{1,9}([-+][!-~]+)?`, 128, "write a version such as 0.14.0"),
}

const (
	dnsLabel       = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dnsLabelAdvice = "use lower-case letters, digits and -, with no - at either end"
	labelWord      = `[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?`
	labelAdvice    = "use letters, digits, -, _ and ., with a letter or a digit at each end"
	weekday        = `(mon|tue|wed|thu|fri|sat|sun)`
)

var (
	serviceName     = matching(`[a-z]([-a-z0-9]*[a-z0-9])?`, 63, "use lower-case letters, digits and -, starting with a letter and not ending with -")
	environmentName = matching(labelWord, 63, labelAdvice)
	projectLabel    = matching(dnsLabel, 46, dnsLabelAdvice)
	labelValue      = matching(`(`+labelWord+`)?`, 63, labelAdvice+", or make it an annotation")
	labelName       = matching(labelWord, 63, labelAdvice)
	labelPrefix     = subdomain(253)
	secretName      = subdomain(253)
	secretKey       = matching(`\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*`, 253, "use letters, digits, -, _ and .")
	// A hostname has at most 253 characters, of which its first label and a dot may take 64.
	baseDomain = subdomain(189)

	origin = matching(`\*|https?://([A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(:\d{1,5})?`, 300, "write * or an origin such as https://app.example.com, with no path")
	days   = matching(`daily|weekdays|weekends|`+weekday+`(-`+weekday+`)?(,`+weekday+`(-`+weekday+`)?)*`, 64, "write daily, weekdays, weekends, or days such as mon,wed-fri")
)

func matching(pattern string, maxLength int, advice string) textRule {
	whole := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return func(text string) string {
		switch {
		case !whole.MatchString(text):
			return fmt.Sprintf("cannot be %s: %s", quote(text), advice)
		case len(text) > maxLength:
			return fmt.Sprintf("has %d characters: shorten it to %d", len(text), maxLength)
		}
		return ""
	}
}

func subdomain(maxLength int) textRule {
	return matching(dnsLabel+`(\.`+dnsLabel+`)*`, maxLength, "use lower-case letters, digits, - and ., with a letter or a digit at each end")
}

func projectName(name string) string {
	if slices.Contains([]string{"platform", "local", "cloud-provider", "machine"}, name) || strings.HasSuffix(name, "-rehearsal") {
		return fmt.Sprintf("cannot be %s, which the platform reserves: choose another", quote(name))
	}
	return projectLabel(name)
}

func qualifiedName(key string) string {
	prefix, name, qualified := strings.Cut(key, "/")
	if !qualified {
		return labelName(key)
	}
	if complaint := labelPrefix(prefix); complaint != "" {
		return "has a prefix that " + complaint
	}
	return labelName(name)
}

var variablePattern = regexp.MustCompile(`^(\.[-_a-zA-Z0-9]|[-_a-zA-Z])[-._a-zA-Z0-9]*$`)

var reservedVariable = regexp.MustCompile(`^(POD_IP|ANKKA_(HTTP_PORT|GRPC_PORT|NAMESPACE_PREFIX|SERVICE_NAME|PROJECT_GRANTS|INSTALLATION|MODELS_ADDRESS` +
	`|CLUSTER_(MODE|SERVICE|POD_SELECTOR|CONTACT_POINTS)|PROCESS_(PORT|ADDRESS)|SIDECAR_(PORT|ADDRESS|BIND)` +
	`|WASM_(MODULE|INSTANCES|MAX_MEMORY_PAGES)|OTLP_(ENDPOINT|HEADERS)|MACHINE_(ISSUER|JWKS_URL|JWKS_CA)` +
	`|CLOUD_(PROVIDER|ACCOUNT|LOCATION|KMS_KEY|ACKNOWLEDGEMENT_BOUND|ROTATION_GRACE)|SECRET_(BACKEND|MOVE|RECORDS_URL|VERSIONS_KEPT)))$`)

// variableName does not quote a bad name, which is often NAME=value.
func variableName(name string) string {
	if !variablePattern.MatchString(name) || len(name) > 253 {
		return "is not a variable's name: use up to 253 letters, digits, _, - and ., not starting with a digit"
	}
	return ""
}

// maxVariableSize leaves room for a name under Linux's limit of 128 KiB on one variable.
const maxVariableSize = 127 << 10

func variableValue(value string) string {
	if len(value) > maxVariableSize {
		return fmt.Sprintf("is over %d KiB, more than a process can be given: put it in the image", maxVariableSize>>10)
	}
	return ""
}

// No service may read a platformSecret. A container service may read an ankkaSecret, since
// teams that come from other tools have Secrets with such names.
var (
	platformSecret = regexp.MustCompile(`-(service-tls|mount-tls|cluster-tls|database-tls)$|^ankka-db($|-)`)
	ankkaSecret    = regexp.MustCompile(`-(telemetry|storage)$|\.`)
)

const keptSecretAdvice = "since the platform keeps such names for its own Secrets: name yours differently"

func ownSecret(name string) string {
	if platformSecret.MatchString(name) {
		return fmt.Sprintf("cannot be %s, %s", quote(name), keptSecretAdvice)
	}
	return secretName(name)
}

func caller(text string) string {
	project, name, qualified := strings.Cut(text, "/")
	if text == "*" || !qualified && serviceName(text) == "" || qualified && projectLabel(project) == "" && serviceName(name) == "" {
		return ""
	}
	return fmt.Sprintf("cannot be %s: write service, project/service or *", quote(text))
}

// endpoint does not quote the URL, which may hold a password.
func endpoint(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return "is not the address of an object store: write a URL such as https://s3.example.com, with no credentials"
	}
	return ""
}

func timezone(name string) string {
	if _, err := wallclock.Zone(name); err != nil || name == "" {
		return fmt.Sprintf("cannot be %s: write an IANA name such as Europe/Helsinki", quote(name))
	}
	return ""
}

func deletePattern(pattern string) string {
	_, keyErr := manifest.ParseKey(pattern)
	if _, err := path.Match(pattern, ""); err != nil || keyErr != nil {
		return fmt.Sprintf("cannot be %s: write project/service, or a pattern such as project/*", quote(pattern))
	}
	return ""
}
