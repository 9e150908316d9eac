package remote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A packet is four hex digits of length and then data; see gitprotocol-common(5).
const (
	flush     = "0000"
	delimiter = "0001"

	maxPacket = 65520
)

var (
	errNotGit = errors.New("the answer is not Git's protocol; is this the URL of a repository?")
	errCutOff = errors.New("the server's answer is cut off")
)

func packet(line string) string {
	return fmt.Sprintf("%04x%s\n", len(line)+5, line)
}

// readPacket returns data that is valid until the next read. A flush is nil.
func readPacket(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(4)
	if err != nil {
		return nil, cutOff(err)
	}
	length, err := strconv.ParseUint(string(header), 16, 16)
	if err != nil {
		return nil, errNotGit
	}
	data, err := in.Peek(max(int(length), 4))
	if err != nil {
		return nil, cutOff(err)
	}
	_, _ = in.Discard(len(data)) // they are buffered
	if length == 0 {
		return nil, nil
	}
	return data[4:], nil
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutOff
	}
	return err
}

// readLine returns the next packet as text, and false at a flush.
func readLine(in *bufio.Reader) (line string, more bool, err error) {
	data, err := readPacket(in)
	line = strings.TrimSuffix(string(data), "\n")
	if message, refused := strings.CutPrefix(line, "ERR "); refused {
		return "", false, refusal(message)
	}
	return line, data != nil, err
}

// readLines visits each line up to a flush.
func readLines(in *bufio.Reader, visit func(string) error) error {
	for {
		line, more, err := readLine(in)
		if !more {
			return err
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

// refusal sorts a server's own words, which are all that SSH gives to go on.
func refusal(message string) error {
	says := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(strings.ToLower(message), phrase) {
				return true
			}
		}
		return false
	}
	switch {
	case says("not appear to be a git repository", "repository not found", "could not be found", "cannot find repository", "repository does not exist",
		"does not exist or you do not have permission"):
		return fmt.Errorf("%w: %s", ErrNotFound, message)
	case says("denied", "unauthorized", "not authorized"):
		return fmt.Errorf("%w: %s", ErrDenied, message)
	}
	return fmt.Errorf("the server says: %s", message)
}

// bandReader reads a pack from packets whose first byte tells data from progress and errors.
type bandReader struct {
	in      *bufio.Reader
	pending []byte
	ended   bool
}

const (
	dataBand     = 1
	progressBand = 2
	errorBand    = 3
)

func (r *bandReader) Read(p []byte) (int, error) {
	for len(r.pending) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		data, err := readPacket(r.in)
		switch {
		case err != nil:
			return 0, err
		case len(data) == 0:
			r.ended = data == nil
		case data[0] == dataBand:
			r.pending = data[1:]
		case data[0] == errorBand:
			return 0, fmt.Errorf("the server says: %s", data[1:])
		case bytes.HasPrefix(data, []byte("ERR ")):
			return 0, refusal(string(data[len("ERR "):]))
		case data[0] != progressBand:
			return 0, errNotGit
		}
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
