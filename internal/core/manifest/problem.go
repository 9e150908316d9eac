package manifest

import "fmt"

// Problem is one thing wrong at one place in a repository. Its message names the fix.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// String returns "file:line:column: message", the form that editors can follow.
// A problem that lies between commits, and not in a file, is only its message.
func (p Problem) String() string {
	if p.File == "" {
		return p.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
}
