package sealed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"

	"filippo.io/age"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAValueIsAnAgeFileOfTheProjectAndTheValue(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	text := must(Seal([]string{key.Recipient().String()}, "shop", []byte("a\nb\n")))
	file := must(base64.StdEncoding.DecodeString(text))
	if got := string(must(io.ReadAll(must(age.Decrypt(bytes.NewReader(file), key))))); got != "shop\na\nb\n" {
		t.Errorf("got the plaintext %q", got)
	}
	if err := Check(text); err != nil {
		t.Error(err)
	}
}

func TestWhatOpens(t *testing.T) {
	older, newer, other := must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity())
	keys := must(ParseKeys([]byte("# two keys\n" + older.String() + "\n\n" + newer.String() + "\n")))
	seal := func(to *age.X25519Identity, project string) string {
		return must(Seal([]string{to.Recipient().String()}, project, []byte("value")))
	}
	good := seal(newer, "shop")
	for name, tc := range map[string]struct {
		text string
		want error
	}{
		"the first key":         {seal(older, "shop"), nil},
		"the second key":        {good, nil},
		"wrapped over lines":    {good[:70] + "\n  " + good[70:] + "\n", nil},
		"another key":           {seal(other, "shop"), ErrNoKey},
		"another project":       {seal(newer, "bank"), ErrOtherProject},
		"a longer project name": {seal(newer, "shop-2"), ErrOtherProject},
		"cut short":             {good[:len(good)-8], ErrMalformed},
		"not base64":            {"hunter2!", ErrMalformed},
		"empty":                 {"", ErrMalformed},
	} {
		value, err := keys.Open("shop", tc.text)
		if !errors.Is(err, tc.want) || (err == nil) != (string(value) == "value") {
			t.Errorf("%s: got %q and %v, want %v", name, value, err, tc.want)
		}
	}
}

func TestAKeyInTheWrongPlaceIsRefusedAndNotQuoted(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	private := key.String()
	_, sealErr := Seal([]string{private}, "shop", nil)
	_, parseErr := ParseKeys([]byte(private + "X"))
	for _, err := range []error{sealErr, parseErr, CheckRecipient(private), Check(private)} {
		if err == nil || strings.Contains(err.Error(), private[16:40]) {
			t.Errorf("got %v, want an error without the key", err)
		}
	}
	if err := CheckRecipient(key.Recipient().String()); err != nil {
		t.Error(err)
	}
}
