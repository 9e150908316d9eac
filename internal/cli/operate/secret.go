package operate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

// Linux starts no program with a variable over 128 KiB, and a sealed file must fit in a descriptor.
const (
	maxVariable = 120 << 10
	maxFile     = 512 << 10
)

// secretName matches a variable's name or an absolute path. Above all it refuses NAME=VALUE.
var secretName = regexp.MustCompile(`^([\w.-]+|/[^=]+)$`)

func setSecretCommand() *command {
	c := newCommand("set-secret SERVICE... NAME", "Seal standard input, and give it to a service as a variable or a file",
		`NAME is a variable or, if it starts with /, the path of a file. The value is encrypted to the
environment's sealTo in sorsa.yaml, and only the operator can open it. On a terminal it is asked
for. A variable of one line loses its final line break; anything else is sealed exactly.`,
		"shop/cart API_KEY --environment prod --pr", "shop/cart /etc/tls/key.pem --push < key.pem")
	c.values = func() int { return 1 }
	// These errors repeat no argument, which might be the secret. So that NAME VALUE is never read
	// as SERVICE NAME, only the first service may be a bare name.
	c.Args = func(_ *cobra.Command, args []string) error {
		last := len(args) - 1
		notInFull := func(arg string) bool { return strings.Index(arg, "/") < 1 }
		if last < 1 || !secretName.MatchString(args[last]) || slices.ContainsFunc(args[1:last], notInFull) {
			return errors.New("give a service, or several as PROJECT/NAME, and a variable's name or a file's absolute path; the value comes only from standard input")
		}
		return nil
	}
	c.Flags().Lookup("project").Usage = projectUsage
	c.operation = func(values []string) (edit.Operation, error) {
		// The input can be read only once, for all services and however often the edit is made.
		return edit.SetSecret(values[0], sync.OnceValues(func() ([]byte, error) { return c.readSecret(values[0]) })), nil
	}
	return c
}

func (c *command) readSecret(name string) (value []byte, err error) {
	isVariable, limit := name[0] != '/', maxFile
	if isVariable {
		limit = maxVariable
	}
	value, err = c.readInput(name, limit+1)
	isTooLong := len(value) > limit
	// echo and editors end a line with a break, which nobody means as part of a password.
	if line, rest, found := bytes.Cut(value, []byte("\n")); isVariable && found && len(rest) == 0 {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the value: %w", err)
	case len(value) == 0:
		return nil, errors.New("the value is empty: give it on standard input")
	case isTooLong:
		return nil, fmt.Errorf("the value of %s is over %d KiB: keep it in a Secret, and name that in the descriptor", name, limit>>10)
	case isVariable && (!utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0):
		return nil, errors.New("a variable can hold only UTF-8 text: give a path in place of the name, to mount the value as a file")
	}
	return value, nil
}

// readInput reads at most limit bytes, or a line from a terminal without showing it. An interrupt ends it.
func (c *command) readInput(name string, limit int) ([]byte, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(c.InOrStdin(), int64(limit))) }
	if terminal, ok := c.InOrStdin().(*os.File); ok && term.IsTerminal(terminal) {
		fd := int(terminal.Fd())
		before, err := xterm.GetState(fd)
		if err != nil {
			return nil, err
		}
		defer xterm.Restore(fd, before) //nolint:errcheck // it matters only after an interrupt, which is the error then
		defer c.PrintErrln()
		c.PrintErr("Value of " + term.Plain(name) + " (one line, not shown): ")
		read = func() ([]byte, error) { return xterm.ReadPassword(fd) }
	}
	type input struct {
		value []byte
		err   error
	}
	done := make(chan input, 1)
	go func() {
		value, err := read()
		done <- input{value, err}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-c.Context().Done():
		return nil, errors.New("interrupted")
	}
}

func resealCommand() *command {
	c := newCommand("reseal --age-key-file FILE", "Seal again, to the current keys, every secret that an old key opens",
		`Each value is sealed to the sealTo of the environments that use it. Their services get a new
version, and so new pods. When it finds nothing more, Git no longer needs the old key.`,
		"--age-key-file old-key.txt --project shop --pr", "--age-key-file old-key.txt --dry-run")
	c.Args, c.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	keyFile := c.Flags().String("age-key-file", "", "the `FILE` that holds the old private key (required)")
	c.Flags().Lookup("project").Usage = "reseal only this project's secrets"
	c.Flags().Lookup("environment").Hidden = true
	c.RunE = func(*cobra.Command, []string) error {
		if *keyFile == "" {
			return term.Usagef("--age-key-file is required")
		} else if c.environment != "" {
			return term.Usagef("--environment has no meaning here: the key decides which values are sealed again")
		}
		content, err := os.ReadFile(*keyFile)
		if failure, ok := errors.AsType[*os.PathError](err); ok {
			return fmt.Errorf("--age-key-file must name a file: %w", failure.Err) // the name might be the key itself
		}
		keys, err := sealed.ParseKeys(content)
		if err != nil {
			return fmt.Errorf("%s: %w", *keyFile, err)
		}
		return c.commit(func(tree plan.Tree) (*edit.Edit, error) { return edit.Reseal(tree, c.project, keys) })
	}
	return c
}
