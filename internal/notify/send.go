package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/version"
	"github.com/sorsa-gitops/sorsa/internal/web"
)

const (
	sendTimeout = 15 * time.Second
	answerLimit = 4 << 10
	// A rate limit that names no wait gets unnamedWait, and none is believed beyond longestWait.
	unnamedWait = 30 * time.Second
	longestWait = time.Hour
)

// Send posts a notice once. It fails with a *forge.Error, whose class says whether and when to try again.
func (r *Receiver) Send(ctx context.Context, transport http.RoundTripper, notice Notice) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := r.request(ctx, notice.tidy())
	if err != nil {
		return &forge.Error{Class: forge.Refused, Message: "the notice cannot be written"}
	}
	response, err := web.Client(transport).Do(request)
	if err != nil {
		return &forge.Error{Message: noAnswer(err)}
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, answerLimit)) // the status has said whether it worked
	if response.StatusCode/100 == 2 {
		return nil
	}
	return r.refusal(response, answer)
}

func (r *Receiver) request(ctx context.Context, notice Notice) (*http.Request, error) {
	body, err := json.Marshal(formats[r.Kind](notice))
	if err != nil {
		return nil, err
	}
	address := r.address()
	if r.Kind == Discord {
		// Otherwise Discord answers before it has stored the message, and hides a failure to.
		query := address.Query()
		query.Set("wait", "true")
		address.RawQuery = query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sorsa/"+version.String())
	now := time.Now()
	if r.Kind == Webhook {
		request.Header.Set(standardwebhooks.HeaderWebhookID, notice.ID)
		request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	}
	if r.signer == nil {
		return request, nil
	}
	signature, err := r.signer.Sign(notice.ID, now, body)
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, err
}

// noAnswer names a failure in words of our own. Go's quote the host, which can be the secret part of a URL.
func noAnswer(err error) string {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return "its host name cannot be resolved: check the URL, and DNS"
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return "its certificate is not trusted: check the URL, or name its authority in SSL_CERT_FILE"
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return "it cannot be reached: " + errno.Error()
	}
	if timeout, is := errors.AsType[net.Error](err); is && timeout.Timeout() {
		return "it did not answer in time"
	}
	return "the connection ended with no answer: check the URL's scheme and port, and any proxy"
}

// errorCode matches Slack's reasons, such as channel_is_archived. Any other answer may repeat the URL, and is not shown.
var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func (r *Receiver) refusal(response *http.Response, answer []byte) *forge.Error {
	code := response.StatusCode
	e := &forge.Error{Code: code, Message: strings.TrimSpace(fmt.Sprintf("it answered %d %s", code, http.StatusText(code)))}
	if said := string(answer); errorCode.MatchString(said) && !strings.Contains(r.address().String(), said) {
		e.Message += " (" + said + ")"
	}
	switch code {
	case http.StatusTooManyRequests:
		e.Class, e.Wait = forge.Throttled, min(max(askedWait(response.Header, answer), time.Second), longestWait)
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		e.Class, e.Message = forge.Refused, e.Message+": check that its kind is right"
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone:
		e.Class, e.Message = forge.Denied, e.Message+": check that the webhook still exists, and that its URL and secret are whole"
	}
	if code/100 == 3 {
		e.Class, e.Message = forge.Denied, e.Message+": redirects are not followed, so give the final URL"
	}
	return e
}

func askedWait(header http.Header, answer []byte) time.Duration {
	var discord struct {
		Seconds float64 `json:"retry_after"`
	}
	if json.Unmarshal(answer, &discord) == nil && discord.Seconds > 0 {
		return time.Duration(min(discord.Seconds, longestWait.Seconds()) * float64(time.Second))
	}
	if wait, named := forge.NamedWait(header); named {
		return wait
	}
	return unnamedWait
}
