package scaffold

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/cli/scaffold/convert"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
)

// maxInputSize is far above any chart's output, and bounds what a wrong path can cost.
const maxInputSize = 64 << 20

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name))
}

// splitArguments tells the files that a shell pattern put after --file from the folder to write to, which comes last.
func splitArguments(args []string) (files, dir []string, err error) {
	files = args
	if last := len(args) - 1; last >= 0 && !isManifestName(args[last]) {
		if info, err := os.Stat(args[last]); err != nil || info.IsDir() {
			files, dir = args[:last], args[last:]
		}
	}
	for _, name := range files {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			return nil, nil, term.Usagef("%s is a folder: give it with --file to read it, or last to write to it", name)
		}
	}
	return files, dir, nil
}

// readInputs reads files, standard input for "-", and every manifest below a folder.
func readInputs(stdin io.Reader, names []string) (inputs []convert.Input, err error) {
	read := func(name string, from io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(from, maxInputSize+1))
		if len(data) > maxInputSize {
			return fmt.Errorf("%s is larger than %d MiB: import it in parts", name, maxInputSize>>20)
		}
		inputs = append(inputs, convert.Input{Name: name, Data: data})
		return err
	}
	readFile := func(name string) error {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return read(name, file)
	}
	for _, name := range names {
		switch info, statErr := os.Stat(name); {
		case name == "-":
			err = read("stdin", stdin)
		case statErr == nil && info.IsDir():
			err = filepath.WalkDir(name+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() || !isManifestName(name) {
					return err
				}
				return readFile(name)
			})
		default:
			err = readFile(name)
		}
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}
