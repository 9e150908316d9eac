package remote

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// recording is a server that says one fixed text, a byte at a time, whatever it is asked.
type recording struct{ io.Reader }

func (r recording) open(*Conversation) (io.Reader, error)         { return r, nil }
func (r recording) send(*Conversation, []byte) (io.Reader, error) { return r, nil }
func (recording) end(_ *Conversation, err error) error            { return err }
func (recording) close()                                          {}

const tip = "1234567890123456789012345678901234567890"

func replay(t *testing.T, text string) (found Listing, pack string, err error) {
	client := &Client{Config{Timeout: time.Minute}, recording{iotest.OneByteReader(strings.NewReader(text))}}
	err = client.Talk(t.Context(), func(c *Conversation) (err error) {
		if found, err = c.Find("refs/heads/main"); err != nil || found.Hash.IsZero() {
			return err
		}
		return c.Fetch(found.Hash, nil, func(in io.Reader) error {
			data, err := io.ReadAll(in)
			pack = string(data)
			return err
		})
	})
	return found, pack, err
}

var (
	service  = packet("# service=git-upload-pack") + flush
	version0 = packet(tip+" HEAD\x00multi_ack_detailed side-band-64k") + packet(tip+" refs/heads/main") + packet("shallow "+tip) + flush
	version2 = packet("version 2") + packet("ls-refs") + flush + packet(tip+" refs/heads/main2") + packet(tip+" refs/heads/main") + flush

	// bands holds both kinds of keep-alive, and progress that was not asked for.
	bands = "0005\x01" + packet("\x02Counting") + "0007\x01PA" + "0004" + "0007\x01CK" + flush

	dialects = []string{
		version2 + packet("packfile") + bands,
		service + version2 + packet("shallow-info") + packet("shallow "+tip) + delimiter + packet("packfile") + bands + "0002",
		service + version0 + packet("ACK "+tip+" common") + packet("ACK "+tip+" ready") + packet("ACK "+tip) + bands,
		packet("version 1") + version0 + "0007NAK" + bands,
	}
)

func TestEveryDialectGivesThePackAndNoPartOfOnePassesForAnAnswer(t *testing.T) {
	for _, text := range dialects {
		if found, pack, err := replay(t, text); err != nil || found.Hash != plumbing.NewHash(tip) || pack != "PACK" {
			t.Errorf("%q: got %v, %q, %v", text, found, pack, err)
		}
		for cut := range len(strings.TrimSuffix(text, "0002")) {
			if _, _, err := replay(t, text[:cut]); err == nil {
				t.Errorf("%q passed for a whole answer", text[:cut])
			}
		}
	}
}

func TestFailureInsideAPackIsReported(t *testing.T) {
	for failure, want := range map[string]string{
		packet("\x03out of memory"): "out of memory",
		packet("ERR shutting down"): "shutting down",
		packet("\x07"):              "not Git's protocol",
	} {
		if _, _, err := replay(t, version2+packet("packfile")+"0007\x01PA"+failure+flush); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzConversation checks that any answer ends, in one short line of error or in what the server really said.
func FuzzConversation(f *testing.F) {
	for _, text := range dialects {
		f.Add(text)
	}
	f.Add(packet("ERR access denied"))
	f.Fuzz(func(t *testing.T, text string) {
		switch found, _, err := replay(t, text); {
		case err != nil && (len(err.Error()) > 500 || strings.ContainsAny(err.Error(), "\n\r\x1b\x00")):
			t.Fatalf("got the error %q", err)
		case !found.Hash.IsZero() && !strings.Contains(strings.ToLower(text), found.Hash.String()+" refs/heads/main"):
			t.Fatalf("found %s, which the server did not say", found.Hash)
		}
	})
}
