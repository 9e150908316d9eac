package resolve

import (
	_ "crypto/sha256" // The parser of image references knows only the digests that are linked in.
	_ "crypto/sha512"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/netip"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/distribution/reference"
	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

// The rules here judge a text by the parser that will read it in the cluster, where there is one.

func image(text string) string {
	_, err := reference.ParseNormalizedNamed(text)
	switch {
	case err == nil:
		return ""
	case strings.Contains(text, "://"):
		// Not quoted, since a URL may hold a password.
		return "cannot be a URL: remove its scheme, as in registry.example.com/cart:1.4.2"
	case strings.Contains(text, "+"):
		return fmt.Sprintf("cannot be %s: a tag has no +, and registries write _ in its place", quote(text))
	case strings.Contains(err.Error(), "lowercase"):
		return fmt.Sprintf("cannot be %s: write the repository's name in lower case", quote(text))
	case strings.Contains(text, "@"):
		return fmt.Sprintf("cannot be %s: write a reference such as registry.example.com/cart@sha256: and 64 hexadecimal digits", quote(text))
	}
	return fmt.Sprintf("cannot be %s: write a reference such as registry.example.com/cart:1.4.2", quote(text))
}

func cronSchedule(text string) string {
	if strings.Contains(text, "TZ") {
		return "cannot hold a time zone: set schedule.timezone"
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return fmt.Sprintf(`cannot be %s (%s): write minute, hour, day, month and weekday, such as "0 3 * * *"`, quote(text), shorten(err.Error()))
	}
	// The parser looks five years ahead, so any start will do.
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return fmt.Sprintf("cannot be %s, since that day never comes: correct the day or the month", quote(text))
	}
	return ""
}

// sealedValue and recipient do not quote the text, which may be a secret pasted by mistake.
func sealedValue(text string) string {
	if err := sealed.Check(text); err != nil {
		return fmt.Sprintf("is not sealed, since %v: make it with sorsa services set-secret", err)
	}
	return ""
}

func recipient(text string) string {
	if err := sealed.CheckRecipient(text); err != nil {
		return fmt.Sprintf("cannot be used, since %v: age-keygen -y prints the operator's", err)
	}
	return ""
}

func base64Text(text string) string {
	if data, err := base64.StdEncoding.DecodeString(text); err != nil || len(data) == 0 {
		return "is not base64: encode the file, or put it under files/ and name it in from"
	}
	return ""
}

func headerValue(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "holds a line break or another control character: write one line"
	}
	return ""
}

// maxPathLength is Linux's PATH_MAX.
const maxPathLength = 4096

func filePath(text string) string {
	switch top, _, _ := strings.Cut(strings.TrimPrefix(text, "/"), "/"); {
	case !path.IsAbs(text) || path.Clean(text) != text || text == "/" || len(text) >= maxPathLength || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Sprintf("cannot be %s: write an absolute path such as /etc/app/app.yaml, with no trailing /, . or ..", quote(text))
	case top == "proc" || top == ".sorsa":
		return fmt.Sprintf("cannot be %s, since the platform mounts /%s: choose another path", quote(text), top)
	}
	return ""
}

func sourcePath(text string) string {
	if !fs.ValidPath(text) || !strings.HasPrefix(text, FilesDir+"/") || len(text) >= maxPathLength {
		return fmt.Sprintf("cannot be %s: name a file under %s/ at the deployment root, such as %[2]s/app.yaml", quote(text), FilesDir)
	}
	return ""
}

var hostnameForm = subdomain(253)

func hostname(text string) string {
	if _, err := netip.ParseAddr(text); err == nil || !strings.Contains(text, ".") {
		return fmt.Sprintf("cannot be %s: write a whole name, such as shop.example.com", quote(text))
	}
	for label := range strings.SplitSeq(text, ".") {
		if len(label) > 63 {
			return fmt.Sprintf("has a part of %d characters, and DNS allows 63: shorten it", len(label))
		}
	}
	return hostnameForm(text)
}

const resourceAdvice = "write cpu, memory, ephemeral-storage, hugepages-SIZE, or a device such as nvidia.com/gpu"

func resourceName(name string) string {
	isStandard := name == string(corev1.ResourceCPU) || name == string(corev1.ResourceMemory) || name == string(corev1.ResourceEphemeralStorage)
	if isStandard || (strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)) && qualifiedName(name) == "" {
		return ""
	}
	return fmt.Sprintf("cannot be %s: %s", quote(name), resourceAdvice)
}
